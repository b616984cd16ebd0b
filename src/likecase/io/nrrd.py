"""NRRD, with its data attached or detached."""

import re
from math import prod
from tempfile import TemporaryFile

import nrrd  # type: ignore[import-untyped, unused-ignore]
import numpy as np

from likecase.arrays import Affine
from likecase.geometry import LPS_TO_RAS
from likecase.io.entry import SURPLUS, Entry, Frame
from likecase.io.inflate import inflate
from likecase.io.limits import check_volume
from likecase.io.volume import affine_from, slice_volume

COMPRESSED = {"gzip", "gz", "bzip2", "bz2"}
WIDTHS = [("char|8", 1), ("short|16", 2), ("long|64|double", 8)]
"""Bytes a voxel, by what the many names of a type have in common; the others take 4."""
SPATIAL_KINDS = {"domain", "space", "???", "none"}


def frames(entry: Entry) -> list[Frame]:
    with entry.open() as stream:
        header = nrrd.read_header(stream)
        start = stream.tell()
    shape = tuple(int(size) for size in header["sizes"])
    width = next((size for names, size in WIDTHS if re.search(names, header["type"])), 4)
    check_volume(shape, pixel_bytes=width)
    detached = header.pop("data file", None) or header.pop("datafile", None)
    data = entry.companion(detached).read(gunzip=False) if detached else entry.read()[start:]
    if header["encoding"] in COMPRESSED:  # pynrrd would expand it without a bound.
        lines = header.pop("line skip", 0) or header.pop("lineskip", 0)
        skip = header.get("byte skip", header.get("byteskip", 0))
        size = prod(shape) * width + (SURPLUS if skip else 0)
        data, header["encoding"] = inflate(data.split(b"\n", lines)[-1], size=size), "raw"
    with TemporaryFile() as file:  # pynrrd needs a real file, and an entry may be in a zip.
        file.write(data)
        file.seek(0)
        voxels = nrrd.read_data(header, file)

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
    affine = affine_from(steps, np.asarray(header.get("space origin", np.zeros(3)))[:3])
    return slice_volume(entry, voxels, _to_ras(header.get("space", "")) @ affine, colour=colour)


def _to_ras(space: str) -> Affine:
    name = space.lower()
    if name.startswith(("ras", "right-anterior")):
        return np.eye(4)
    if name.startswith(("las", "left-anterior")):
        return np.diag([-1.0, 1.0, 1.0, 1.0])
    return LPS_TO_RAS
