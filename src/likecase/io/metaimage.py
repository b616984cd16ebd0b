"""MetaImage: a text header, with the voxels after it (.mha) or in another file (.mhd)."""

import re
from math import prod

import numpy as np

from likecase.arrays import Affine
from likecase.geometry import LPS_TO_RAS
from likecase.io.entry import Entry, Frame
from likecase.io.inflate import inflate
from likecase.io.limits import check_volume
from likecase.io.volume import Volume, affine_from, slice_volume, stated_sizes

TYPES = {
    "CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8",
    "UCHAR": "u1", "USHORT": "u2", "UINT": "u4", "ULONG": "u4", "ULONG_LONG": "u8",
    "FLOAT": "f4", "DOUBLE": "f8",
}  # fmt: skip
DIRECTIONS = ("TransformMatrix", "Orientation", "Rotation")
ORIGIN = ("Offset", "Position", "Origin")


def frames(entry: Entry) -> list[Frame]:
    return slice_volume(entry, volume(entry))


def volume(entry: Entry) -> Volume:
    """Read a file's voxels, in their stored order, with their geometry."""
    content = entry.view()
    last = re.search(rb"ElementDataFile *=[^\n]*\n?", content[:65536])
    if last is None:
        raise ValueError("the header has no ElementDataFile")
    text = content[: last.end()].decode(errors="surrogateescape")
    tags = {key: value.strip() for key, value in re.findall(r"(\w+) *=(.*)", text)}

    def says(*keys: str) -> bool:
        return any(tags.get(key, "").lower() in ("true", "1") for key in keys)

    def numbers(*keys: str, default: Affine) -> Affine:
        given = next((tags[key] for key in keys if key in tags), None)
        return default if given is None else np.array(given.split(), float).reshape(default.shape)

    name, element = tags["ElementDataFile"], tags.get("ElementType", "").removeprefix("MET_")
    if name.upper().startswith("LIST") or "%" in name or tags.get("BinaryData") == "False":
        raise ValueError("MetaImage data as text, or as a list of files, is not supported")
    if element not in TYPES or "DimSize" not in tags:
        raise ValueError("the header lacks a DimSize or a known ElementType")
    order = ">" if says("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + TYPES[element])
    shape = tuple(int(size) for size in tags["DimSize"].split())
    channels = int(tags.get("ElementNumberOfChannels", 1))
    check_volume(shape, pixel_bytes=dtype.itemsize * channels)
    size = prod(shape) * channels * dtype.itemsize

    if name.upper() == "LOCAL":
        data = memoryview(content)[last.end() :]
    else:
        data = memoryview(entry.companion(name).view(gunzip=False))
    skip = int(tags.get("HeaderSize", 0))
    data = data[-size:] if skip == -1 else data[skip:]
    if says("CompressedData"):
        data = inflate(data, size=size)
    if len(data) < size:
        raise ValueError("the voxel data is cut short")
    voxels = np.moveaxis(np.ndarray((channels, *shape), dtype, data, order="F"), 0, -1)

    axes = len(shape)
    directions = numbers(*DIRECTIONS, default=np.eye(axes))
    spacings = numbers("ElementSpacing", "ElementSize", default=np.ones(axes))
    origin = numbers(*ORIGIN, default=np.zeros(axes))
    affine = LPS_TO_RAS @ affine_from((directions * spacings[:, None])[:3, :3], origin[:3])
    if axes == 2:
        voxels = voxels[:, :, np.newaxis]
    placed = affine if axes > 2 and tags.keys() & {*DIRECTIONS, *ORIGIN} else None
    colour = channels in (3, 4) and dtype == np.uint8
    return Volume(voxels, placed, stated_sizes(spacings), colour)
