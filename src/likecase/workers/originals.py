"""Get stored images' real pixels back from where they came."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from likecase.errors import QueryError, ReadError
from likecase.records import Image
from likecase.store.images import StoredImage
from likecase.workers.pool import WorkerPool

CHANGED = "has changed since it was indexed; add it again"
T = TypeVar("T")


def read_originals(workers: WorkerPool, images: Sequence[StoredImage]) -> Iterator[Image]:
    """Yield each image as `likecase.read` gives it, opening a file once for a run of its frames.

    Raises ReadError if an original is gone or out of reach, or has changed.
    """
    return map_originals(workers, _as_it_is, images)


def map_originals(
    workers: WorkerPool, function: Callable[[Image], T], images: Sequence[StoredImage]
) -> Iterator[T]:
    """Yield what a function makes of each original. It runs in the worker that decodes."""
    for (path, _), run in groupby(images, key=lambda image: (image.path, image.member)):
        wanted = list(run)
        if wanted[0].digest is None:
            raise QueryError(f"image {wanted[0].id} was added as a vector, and has no pixels")
        yield from workers.stream(_read, function, wanted, about=path)


def _read(function: Callable[[Image], T], images: Sequence[StoredImage]) -> Iterator[T]:
    from likecase.features.extract import digest_of
    from likecase.io.formats import open_frames, recognise
    from likecase.io.parts import open_entry

    with open_entry(images[0].path, images[0].member) as entry:
        frames = open_frames(entry, recognise(entry))
        for stored in images:
            frame = frames[min(stored.page, len(frames) - 1)]
            with entry.guard():
                image = Image(frame.load(), entry.path, stored.frame, frame.header)
            if digest_of(image) != stored.digest:
                raise ReadError(stored.path, CHANGED)
            yield function(replace(image, header=replace(image.header, fields=stored.fields)))


def _as_it_is(image: Image) -> Image:
    return image
