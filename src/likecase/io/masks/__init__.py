"""Masks, label maps and contours, laid over the images that they belong to."""

from importlib import import_module
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from likecase.errors import MaskError
from likecase.io.entry import Entry
from likecase.io.formats import CONTAINERS, VOLUMES, open_frames, recognise
from likecase.io.masks.labels import label_map
from likecase.io.masks.maps import PixelMask, VolumeMask
from likecase.io.masks.saved import SavedRegion, read_note
from likecase.io.parts import open_entry
from likecase.io.walk import located
from likecase.patient_ids import PatientId
from likecase.records import Location, Outline, Placement


@runtime_checkable
class MaskFile(Protocol):
    """A mask that is held in memory, to be laid over any number of images."""

    @property
    def references(self) -> frozenset[str]:
        """The `Header.uid` of each image that the file says it was drawn on."""

    @property
    def frame_of_reference(self) -> str | None:
        """The `Header.frame_of_reference` in which the file says it lies."""

    @property
    def patient(self) -> PatientId | None:
        """The patient id in the file's header."""

    def outlines(self, target: Placement) -> list[Outline]:
        """Return the structures on one image, in its pixel grid; none where it has none.

        Raises MaskError if the mask cannot belong to the image.
        """


def open_masks(path: Location, member: str = "") -> MaskFile:
    """Read a mask file, or the member of a zip that is one.

    Raises ReadError if it cannot be read, and MaskError if its values are not those of a mask.
    """
    with open_entry(located(path), member) as entry:
        format_name = recognise(entry)
        with entry.guard():
            return _open(entry, format_name)


def open_mask_array(array: ArrayLike) -> MaskFile:
    """Take an array in the image's own pixels: (rows, columns), or (frames, rows, columns)."""
    values = np.asarray(array)
    if values.ndim not in (2, 3) or values.dtype.kind not in "biuf" or not values.size:
        raise MaskError(
            "a mask must be numbers of shape (rows, columns) or (frames, rows, columns), "
            f"but this is {values.dtype} of shape {values.shape}"
        )
    pages = values.reshape(-1, *values.shape[-2:])
    return PixelMask("mask", label_map(pages, name="mask"), any_frame=values.ndim == 2)


def check_spans(masks: MaskFile, target: Placement) -> None:
    """Raise MaskError if a single picture is to be laid over every frame of a file."""
    if isinstance(masks, PixelMask) and masks.any_frame and target.frames > 1:
        raise MaskError(
            f"{masks.name} is one picture, but its image has {target.frames} frames; "
            "say which frame it belongs to"
        )


def _open(entry: Entry, format_name: str) -> MaskFile:
    name = f"mask {entry.filename}"
    if format_name in CONTAINERS:
        raise MaskError(f"{name} is a {format_name}; unpack it, and name the mask inside")
    if format_name == "dicom":
        from likecase.io.dicom.dataset import open_dataset
        from likecase.io.masks.rtstruct import StructureSet
        from likecase.io.masks.seg import Segmentation

        dataset = open_dataset(entry)
        if "ROIContourSequence" in dataset:
            return StructureSet(name, dataset)
        if "SegmentSequence" in dataset:
            return Segmentation(name, dataset, Entry(entry.location))
    if format_name in VOLUMES:
        return VolumeMask(name, import_module(f"likecase.io.{format_name}").volume(entry))
    if format_name == "picture":
        from likecase.io.masks.drawing import drawn_pages

        pages, note = drawn_pages(entry)
        if saved := read_note(note):
            return SavedRegion(name, label_map(np.stack(pages), name=name), True, **saved)
    else:
        pages = [frame.load() for frame in open_frames(entry, format_name)]
    return PixelMask(name, label_map(np.stack(pages), name=name), any_frame=len(pages) == 1)
