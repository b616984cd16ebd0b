"""Build each frame's `Header`: its geometry, its series, and what its values mean."""

import re

import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset

from likecase import geometry
from likecase.io.dicom.dataset import FrameTags, number, text, uid_key
from likecase.io.dicom.fields import frame_fields, object_fields
from likecase.io.dicom.pixels import transform
from likecase.io.dicom.placing import (
    apertures,
    frame_affine,
    frame_spacing,
    oriented_affine,
    pixel_aspect,
)
from likecase.io.dicom.suv import suv_factor
from likecase.io.entry import Entry, opaque_key
from likecase.locations import parent_of
from likecase.records import Fields, Header, Role

PROJECTIONS = {"CR", "DX", "MG", "IO", "PX", "RG", "US", "XA", "RF", "XC", "ES", "OP", "SM"}
"""Modalities whose files are separate pictures or cines, though they share a series UID."""
RADIOGRAPHS = {"CR", "DX", "MG", "RG", "XA", "RF"}
"""Modalities whose Patient Orientation is to be believed. Converters fill it in for the rest."""
HOUNSFIELD_TYPES = {"", "HU", "US", "HU_MOD", "HOUNSFIELD", "UNSPECIFIED", "NORMALIZED"}
"""The Rescale Types that name no other unit. US is "unspecified" (PS3.3 C.11.1.1.2)."""
LOCALISER = re.compile(r"locali[sz]er|scout|topogram|surview|scanogram|^survey|3.?pl\w* loc", re.I)
SCREEN = re.compile(r"dose.?(report|info|record|summary)|patient.?protocol|screen.?save", re.I)


def describe_frames(entry: Entry, frames: list[FrameTags]) -> list[Header]:
    """Return a header for each frame of one object."""
    dataset = frames[0].dataset
    common = object_fields(dataset) | {"rows": dataset.Rows, "columns": dataset.Columns}
    study_uid = text(dataset, "StudyInstanceUID")
    study = opaque_key(common.get("patient"), study_uid) if study_uid else None
    owner = _owner(entry, dataset, common, frames=len(frames))
    uid, space = uid_key(dataset, "SOPInstanceUID"), uid_key(dataset, "FrameOfReferenceUID")
    role = _role(dataset, common)
    instance = int(number(dataset, "InstanceNumber") or 0)
    factor = suv_factor(dataset) if common.get("modality") == "PT" else None
    one_slice = len(frames) == 1 and common.get("modality") not in PROJECTIONS
    stack = _stack(entry, dataset, common) if one_slice else None

    headers = []
    for tags in frames:
        fields = common | frame_fields(tags)
        spacing = frame_spacing(tags)
        affine = frame_affine(tags)
        tilt = None
        if affine is not None:
            fields["plane"] = geometry.plane_of(affine)
            tilt = _rounded(affine[:3, :2] / geometry.voxel_sizes(affine)[:2], 1)
        elif common.get("modality") in RADIOGRAPHS:
            affine = oriented_affine(tags, str(fields.get("laterality", "")))
        kind = (
            dataset.Rows,
            dataset.Columns,
            tilt,
            spacing and _rounded(spacing, 2),
            fields.get("echo_time"),
            text(dataset, "EchoNumbers"),
            role,
        )
        headers.append(
            Header(
                fields=fields,
                affine=affine,
                spacing=spacing,
                series=opaque_key(study, *owner, *kind),
                study=study,
                uid=uid,
                frame_of_reference=space,
                instance=instance + tags.index,
                role=role,
                hounsfield=_hounsfield(tags, role),
                suv_factor=factor,
                inverted=text(dataset, "PhotometricInterpretation") == "MONOCHROME1",
                padding=_padding(tags),
                aspect=pixel_aspect(dataset),
                apertures=apertures(tags),
                stack=opaque_key(*stack, *kind) if stack and tilt else None,
                study_uid=uid_key(dataset, "StudyInstanceUID"),
                series_uid=uid_key(dataset, "SeriesInstanceUID"),
            )
        )
    return headers


