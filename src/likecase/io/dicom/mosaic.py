"""Siemens mosaics: one stored frame that tiles the slices of a volume."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from pydicom import Dataset

from likecase.arrays import Pixels
from likecase.geometry import LPS_TO_RAS, shifted
from likecase.io.dicom.dataset import frame_count, values
from likecase.io.entry import Frame

IMAGES_IN_MOSAIC = 0x0019100A
CSA_CREATOR = "SIEMENS CSA HEADER"


def is_mosaic(dataset: Dataset) -> bool:
    return "MOSAIC" in values(dataset, "ImageType") and frame_count(dataset) == 1


def cut(dataset: Dataset, mosaic: Frame) -> list[Frame]:
    """Return the slices in their stored order, without the empty tiles at the end."""
    from nibabel.nicom import csareader  # It warns on import, which the caller's guard hides.

    reader: Any = csareader
    csa = reader.get_csa_header(dataset, "image")
    count = (csa and reader.get_n_mosaic(csa)) or _stated_count(dataset)
    side = math.ceil(math.sqrt(count))
    if not count or dataset.Rows % side or dataset.Columns % side:
        raise ValueError(
            "it is a Siemens mosaic, but its private tags do not say of how many slices"
        )
    rows, columns = dataset.Rows // side, dataset.Columns // side
    whole = cache(mosaic.load)

    def load(index: int) -> Pixels:
        top, left = index // side * rows, index % side * columns
        return whole()[top : top + rows, left : left + columns].copy()

    affine = mosaic.header.affine
    if affine is not None:
        # The stated position is the corner that a single slice of the mosaic's size would have.
        affine = affine.copy()
        affine[:, 3] = affine @ [(dataset.Columns - columns) / 2, (dataset.Rows - rows) / 2, 0, 1]
        normal = reader.get_slice_normal(csa) if csa else None
        if normal is not None and affine[:3, 2] @ (LPS_TO_RAS[:3, :3] @ normal) < 0:
            affine[:, 2] *= -1
    fields = mosaic.header.fields | {"rows": rows, "columns": columns}
    return [
        Frame(
            replace(
                mosaic.header,
                fields=dict(fields),
                affine=None if affine is None else shifted(affine, index),
            ),
            partial(load, index),
        )
        for index in range(count)
    ]


def private_tags(dataset: Dataset) -> list[int]:
    """Return the tags that `cut` reads: the count of slices, and the CSA image header."""
    with suppress(KeyError):
        return [IMAGES_IN_MOSAIC, dataset.private_block(0x29, CSA_CREATOR).get_tag(0x10)]
    return [IMAGES_IN_MOSAIC]


def _stated_count(dataset: Dataset) -> int:
    value = dataset[IMAGES_IN_MOSAIC].value if IMAGES_IN_MOSAIC in dataset else 0
    return int.from_bytes(value, "little") if isinstance(value, bytes) else int(value or 0)
