"""Label maps: in an image's own pixels, or placed by their geometry."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likecase.arrays import Affine, Integers, rescale
from likecase.errors import MaskError
from likecase.geometry import position_affine, voxel_sizes
from likecase.io.masks.grid import HALF, check_shape, corners, resample, split
from likecase.io.masks.labels import label_map
from likecase.io.volume import Volume, upright_slices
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
            raise _other_frames(self.name, len(self.labels), target)
        page = self.labels[0 if self.any_frame else target.frame]
        return [Outline(str(value), mask) for value, mask in split(page)]


class VolumeMask:
    """The labels of a volume file, perhaps with a fourth axis: time, or layers that may overlap."""

    references: frozenset[str] = frozenset()
    frame_of_reference = None
    patient = None

    def __init__(self, name: str, volume: Volume) -> None:
        self._name, self._volume = name, volume
        self._layers, self._affine = self._sliced(volume)
        self._inverse = np.linalg.inv(self._affine)
        self._corners = self._affine @ corners(self._layers.shape[1:], margin=0.5)
        self._filled = np.flatnonzero(self._layers.any(axis=(0, 2, 3)))

    def outlines(self, target: Placement) -> list[Outline]:
        if (affine := position_affine(target.affine)) is None:
            return self._voxel_for_pixel(target)
        if self._volume.affine is None:
            if target.uid and target.frames == self._layers.shape[1] == 1:
                return self._voxel_for_pixel(target)  # A DICOM frame keeps its stored grid.
            raise MaskError(
                f"{self._name} was saved without its geometry, but {target.name} has one; "
                "save it with the image's affine"
            )
        to_labels = self._inverse @ affine
        self._check_geometry_was_kept(target, to_labels)
        self._check_near(target, affine)
        depths = to_labels[2] @ corners(target.shape) + HALF
        if not ((self._filled + 1 > depths.min()) & (self._filled <= depths.max())).any():
            return []
        planes = self._layers_for(target, self._layers)
        return self._named([resample(layer, to_labels, target.shape) for layer in planes])

    def _sliced(self, volume: Volume) -> tuple[Integers, Affine]:
        """Return labels of shape (layers, slices, rows, columns), and their affine."""
        stack, affine = upright_slices(volume)
        pages = stack.reshape(-1, *stack.shape[2:]).astype(stack.dtype.newbyteorder("="), order="C")
        values = rescale(pages if volume.colour else pages[..., 0], volume.slope, volume.intercept)
        return label_map(values, name=self._name).reshape(stack.shape[:4]), affine

    @cached_property
    def _as_stored(self) -> Integers:
        """The labels in the order that an image without geometry has."""
        if self._volume.affine is None:
            return self._layers
        sizes = voxel_sizes(self._volume.affine)
        return self._sliced(replace(self._volume, affine=None, sizes=sizes))[0]

    @cached_property
    def _is_ambiguous(self) -> bool:
        """Whether a scanner's geometry shows the labels otherwise than their stored order does."""
        affine = self._volume.affine
        if affine is None or np.allclose(affine[:3], np.eye(3, 4) * affine[:3]):
            return False
        return not np.array_equal(self._as_stored, self._layers)

    def _voxel_for_pixel(self, target: Placement) -> list[Outline]:
        """Lay voxel (x, y) on pixel (x, y), as the programs that outline pictures save it."""
        if self._is_ambiguous:
            raise MaskError(
                f"{self._name} is placed in a patient, but {target.name} is not, so it could lie "
                "in several ways; save the mask as a picture, or add the scan it was drawn on"
            )
        layers = self._layers_for(target, self._as_stored)
        check_shape(self._name, layers.shape, target)
        slices = layers.shape[1]
        if slices > 1 and target.frames not in (slices, slices * len(self._layers)):
            raise _other_frames(self._name, slices, target)
        return self._named(list(layers[:, target.frame % slices]))

    def _layers_for(self, target: Placement, layers: Integers) -> Integers:
        """Return the layers that apply: all, unless the fourth axis is the image's time."""
        if target.frames != len(layers) * layers.shape[1] or self._volume.layered:
            return layers
        return layers[target.frame // layers.shape[1] :][:1]

    def _named(self, planes: list[Integers]) -> list[Outline]:
        names = self._volume.names
        return [
            Outline(
                f"{index}.{value}" if len(planes) > 1 else str(value),
                mask,
                names.get((index, value)),
            )
            for index, plane in enumerate(planes)
            for value, mask in split(plane)
        ]

    def _check_geometry_was_kept(self, target: Placement, to_labels: Affine) -> None:
        """Refuse a mask that was saved with an identity affine. It would land wrongly."""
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
        """Refuse a mask that lies wholly outside the image's series."""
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


def _other_frames(name: str, count: int, target: Placement) -> MaskError:
    return MaskError(
        f"{name} has {count} frames, but the file of {target.name} has {target.frames}"
    )


def _scales(transform: Affine) -> bool:
    return not np.allclose(voxel_sizes(transform)[:2], 1, atol=1e-3)
