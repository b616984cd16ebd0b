"""Get a stored image's real pixels back from where they came."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from likecase.errors import QueryError, ReadError
from likecase.features.extract import digest_of
from likecase.io.formats import open_frames, recognise
from likecase.io.parts import open_entry
from likecase.records import Image
from likecase.store.images import StoredImage


def read_originals(images: Sequence[StoredImage]) -> Iterator[Image]:
    """Yield each image as `likecase.read` gives it, opening a file once for a run of its frames.

    Raises ReadError if an original is gone or out of reach, or has changed.
    """
    for (path, member), run in groupby(images, key=lambda image: (image.path, image.member)):
        wanted = list(run)
        if wanted[0].digest is None:
            raise QueryError(f"image {wanted[0].id} was added as a vector, and has no pixels")
        with open_entry(path, member) as entry:
            frames = open_frames(entry, recognise(entry))
            for stored in wanted:
                frame = frames[min(stored.page, len(frames) - 1)]
                with entry.guard():
                    image = Image(frame.load(), entry.path, stored.frame, frame.header)
                if digest_of(image) != stored.digest:
                    raise ReadError(path, "has changed since it was indexed; add it again")
                yield replace(image, header=replace(image.header, fields=stored.fields))


def read_original(image: StoredImage) -> Image:
    [original] = read_originals([image])
    return original
