"""DICOM RT Structure Sets: closed planar contours (PS3.3 C.8.8.6)."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from likecase.arrays import Floats
from likecase.errors import MaskError
from likecase.geometry import LPS_TO_RAS, SAME_PLANE, is_projection, voxel_sizes
from likecase.io.dicom.dataset import text, uid_key
from likecase.io.dicom.fields import object_fields, scrub
from likecase.io.masks.polygons import fill
from likecase.io.masks.references import References, check_space, choose, nested, smallest_gap
from likecase.patient_ids import PatientId
from likecase.records import Outline, Placement

CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
THICKEST = 5.0
"""In mm. Contours further apart than this have slices between them that nobody outlined."""


@dataclass(frozen=True, eq=False)
class Contour:
    """One closed polygon of one structure."""

    roi: int
    points: Floats
    """(x, y, z, 1) in RAS millimetres. Shape: (4, points)."""
    sources: References


class StructureSet:
    """An RTSTRUCT, as a `MaskFile`."""

    def __init__(self, name: str, dataset: Dataset) -> None:
        self._name = name
        stored = dataset.get_item("ROIContourSequence")
        if isinstance(stored, RawDataElement) and len(stored.value or b"") < stored.length:
            raise ValueError("its contours are cut short")
        rois = nested(dataset, "StructureSetROISequence")
        self._labels = {
            int(roi.ROINumber): scrub(text(roi, "ROIName"), dataset) or None for roi in rois
        }
        self._contours = [
            Contour(
                int(roi.ReferencedROINumber),
                _points(item),
                References.of(nested(item, "ContourImageSequence")),
            )
            for roi in dataset.ROIContourSequence
            for item in nested(roi, "ContourSequence")
            if text(item, "ContourGeometricType") in CLOSED
        ]
        polygons = [contour.points for contour in self._contours]
        self._centres = np.reshape([points.mean(axis=1) for points in polygons], (-1, 4))
        self._widest = max(
            polygons, key=lambda each: np.ptp(each, 1).sum(), default=np.ones((4, 1))
        )
        spaces = nested(dataset, "ReferencedFrameOfReferenceSequence")
        path = ("RTReferencedStudySequence", "RTReferencedSeriesSequence", "ContourImageSequence")
        listed = References.of(image for space in spaces for image in nested(space, *path))
        self.references = frozenset(listed.frames).union(
            *(contour.sources.frames for contour in self._contours)
        )
        keys = [uid_key(roi, "ReferencedFrameOfReferenceUID") for roi in rois]
        keys += [uid_key(space, "FrameOfReferenceUID") for space in spaces]
        self.frame_of_reference = next(filter(None, keys), None)
        self.patient = PatientId.of(object_fields(dataset))

    def outlines(self, target: Placement) -> list[Outline]:
        if target.affine is None or is_projection(target.affine):
            raise MaskError(f"{self._name} holds positions, but {target.name} has none")
        referenced = target.uid in self.references
        check_space(self._name, self.frame_of_reference, target, referenced=referenced)
        to_pixels, step = np.linalg.inv(target.affine), voxel_sizes(target.affine)[2]
        depths = self._centres @ to_pixels[2] * step
        gap = smallest_gap(depths)
        reach = max(min(gap if np.isfinite(gap) else step, THICKEST) / 2, SAME_PLANE)
        if np.ptp(to_pixels[2] @ self._widest) * step > max(reach, 0.5):
            raise MaskError(f"{self._name} was drawn in another plane than {target.name}")

        by_roi: dict[int, list[int]] = {}
        for index in np.flatnonzero((depths > -reach) & (depths <= reach)).tolist():
            by_roi.setdefault(self._contours[index].roi, []).append(index)
        found = []
        for roi, indexes in sorted(by_roi.items()):
            near = [(self._contours[index].sources, abs(depths[index])) for index in indexes]
            chosen = [
                self._contours[indexes[i]] for i in choose(near, target, referenced=referenced)
            ]
            mask = fill([to_pixels[:2] @ contour.points for contour in chosen], target.shape)
            if mask.any():
                found.append(Outline(str(roi), mask, self._labels.get(roi)))
        return found


def _points(contour: Dataset) -> Floats:
    # The raw bytes, since pydicom would make an object of each of a million numbers.
    value = contour.get_item("ContourData").value
    stated = np.array(
        value.strip(b" \0").split(b"\\") if isinstance(value, bytes) else value, float
    )
    if stated.size % 3 or not (np.abs(stated) < 1e6).all():
        raise ValueError("a contour's points are damaged")
    points = np.vstack([stated.reshape(-1, 3).T, np.ones(stated.size // 3)])
    return np.asarray(LPS_TO_RAS @ points)
