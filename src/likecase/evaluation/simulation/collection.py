"""A folder of simulated patients, with lesion masks and a case table."""

import csv
from pathlib import Path

import cv2
import numpy as np

from .dicom import write_series
from .patient import simulate_patient


def write_collection(
    folder: str | Path, *, patients: int, seed: int = 0, slices: int = 20, size: int = 256
) -> Path:
    """Write patients 0 to `patients` - 1, and return the path of their table, cases.csv.

    Each series has its own subfolder. A slice with a lesion has a 0/255 PNG under masks/.
    """
    if patients < 1:
        raise ValueError(f"patients must be at least 1, but is {patients}")
    root = Path(folder)
    rows = [["path", "mask", "class", "body", "finding", "simulated"]]
    for number in range(patients):
        scan = simulate_patient(number, seed=seed, slices=slices, size=size)
        body, _, finding = scan.label.split("/")
        for path, lesion in zip(write_series(scan, root / scan.patient), scan.lesion, strict=True):
            mask = f"masks/{scan.patient}/{path.stem}.png" if lesion.any() else ""
            if mask:
                (root / mask).parent.mkdir(parents=True, exist_ok=True)
                # cv2.imwrite fails silently, and on Windows for any path that is not ASCII.
                encoded = cv2.imencode(".png", lesion.astype(np.uint8) * 255)[1]
                (root / mask).write_bytes(encoded.tobytes())
            rows.append([f"{scan.patient}/{path.name}", mask, scan.label, body, finding, "yes"])
    table = root / "cases.csv"
    with table.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return table
