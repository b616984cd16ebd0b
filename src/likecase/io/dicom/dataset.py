"""Parse a DICOM object, and look up what applies to one of its frames."""

import math
from contextlib import suppress
from functools import cache
from io import BytesIO
from mmap import mmap
from typing import Any, BinaryIO, cast

import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from likecase.errors import ContoursError, NotAnImageError
from likecase.io.entry import Entry, opaque_key
from likecase.io.limits import check_deflated, check_size
from likecase.io.mapping import Content, release

META_BYTES = 2**14
DEFERRED_BYTES = 2**24
UNDEFINED_LENGTH = 0xFFFFFFFF
PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
SYNTAX_BY_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
"""For files without a meta header, by (implicit VR, little endian)."""


def open_dataset(entry: Entry) -> Dataset:
    return parse_dataset(entry.view())


def parse_dataset(content: Content) -> Dataset:
    """Parse an object, with or without its preamble and meta header."""
    if content[:4] == b"DICM":
        content = content[4:]
    if uid.DeflatedExplicitVRLittleEndian.encode() in content[:META_BYTES]:
        _check_expansion(content := content[:])
    dataset = (
        pydicom.dcmread(BytesIO(content), force=True)
        if isinstance(content, bytes)
        else _mapped(content)
    )
    if len(dataset) == 0:  # This is how pydicom reports an end of file inside a sequence.
        raise ValueError("the DICOM object is cut short")
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = SYNTAX_BY_ENCODING[bool(implicit), bool(little)]
    return dataset


def _mapped(content: mmap) -> Dataset:
    """Parse a large object, and leave its uncompressed pixels in the file."""
    dataset = pydicom.dcmread(cast("BinaryIO", content), defer_size=DEFERRED_BYTES, force=True)
    raw = dataset.get_item("PixelData", keep_deferred=True)
    if isinstance(raw, RawDataElement) and raw.value is None and raw.length != UNDEFINED_LENGTH:
        pixels = memoryview(content)[raw.value_tell :][: raw.length]
        dataset["PixelData"] = DataElement(raw.tag, raw.VR or "OW", pixels, already_converted=True)
    release()
    return dataset


def _check_expansion(content: bytes) -> None:
    """Refuse a deflated object (PS3.5 A.5) that is too large. pydicom sets no bound."""
    stream = BytesIO(content)
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        check_deflated(stream.read())


def check_image(dataset: Dataset, entry: Entry) -> None:
    """Raise unless an object has pixels, and a size within the limits."""
    if "ROIContourSequence" in dataset and "PixelData" not in dataset:
        raise ContoursError(entry.location, "DICOM without pixels (RT Structure Set)")
    if text(dataset, "Modality") == "RTSTRUCT":
        raise ValueError("the RT Structure Set is cut short: it has no contours")
    if not any(keyword in dataset for keyword in PIXEL_KEYWORDS):
        kind = uid.UID(
            text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
        )
        if "Image Storage" in kind.name or "BitsAllocated" in dataset:
            raise ValueError("the DICOM image is cut short: it has no pixel data")
        name = kind.name.removesuffix(" Storage") if kind.name != kind else "object"
        raise NotAnImageError(entry.location, f"DICOM without pixels ({name})")
    check_size(
        rows=dataset.Rows,
        columns=dataset.Columns,
        frames=frame_count(dataset),
        pixel_bytes=max(dataset.BitsAllocated // 8, 1) * dataset.get("SamplesPerPixel", 1),
    )


def frame_count(dataset: Dataset) -> int:
    return int(number(dataset, "NumberOfFrames") or 1)


_tag = cache(Tag)


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """Return an element's values; none if it is absent, empty or malformed."""
    if (tag := _tag(keyword)) not in dataset.keys():  # noqa: SIM118 - much quicker
        return []
    with suppress(ValueError, TypeError, OSError, pydicom.errors.BytesLengthException):
        value = dataset[tag].value
        if isinstance(value, MultiValue | list | pydicom.Sequence):
            return list(value)
        if value is not None and value != "":
            return [value]
    return []


def text(dataset: Dataset, keyword: str) -> str:
    """Return an element as text, up to its first NUL.

    A value with a damaged length runs on into other elements, such as the patient's name.
    """
    joined = " ".join(str(value).strip(" \0") for value in values(dataset, keyword))
    return joined.partition("\0")[0].strip()


def uid_key(dataset: Dataset, keyword: str) -> str | None:
    """Return the opaque key of a UID; None if it is empty, so that it matches nothing."""
    return opaque_key(value) if (value := text(dataset, keyword)) else None


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Return an element's values; none unless all are finite numbers."""
    with suppress(ValueError, TypeError):
        found = [float(value) for value in values(dataset, keyword)]
        if all(map(math.isfinite, found)):
            return found
    return []


def number(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(numbers(dataset, keyword)), None)


class FrameTags:
    """One frame's view of an object: its own functional groups, the shared ones, then the rest."""

    def __init__(self, dataset: Dataset, index: int) -> None:
        self.dataset = dataset
        self.index = index
        own = dataset.get("PerFrameFunctionalGroupsSequence") or []
        self._groups = [*own[index : index + 1], *values(dataset, "SharedFunctionalGroupsSequence")]

    def group(self, macro: str) -> Dataset:
        """Return the item of a functional group macro (PS3.3 C.7.6.16), or else the object."""
        for groups in self._groups:
            for item in values(groups, macro):
                found: Dataset = item
                return found
        return self.dataset