def _rounded(numbers: ArrayLike, decimals: int) -> object:
    """Round for a key. Real values often lie at a half, as 0.625 mm does, so break elsewhere."""
    return (np.round(np.add(numbers, 0.0437 / 10**decimals), decimals) + 0.0).tolist()


def _stack(entry: Entry, dataset: Dataset, fields: Fields) -> list[object]:
    """Return what the slices of one scan still share if each was given UIDs of its own."""
    study, series_number = text(dataset, "StudyInstanceUID"), text(dataset, "SeriesNumber")
    # On a server, the folder is named after the series UID.
    place = study if isinstance(entry.path, str) else parent_of(entry.location)
    shared = ("modality", "issuer", "patient", "date", "description", "sequence", "kernel")
    return [place, series_number or study, *map(fields.get, shared)]


def _owner(entry: Entry, dataset: Dataset, fields: Fields, *, frames: int) -> list[object]:
    """Return what the files of one series share. UIDs collide, so they are not enough."""
    modality = fields.get("modality")
    if modality in PROJECTIONS or (
        frames > 1 and "PerFrameFunctionalGroupsSequence" not in dataset
    ):
        return [entry.location]
    series_uid = text(dataset, "SeriesInstanceUID")
    owner: list[object] = [series_uid, modality, fields.get("issuer"), fields.get("patient")]
    if not series_uid or "patient" not in fields:
        owner.append(parent_of(entry.location))
    if not series_uid:
        if frames > 1 or "ImagePositionPatient" not in dataset:
            return [entry.location]
        keywords = ["SeriesNumber", "SeriesDescription", "StudyDate", "FrameOfReferenceUID"]
        owner += [text(dataset, keyword) for keyword in keywords]
    return owner


def _role(dataset: Dataset, fields: Fields) -> Role:
    image_type, description = text(dataset, "ImageType"), text(dataset, "SeriesDescription")
    if fields.get("modality") == "SEG":
        return "mask"
    if SCREEN.search(description):
        return "screen"
    if fields.get("modality") in PROJECTIONS:  # An ultrasound's screen capture is its image.
        return "scan"
    if re.search(r"SCREEN.?SAVE|DOSE.?(INFO|REPORT)|CT_SOM\d PROT", image_type):
        return "screen"
    return "localiser" if "LOCALIZER" in image_type or LOCALISER.search(description) else "scan"


def _hounsfield(tags: FrameTags, role: Role) -> bool | None:
    """Tell whether the values are in HU; None if the header does not settle it."""
    modality = text(tags.dataset, "Modality")
    if role != "scan" or modality not in ("CT", "OT", ""):
        return False
    item = tags.group("PixelValueTransformationSequence")
    if text(item, "RescaleType").upper().partition(" ")[0] not in HOUNSFIELD_TYPES:
        return False
    intercept = number(item, "RescaleIntercept")
    # Rescale Type may be left out where it is HU (PS3.3 C.8.2.1), but air must be within reach.
    reaches_air = (
        intercept is not None
        and (number(tags.dataset, "BitsStored") or 0) > 8
        and (intercept < 0 or tags.dataset.get("PixelRepresentation") == 1)
    )
    stated = text(item, "RescaleType") == "HU" or (intercept or 0) <= -1000
    return True if modality == "CT" and (stated or reaches_air) else None


def _padding(tags: FrameTags) -> tuple[float, float] | None:
    """Return the padding's range in modality values. It is stated as stored (C.7.5.1.1.2)."""
    value = number(tags.dataset, "PixelPaddingValue")
    if value is None:
        return None
    limit = number(tags.dataset, "PixelPaddingRangeLimit")
    stored = np.array([value, value if limit is None else limit], np.int64)
    # Writers confuse US and SS here, so take the bits and give them the pixels' sign.
    low, high = np.sort(
        transform(tags, stored.astype("i2" if tags.dataset.get("PixelRepresentation") else "u2"))
    )
    return float(low), float(high)
