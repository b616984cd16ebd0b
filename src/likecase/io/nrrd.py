"""NRRD, with its data attached or detached."""

import re
from io import BytesIO
from math import prod
from typing import Any

import nrrd  # type: ignore[import-untyped, unused-ignore]
import numpy as np

from likecase.arrays import Affine, Pixels
from likecase.geometry import LPS_TO_RAS
from likecase.io.entry import SURPLUS, Entry, Frame
from likecase.io.inflate import inflate
from likecase.io.limits import check_volume
from likecase.io.volume import MILLIMETRES, Volume, affine_from, slice_volume, stated_sizes

COMPRESSED = {"gzip", "gz", "bzip2", "bz2"}
BINARY = {"raw", *COMPRESSED}
SPATIAL_KINDS = {"domain", "space", "???", "none"}


def frames(entry: Entry) -> list[Frame]:
    return slice_volume(entry, volume(entry))


def volume(entry: Entry) -> Volume:
    """Read a file's voxels, in their stored order, with their geometry."""
    with entry.open() as stream:
        # Given bytes, pynrrd would drop the letters of a segment's name that are not ASCII.
        header = nrrd.read_header(line.decode(errors="replace") for line in stream)
        start = stream.tell()
    voxels = _voxels(entry, header, start)
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * voxels.ndim)]
    if "space directions" in header:
        steps = np.asarray(header["space directions"], dtype=float)
        spatial = np.flatnonzero(np.isfinite(steps).all(axis=1))[:3]
        steps = steps[spatial, :3]
    else:
        spatial = np.flatnonzero([kind in SPATIAL_KINDS for kind in kinds])[:3]
        spacings = np.nan_to_num(header.get("spacings", np.ones(voxels.ndim)), nan=1.0)
        steps = np.diag(spacings[spatial])
    others = [axis for axis in range(voxels.ndim) if axis not in spatial]
    colour = (
        len(others) == 1
        and voxels.shape[others[0]] in (3, 4)
        and (
            "color" in kinds[others[0]]
            or (kinds[others[0]] == "vector" and voxels.dtype == np.uint8)
        )
    )
    voxels = voxels.transpose(*spatial, *others)
    if len(spatial) == 2:
        voxels = voxels[:, :, np.newaxis]
    units = header.get("space units") or [header.get("units", [""] * 9)[spatial[0]]]
    unit = MILLIMETRES.get(units[0].strip('"').lower(), 1.0)
    origin = np.asarray(header.get("space origin", np.zeros(3)))[:3]
    to_ras = _to_ras(header.get("space", "")) if "space directions" in header else None
    return Volume(
        voxels,
        None if to_ras is None else to_ras @ affine_from(steps * unit, origin * unit),
        stated_sizes(np.linalg.norm(steps, axis=1) * unit),
        colour,
        layered=any(kinds[axis] == "list" for axis in others),
        names=_segment_names(header),
    )


def _segment_names(header: dict[str, Any]) -> dict[tuple[int, int], str]:
    """Read 3D Slicer's fields. Before version 4.11, each segment was a layer of its own."""
    names = {}
    for key, name in header.items():
        if segment := re.fullmatch(r"(Segment([0-9]+))_Name", key):
            layer = int(header.get(f"{segment[1]}_Layer") or segment[2])
            names[layer, int(header.get(f"{segment[1]}_LabelValue", 1))] = name
    return names


def _voxels(entry: Entry, header: dict[str, Any], start: int) -> Pixels:
    """Read the voxels. pynrrd would copy them several times, and expand them without a bound."""
    detached = header.pop("data file", None) or header.pop("datafile", None)
    lines = header.pop("line skip", 0) or header.pop("lineskip", 0)
    skip = header.pop("byte skip", 0) or header.pop("byteskip", 0)
    shape, encoding = tuple(int(size) for size in header["sizes"]), header["encoding"]
    if len(shape) != header["dimension"] or lines < 0 or skip < -1:
        raise ValueError("its header contradicts itself")
    # Reading one voxel is how pynrrd tells the type that the many names stand for.
    one = {
        "dimension": 1,
        "sizes": np.ones(1, int),
        "encoding": "raw" if encoding in BINARY else encoding,
    }
    dtype = nrrd.read_data(header | one, BytesIO(bytes(8) if encoding in BINARY else b"0")).dtype
    check_volume(shape, pixel_bytes=dtype.itemsize)
    size = prod(shape) * dtype.itemsize

    content = entry.companion(detached).view(gunzip=False) if detached else entry.view()
    data = memoryview(content)[0 if detached else start :]
    skipped = re.match(rb"(?:[^\n]*\n){0,%d}" % lines, data)
    data = data[skipped.end() if skipped else 0 :]
    if encoding in COMPRESSED:
        data = inflate(data, size=size + (SURPLUS if skip else 0))
    data = data[-size:] if skip == -1 else data[skip:]
    if encoding not in BINARY:
        return np.asarray(nrrd.read_data(header, BytesIO(data)))
    if len(data) < size:
        raise ValueError("the voxel data is cut short")
    if len(data) >= size + dtype.itemsize:
        raise ValueError("it holds more voxels than its header declares")
    return np.ndarray(shape, dtype, data, order="F")


def _to_ras(space: str) -> Affine | None:
    """Return None for a space that is not the patient's."""
    name = space.lower()
    if name.startswith(("ras", "right-anterior")):
        return np.eye(4)
    if name.startswith(("las", "left-anterior")):
        return np.diag([-1.0, 1.0, 1.0, 1.0])
    return LPS_TO_RAS if name.startswith(("lps", "left-posterior", "scanner-xyz")) else None
