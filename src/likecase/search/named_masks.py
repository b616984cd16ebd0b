"""The structures that a query's mask marks on one image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from likecase.arrays import Booleans
from likecase.geometry import cropped, uncropped
from likecase.records import Box, Outline


class NamedCrop(NamedTuple):
    """One structure's mask, cropped to its box, with its key and label."""

    key: str
    label: str | None
    box: Box
    crop: Booleans


@dataclass(frozen=True, eq=False)
class NamedMasks(Sequence[Booleans]):
    """A sequence of whole masks that are held cropped, since a CT's organs would take gigabytes."""

    crops: Sequence[NamedCrop]
    shape: tuple[int, int]

    @classmethod
    def of(cls, outlines: Iterable[Outline]) -> "NamedMasks":
        marked = [outline for outline in outlines if outline.mask.any()]
        crops = [NamedCrop(each.key, each.label, *cropped(each.mask)) for each in marked]
        rows, columns = marked[0].mask.shape if marked else (0, 0)
        return cls(crops, (rows, columns))

    def __len__(self) -> int:
        return len(self.crops)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return NamedMasks(self.crops[index], self.shape)
        return uncropped(self.crops[index].crop, self.crops[index].box, self.shape)


def named_crops(parts: Sequence[Booleans]) -> Sequence[NamedCrop]:
    """Return an image's masks cropped. Plain ones, such as a box, have no name."""
    if isinstance(parts, NamedMasks):
        return parts.crops
    return NamedMasks.of(Outline("", part) for part in parts).crops
