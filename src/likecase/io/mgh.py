"""FreeSurfer's MGH, and MGZ, which is the same gzipped."""

from math import prod
from typing import Any

import numpy as np
from nibabel.freesurfer import mghformat

from likecase.io.entry import Entry, Frame
from likecase.io.limits import check_volume
from likecase.io.volume import Volume, slice_volume

DATA_OFFSET = 284


def frames(entry: Entry) -> list[Frame]:
    return slice_volume(entry, volume(entry))


def volume(entry: Entry) -> Volume:
    """Read a file's voxels, in their stored order, with their geometry."""
    kind: Any = mghformat.MGHHeader
    with entry.open() as stream:
        head = stream.read(DATA_OFFSET)
    stated = np.frombuffer(head, mghformat.header_dtype, 1)[0]
    header = kind(head[: mghformat.header_dtype.itemsize], check=False)
    shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
    check_volume(shape, pixel_bytes=dtype.itemsize)
    size = DATA_OFFSET + prod(shape) * dtype.itemsize
    if len(content := entry.view(declared=size)) < size:
        raise ValueError("the voxel data is cut short")
    voxels = np.ndarray(shape, dtype, content, DATA_OFFSET, order="F")
    return Volume(voxels, header.get_affine().astype(float) if stated["goodRASFlag"] else None)
