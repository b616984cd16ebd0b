"""DICOM Segmentation objects: binary, fractional and label map (PS3.3 C.8.20)."""

from collections.abc import Iterator

import numpy as np
from pydicom import Dataset

from likecase.arrays import Affine, Booleans, Integers
from likecase.errors import MaskError
from likecase.geometry import position_affine, position_of, voxel_sizes
from likecase.io.dicom.dataset import FrameTags, check_image, frame_count, number, text, uid_key
from likecase.io.dicom.fields import object_fields, scrub
from likecase.io.dicom.pixels import stored_frames
from likecase.io.dicom.placing import frame_affine
from likecase.io.entry import Entry
from likecase.io.masks.grid import HALF, check_shape, corners, resample, split
from likecase.io.masks.references import References, check_space, choose, nested, smallest_gap
from likecase.patient_ids import PatientId
from likecase.records import Outline, Placement


class Segmentation:
    """A SEG, as a `MaskFile`. Its frames are found by position and reference, not by order."""

    def __init__(self, name: str, dataset: Dataset, entry: Entry) -> None:
        check_image(dataset, entry)
        self._name, self._dataset, self._entry = name, dataset, entry
        self._stored = stored_frames(dataset)
        self._labels = {
            int(segment.SegmentNumber): scrub(text(segment, "SegmentLabel"), dataset) or None
            for segment in dataset.SegmentSequence
        }
        frames = [FrameTags(dataset, index) for index in range(frame_count(dataset))]
        self._segments = [self._segment_of(tags) for tags in frames]
        self._sources = [_sources_of(tags) for tags in frames]
        affines = [affine for affine in map(frame_affine, frames) if affine is not None]
        self._inverses = None
        if len(affines) == len(frames):
            slabs = _slabs(affines)
            self._inverses, self._thickness = np.linalg.inv(slabs), voxel_sizes(slabs[0])[2]
        listed = nested(dataset, "ReferencedSeriesSequence", "ReferencedInstanceSequence")
        self.references = frozenset(References.of(listed).frames).union(
            *(sources.frames for sources in self._sources)
        )
        self.frame_of_reference = uid_key(dataset, "FrameOfReferenceUID")
        self.patient = PatientId.of(object_fields(dataset))

    def outlines(self, target: Placement) -> list[Outline]:
        if self._inverses is None or (affine := position_affine(target.affine)) is None:
            frames = self._by_reference(target)
        else:
            frames = self._by_position(target, self._inverses @ affine)
        masks: dict[int, Booleans] = {}
        for labels in frames:
            for segment, mask in split(labels):
                masks[segment] = mask | masks.get(segment, False)
        return [Outline(str(key), masks[key], self._labels.get(key)) for key in sorted(masks)]

    def _by_position(self, target: Placement, to_frames: Affine) -> Iterator[Integers]:
        referenced = target.uid in self.references
        check_space(self._name, self.frame_of_reference, target, referenced=referenced)
        depths = to_frames[:, 2] @ corners(target.shape)
        crossing = (depths.max(axis=1) + HALF >= 0) & (depths.min(axis=1) + HALF < 1)
        distances = np.abs(depths.mean(axis=1)) * self._thickness
        by_segment: dict[int | None, list[int]] = {}
        for index in np.flatnonzero(crossing).tolist():
            by_segment.setdefault(self._segments[index], []).append(index)
        for indexes in by_segment.values():
            near = [(self._sources[index], float(distances[index])) for index in indexes]
            for chosen in choose(near, target, referenced=referenced):
                index = indexes[chosen]
                yield resample(self._frame(index)[np.newaxis], to_frames[index], target.shape)

    def _by_reference(self, target: Placement) -> Iterator[Integers]:
        if target.uid not in self.references:
            raise MaskError(
                f"{self._name} does not refer to {target.name}, and one of them has no position"
            )
        check_shape(self._name, (self._dataset.Rows, self._dataset.Columns), target)
        for index, sources in enumerate(self._sources):
            if sources.include(target):
                yield self._frame(index)

    def _frame(self, index: int) -> Integers:
        """Return the segment number of each pixel, or 0."""
        with self._entry.guard():
            stored = self._stored(index).reshape(self._dataset.Rows, self._dataset.Columns)
        if (segment := self._segments[index]) is None:
            background = number(self._dataset, "PixelPaddingValue") or 0
            return np.where(stored == background, 0, stored)
        full = number(self._dataset, "MaximumFractionalValue") or 1
        return np.asarray((stored >= full / 2) * np.uint16(segment))

    def _segment_of(self, tags: FrameTags) -> int | None:
        """Return a frame's segment number; None in a label map, whose pixels hold them."""
        if text(self._dataset, "SegmentationType") == "LABELMAP":
            return None
        stated = number(tags.group("SegmentIdentificationSequence"), "ReferencedSegmentNumber")
        if stated is None and len(self._labels) != 1:
            raise ValueError(f"frame {tags.index} does not say which segment it shows")
        return next(iter(self._labels)) if stated is None else int(np.uint16(stated))


def _sources_of(tags: FrameTags) -> References:
    item = tags.group("DerivationImageSequence")
    sources = References.of(nested(item, "SourceImageSequence"))
    # A list for the whole object says nothing about one frame, unless it has one image.
    return sources if item is not tags.dataset or len(sources.frames) == 1 else References({})


def _slabs(affines: list[Affine]) -> Affine:
    """Thin the frames so that none overlaps the next. Shape: (frames, 4, 4)."""
    slabs = np.array(affines)
    gap = smallest_gap(np.array([position_of(affine) for affine in affines]))
    slabs[:, :3, 2] *= min(gap / voxel_sizes(affines[0])[2], 1.0)
    return slabs
