"""Get stored images' real pixels back from where they came."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from likecase.errors import QueryError, ReadError
from likecase.geometry import Turn
from likecase.locations import is_url
from likecase.records import Image
from likecase.store.images import StoredImage
from likecase.workers.bulkhead import current_bulkhead
from likecase.workers.pool import WorkerPool

CHANGED = "has changed since it was indexed; add it again"
BRIEFLY = 5.0
"""In seconds."""
T = TypeVar("T")


def read_originals(
    workers: WorkerPool, images: Sequence[StoredImage], *, optional: bool = False
) -> Iterator[Image]:
    """Yield each image as `likecase.read` gives it, opening a file once for a run of its frames.

    Raises ReadError if an original is gone or out of reach, or has changed.
    """
    return map_originals(workers, _as_it_is, images, optional=optional)


def map_originals(
    workers: WorkerPool,
    function: Callable[[Image], T],
    images: Sequence[StoredImage],
    *,
    optional: bool = False,
) -> Iterator[T]:
    """Yield what a function makes of each original. It runs in the worker that decodes.

    A caller to whom the pixels are `optional` does not wait long for a server.
    """
    for (path, _), run in groupby(images, key=lambda image: (image.path, image.member)):
        wanted = list(run)
        if wanted[0].digest is None:
            raise QueryError(f"image {wanted[0].id} was added as a vector, and has no pixels")
        patience = BRIEFLY if optional and is_url(path) else None
        bulkhead = current_bulkhead.get() if is_url(path) else None
        with bulkhead.reading(str(path)) if bulkhead else nullcontext():
            yield from workers.stream(_read, function, wanted, about=path, patience=patience)


def turns_since(workers: WorkerPool, images: Sequence[StoredImage]) -> Iterator[Turn | None]:
    """Yield, for images of one file, the turn from today's pixels to those that were indexed."""
    return workers.stream(_turns, images, about=images[0].path)


def _decoded(images: Sequence[StoredImage]) -> Iterator[tuple[StoredImage, Image]]:
    from likecase.io.formats import open_frames, recognise
    from likecase.io.parts import open_entry

    with open_entry(images[0].path, images[0].member) as entry:
        frames = open_frames(entry, recognise(entry))
        for stored in images:
            frame = frames[min(stored.page, len(frames) - 1)]
            with entry.guard():
                pixels = frame.load()
            header = replace(frame.header, fields=stored.fields)
            yield stored, Image(pixels, entry.path, stored.frame, header)


def _read(function: Callable[[Image], T], images: Sequence[StoredImage]) -> Iterator[T]:
    from likecase.features.extract import digest_of, turn_to

    for stored, image in _decoded(images):
        if digest_of(image) != stored.digest:
            # Until `reencode`, an image lies as the version that indexed it had it.
            if (turn := turn_to(image, stored.stored_digest or stored.digest)) is None:
                raise ReadError(stored.path, CHANGED)
            header = replace(image.header, affine=stored.affine, spacing=stored.spacing)
            image = replace(image, pixels=turn.apply(image.pixels), header=header)
        yield function(image)


def _turns(images: Sequence[StoredImage]) -> Iterator[Turn | None]:
    from likecase.features.extract import turn_to

    return (turn_to(image, old.stored_digest or old.digest) for old, image in _decoded(images))


def _as_it_is(image: Image) -> Image:
    return image
