"""TotalSegmentator: one scan, beside a folder with a mask for each organ."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from likecase.ingest.layouts.folder import VOLUME, Folder, LayoutItem, fields_by, starts_with
from likecase.locations import stamp_of
from likecase.records import Fields, TableRow

ORGAN = re.compile(
    r"liver|spleen|aorta|pancreas|stomach|heart|brain|gallbladder|urinary_bladder|prostate|trachea"
    r"|(kidney|lung|adrenal_gland|femur|hip|rib|vertebrae)_[a-zA-Z]\w*"
)
MODALITIES = {"ct": "CT", "mr": "MR", "mri": "MR"}


def rows(folder: Folder) -> Iterator[LayoutItem]:
    """Yield a row for each organ, if the folder holds organs' masks and lies beside one scan."""
    organs, case = dict(folder.images(VOLUME)), folder.parent
    known = sum(bool(ORGAN.fullmatch(name)) for name in organs)
    if case is None or known < (1 if folder.name.lower().startswith("seg") else 2):
        return
    volumes, fields = dict(case.images(VOLUME)), case.split
    others = [each for each in case.folders() if each.path != folder.path]
    if len(volumes) == 1:
        [(stem, scan)] = volumes.items()
        scans = [scan]
        if stem.lower() in MODALITIES:
            fields |= {"patient": case.name, "modality": MODALITIES[stem.lower()]}
    elif not volumes and len(others) == 1 and _holds_dicom(others[0]):
        scans = [others[0].path / name for name in others[0].files]
    else:
        return
    if case.parent and "meta.csv" in case.parent.files:
        yield (table := case.parent.path / "meta.csv")
        fields |= _cases(table, stamp_of(table)).get(case.name, {})
    for scan in scans:
        yield TableRow(scan, fields)
        yield from (TableRow(scan, mask=mask, mask_label=organ) for organ, mask in organs.items())


def _holds_dicom(folder: Folder) -> bool:
    return any(starts_with(folder.path / name, rb"(?s)\A.{128}DICM") for name in folder.files[:5])


@lru_cache(1)
def _cases(table: Path, _stamp: object) -> dict[str, Fields]:
    return fields_by(table, "image_id")
