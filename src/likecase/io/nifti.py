"""NIfTI 1 and 2, as one file or a pair, and Analyze 7.5."""

import re
from io import BytesIO
from math import prod
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from likecase import geometry
from likecase.errors import NotAnImageError
from likecase.io.entry import Entry, Frame
from likecase.io.limits import check_bytes, check_volume
from likecase.io.volume import MILLIMETRES, Volume, slice_volume, stated_sizes

CIFTI_INTENTS = range(3000, 3100)
UNITS = {1: MILLIMETRES["m"], 3: MILLIMETRES["um"]}
"""By the spatial code of xyzt_units."""
LABEL = re.compile(rb'<Label Key="([0-9]{1,9})"[^<>]{0,200}><!\[CDATA\[([^\]<]{1,200})\]\]>')
MOST_EXTENSION_BYTES = 2**20


def frames(entry: Entry) -> list[Frame]:
    return slice_volume(entry, volume(entry))


def volume(entry: Entry) -> Volume:
    """Read a file's voxels, in their stored order, with their geometry."""
    with entry.open() as stream:
        head = stream.read(540)
    header = _header(head)
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    if is_nifti and header["intent_code"] in CIFTI_INTENTS:
        raise NotAnImageError(entry.location, "a CIFTI matrix, not an image")
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    check_volume(shape, pixel_bytes=dtype.itemsize)

    offset, source = header.get_data_offset(), entry
    if is_nifti and b"+" in header["magic"].item():
        offset = max(offset, header.single_vox_offset)
    else:
        stem = re.sub(r"\.hdr(\.gz)?$", "", entry.filename, flags=re.IGNORECASE)
        source = entry.companion(f"{stem}.img", f"{stem}.img.gz", f"{stem}.IMG")
    size = offset + prod(shape) * dtype.itemsize
    check_bytes(size)
    content = source.view(declared=size)
    if len(content) < size:
        raise ValueError("the voxel data is cut short")
    voxels = np.ndarray(shape, dtype, content, offset, order="F")

    # nifti1.h reads a qfac of 0 as 1. nibabel refuses it, and voxel sizes with a sign.
    pixdim = header["pixdim"]
    pixdim[:4] = -1 if pixdim[0] < 0 else 1, *np.abs(pixdim[1:4])
    unit = UNITS.get(int(header["xyzt_units"]) & 7, 1.0) if is_nifti else 1.0
    affine = header.get_best_affine() * [[unit], [unit], [unit], [1]]
    # With neither form, nifti1.h attaches no orientation to the axes. Analyze has a fixed one.
    oriented = not is_nifti or header["sform_code"] or header["qform_code"]
    placed = affine if oriented and geometry.is_usable(affine) else None
    sizes = stated_sizes(pixdim[1:4] * unit)
    if dtype.names:
        return Volume(structured_to_unstructured(voxels), placed, sizes, colour=True)
    slope, intercept = header.get_slope_inter()
    names = _label_names(bytes(content[: min(offset, MOST_EXTENSION_BYTES)]))
    return Volume(
        voxels, placed, sizes, slope=slope or 1.0, intercept=intercept or 0.0, names=names
    )


def _label_names(head: bytes) -> dict[tuple[int, int], str]:
    """Read the label table of a Caret extension, as TotalSegmentator and Workbench write it."""
    return {(0, int(value)): name.decode(errors="replace") for value, name in LABEL.findall(head)}


def _header(head: bytes) -> Any:
    kinds: list[Any] = [nibabel.Nifti2Header, nibabel.Nifti1Header, nibabel.Spm2AnalyzeHeader]
    for kind in kinds:
        if kind.may_contain_header(head):
            # The size leaves out extensions, and `check` would log what it mends.
            return kind.from_fileobj(BytesIO(head[: kind.sizeof_hdr]), check=False)
    raise ValueError("the header is cut short")
