"""Which images a SEG or an RTSTRUCT was drawn on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from likecase.arrays import Floats
from likecase.errors import MaskError
from likecase.geometry import SAME_PLANE
from likecase.io.dicom.dataset import numbers, uid_key, values
from likecase.records import Placement


@dataclass(frozen=True)
class References:
    """The images that one frame or contour names, each with its frames; none means all."""

    frames: dict[str, list[float]]

    @classmethod
    def of(cls, items: Iterable[Dataset]) -> "References":
        """Read items of the Image SOP Instance Reference Macro (PS3.3 table 10-3)."""
        frames: dict[str, list[float]] = {}
        for item in items:
            if key := uid_key(item, "ReferencedSOPInstanceUID"):
                frames.setdefault(key, []).extend(numbers(item, "ReferencedFrameNumber"))
        return cls(frames)

    def include(self, target: Placement) -> bool:
        frames = self.frames.get(target.uid or "")
        return frames is not None and (not frames or target.frame + 1 in frames)


def nested(dataset: Dataset, *keywords: str) -> list[Dataset]:
    """Return the items at the end of a chain of sequences."""
    items = [dataset]
    for keyword in keywords:
        items = [inner for item in items for inner in values(item, keyword)]
    return items


def check_space(name: str, space: str | None, target: Placement, *, referenced: bool) -> None:
    """Refuse a mask from another frame of reference (PS3.3 C.7.4.1.1.1), unless it is linked."""
    if (
        space
        and target.frame_of_reference
        and space != target.frame_of_reference
        and not referenced
    ):
        raise MaskError(
            f"{name} was drawn on another scan: it neither refers to {target.name} "
            "nor shares its frame of reference"
        )


def smallest_gap(positions: Floats) -> float:
    """Return the least distance between distinct planes; infinity if there is only one."""
    gaps = np.diff(np.sort(positions))
    return float(gaps[gaps > 2 * SAME_PLANE].min(initial=np.inf))


def choose(
    near: Sequence[tuple[References, float]], target: Placement, *, referenced: bool
) -> list[int]:
    """Return which of one structure's planes belong to an image that they all lie close to.

    Each plane comes with its sources and its distance in mm. Those that name the image win,
    which tells the phases of a cine apart. If the file refers to the image and none of these
    planes does, a plane drawn on a neighbouring slice must not spill over.
    """
    named = [index for index, (sources, _) in enumerate(near) if sources.include(target)]
    return named or [
        index
        for index, (sources, distance) in enumerate(near)
        if distance <= SAME_PLANE or not (referenced and sources.frames)
    ]
