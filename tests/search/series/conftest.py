"""Made-up volumes with a chamber in a wall, beside a second chamber."""

import shutil

import nibabel
import numpy as np
import pytest

from likecase import Archive

AFFINE = np.diag([-2.0, -2.0, 8.0, 1.0])
KINDS = {"usual": (10, 3, 8), "thick": (8, 7, 8), "wide": (10, 3, 14)}
"""The chamber's radius, the wall's thickness and the second chamber's radius, in pixels."""


def write_case(folder, name, kind, seed, *, values=(1, 2, 3)):
    """Save a volume and its label map, and return both paths."""
    random = np.random.default_rng(seed)
    radius, wall, second = np.multiply(KINDS[kind], random.uniform(0.94, 1.06, 3))
    z, y, x = np.mgrid[-3:4, -32:32, -32:32]
    x = x + random.integers(-3, 4)
    taper = 1 - (z + 3) ** 2 / 90
    labels = np.zeros(z.shape, np.uint8)
    labels[np.hypot(x + 12, y) < second * taper] = values[2]
    labels[np.hypot(x - 8, y) < (radius + wall) * taper] = values[1]
    labels[np.hypot(x - 8, y) < radius * taper] = values[0]
    body = 60.0 * (np.hypot(x, y * 1.1) < 28) + random.normal(0, 4, z.shape)
    pixels = body + 120 * np.isin(labels, values[::2]) - 30 * (labels == values[1])
    paths = folder / f"{name}.nii", folder / f"{name}-labels.nii"
    for path, volume in zip(paths, (pixels.astype(np.float32), labels), strict=True):
        nibabel.save(nibabel.Nifti1Image(volume.T, AFFINE), path)
    return paths


@pytest.fixture(scope="package")
def chambers_folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("chambers"), ["path,mask,patient,label"]
    for seed, kind in enumerate([*KINDS] * 3):
        scan, mask = write_case(folder, f"p{seed}", kind, seed)
        rows.append(f"{scan},{mask},p{seed},{kind}")
    (folder / "cases.csv").write_text("\n".join(rows))
    with Archive(folder / "archive") as archive:
        assert archive.add(folder / "cases.csv").added == 63
    return folder


@pytest.fixture
def chambers(chambers_folder, tmp_path):
    """Nine patients, three of each kind, in turn."""
    with Archive(shutil.copytree(chambers_folder / "archive", tmp_path / "chambers")) as archive:
        yield archive
