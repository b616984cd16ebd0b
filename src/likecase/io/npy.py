"""NumPy arrays of numbers. An `.npz` is a zip of these. Nothing is ever unpickled."""

from math import prod

import numpy as np
from numpy.lib import format as npy_format

from likecase.errors import NotAnImageError
from likecase.io.entry import Entry, Frame
from likecase.io.limits import check_volume
from likecase.io.volume import Volume, slice_volume

LEAST_SIDE = 8
"""Anything narrower is a list of labels, boxes or spacings."""


def frames(entry: Entry) -> list[Frame]:
    return slice_volume(entry, volume(entry))


def volume(entry: Entry) -> Volume:
    """Read ([time,] [slices,] rows, columns[, 3 or 4 colours])."""
    with entry.open() as stream:
        old = npy_format.read_magic(stream) == (1, 0)
        read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
        (shape, fortran, dtype), start = read(stream), stream.tell()
    if dtype.hasobject:
        raise ValueError("it holds pickled objects, which could run code; save plain numbers")
    channels = shape[-1] if len(shape) > 2 and shape[-1] in (1, 3, 4) else 0
    plane = (shape[:-1] if channels else shape)[-2:]
    if dtype.kind not in "biufc" or len(shape) < 2 or min(plane) < LEAST_SIDE:
        raise NotAnImageError(entry.location, f"a NumPy array of {dtype} {shape}, not of pixels")
    check_volume(shape, pixel_bytes=dtype.itemsize)
    size = start + prod(shape) * dtype.itemsize
    if len(content := entry.view(declared=size)) < size:
        raise ValueError("the array is cut short")
    dtype = np.dtype(np.uint8) if dtype.kind == "b" else dtype
    array = np.ndarray(shape, dtype, content, start, order="F" if fortran else "C")
    if channels > 1:
        return Volume(np.moveaxis(array.T, 0, -1), None, colour=True)
    return Volume((array[..., 0] if channels else array).T, None)
