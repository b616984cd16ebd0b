"""Label maps: in an image's own pixels, or placed by their geometry."""

from dataclasses import dataclass

import numpy as np

from likecase.arrays import Affine, Integers
from likecase.errors import MaskError
from likecase.geometry import voxel_sizes
from likecase.io.masks.grid import HALF, check_shape, corners, resample, split
from likecase.records import Outline, Placement

LONGEST_SERIES = 2000.0
"""In mm. A slice in a file of its own does not tell how far its series reaches."""


@dataclass(frozen=True, eq=False)
class PixelMask:
    """Labels of shape (frames, rows, columns), without geometry."""

    name: str
    labels: Integers
    any_frame: bool
    """Whether it is one picture, which fits whichever frame it is laid on."""
    references: frozenset[str] = frozenset()
    frame_of_reference: None = None
    patient: None = None

    def outlines(self, target: Placement) -> list[Outline]:
        check_shape(self.name, self.labels.shape, target)
        if not self.any_frame and len(self.labels) != target.frames:
            raise MaskError(
                f"{self.name} has {len(self.labels)} frames, "
                f"but the file of {target.name} has {target.frames}"
            )
        page = self.labels[0 if self.any_frame else target.frame]
        return [Outline(str(value), mask) for value, mask in split(page)]


class VolumeMask:
    """Labels with an affine, and perhaps a fourth axis: time, or layers that may overlap."""

    references: frozenset[str] = frozenset()
    frame_of_reference = None
    patient = None

    def __init__(self, name: str, labels: Integers, affine: Affine, *, layers: int) -> None:
        self._name = name
        self._unplaced = PixelMask(name, labels, any_frame=len(labels) == 1)
        self._layers = labels.reshape(layers, -1, *labels.shape[1:])
        self._affine = affine
        self._inverse = np.linalg.inv(affine)
        self._corners = affine @ corners(self._layers.shape[1:], margin=0.5)
        self._filled = np.flatnonzero(self._layers.any(axis=(0, 2, 3)))

    def outlines(self, target: Placement) -> list[Outline]:
        if target.affine is None:
            return self._unplaced.outlines(target)
        to_labels = self._inverse @ target.affine
        self._check_geometry_was_kept(target, to_labels)
        self._check_near(target, target.affine)
        depths = to_labels[2] @ corners(target.shape) + HALF
        if not ((self._filled + 1 > depths.min()) & (self._filled <= depths.max())).any():
            return []
        layers = self._layers
        if target.frames == len(self._unplaced.labels):  # The fourth axis is the image's time.
            layers = layers[target.frame // layers.shape[1]][np.newaxis]
        return [
            Outline(f"{index}.{value}" if len(layers) > 1 else str(value), mask)
            for index, layer in enumerate(layers)
            for value, mask in split(resample(layer, to_labels, target.shape))
        ]

    def _check_geometry_was_kept(self, target: Placement, to_labels: Affine) -> None:
        """An array saved with an identity affine would otherwise land somewhere, and wrongly."""
        grid = self._layers.shape[1:]
        if sorted(grid) != sorted((target.frames, *target.shape)):
            return
        at_origin = np.abs(self._affine @ corners(grid))[:3].sum(axis=0).min() < 1e-6
        if at_origin and np.allclose(voxel_sizes(self._affine), 1):
            reached = (to_labels @ corners(target.shape))[:3].T
            if reached.min() < -0.5 or (reached + 0.5 > grid[::-1]).any() or _scales(to_labels):
                raise MaskError(
                    f"{self._name} has as many voxels as the file of {target.name}, "
                    "but was saved without its geometry; save it with the image's affine"
                )

    def _check_near(self, target: Placement, affine: Affine) -> None:
        box = np.linalg.solve(affine, self._corners)[:3]
        sizes = voxel_sizes(affine)
        # The stated thickness of a slice may be well below the step between slices.
        reach = 2 * target.frames if target.frames > 1 else LONGEST_SERIES / sizes[2]
        low, high = [-0.5, -0.5, -reach], [target.shape[1] - 0.5, target.shape[0] - 0.5, reach]
        if (box.max(axis=1) < low).any() or (box.min(axis=1) > high).any():
            centre = (affine @ corners(target.shape)).mean(axis=1)
            distance = np.linalg.norm(self._corners.mean(axis=1) - centre)
            raise MaskError(
                f"{self._name} lies outside {target.name}, {distance:.0f} mm from its centre; "
                "is it the mask of another scan?"
            )


def _scales(transform: Affine) -> bool:
    return not np.allclose(voxel_sizes(transform)[:2], 1, atol=1e-3)
