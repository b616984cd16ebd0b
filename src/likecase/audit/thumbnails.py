"""The thumbnails of the images that are compared, and what is worked out from each once."""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import NamedTuple

import cv2
import numpy as np

from likecase.arrays import Bytes, Integers
from likecase.audit.progress import OnProgress
from likecase.features.copies.landmarks import COUNT, LANDMARK, Landmarks, find_landmarks
from likecase.features.copies.registration import Picture
from likecase.features.copies.sketch import SIDE, sketch
from likecase.features.display import fitted, resized
from likecase.store.catalog import Catalog

BATCH, TASK = 1024, 64


class PackedThumbnail(NamedTuple):
    """A thumbnail in a form that is cheap to send to another process."""

    jpeg: bytes
    side: int
    """The image's longer one."""
    landmarks: Landmarks

    def picture(self) -> Picture:
        return Picture(_at_most(grey_levels(self.jpeg), self.side), self.landmarks)


class Thumbnails:
    """The landmarks and the sketch of each image, in the order of `ids`, which ascend."""

    def __init__(
        self, catalog: Catalog, ids: Integers, pool: Executor, on_progress: OnProgress
    ) -> None:
        self._images, self.ids = catalog.images, ids
        self.landmarks = np.zeros((len(ids), COUNT), LANDMARK)
        self.sketches = np.empty((len(ids), SIDE**2), np.float32)
        self._sides: dict[int, int] = {}
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH].tolist()
            self._sides |= {each.id: max(each.shape or ()) for each in self._images.fetch(batch)}
            jpegs = self._images.thumbnails(batch)
            tasks = range(start, start + len(batch), TASK)
            list(pool.map(self._describe, tasks, [jpegs] * len(tasks)))
            on_progress("Reading thumbnails", start + len(batch), len(ids))

    def packed(self, ids: Iterable[int]) -> dict[int, PackedThumbnail]:
        """Read what another process needs to compare some images, on the transaction's thread."""
        return {
            image: PackedThumbnail(
                jpeg, self._sides[image], self.landmarks[self.ids.searchsorted(image)]
            )
            for image, jpeg in self._images.thumbnails(list(ids)).items()
        }

    def _describe(self, start: int, jpegs: dict[int, bytes]) -> None:
        rows = slice(start, start + TASK)
        own = {image: grey_levels(jpegs[image]) for image in self.ids[rows].tolist()}
        self.sketches[rows] = list(map(sketch, own.values()))
        self.landmarks[rows] = find_landmarks([_at_most(own[i], self._sides[i]) for i in own])


def _at_most(levels: Bytes, side: int) -> Bytes:
    """Shrink a thumbnail that is larger than its image back to the image's size.

    A small image's thumbnail is enlarged, and its finest detail is only the enlarging's.
    """
    rows, columns = levels.shape
    return levels if side >= max(rows, columns) else resized(levels, *fitted(rows, columns, side))


def grey_levels(jpeg: bytes) -> Bytes:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
