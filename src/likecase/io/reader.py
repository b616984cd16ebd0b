"""Read the images of a file, a zip or a folder."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from likecase.errors import NotAnImageError, ReadError
from likecase.io.entry import Entry
from likecase.io.parts import Part, in_series_order, open_parts
from likecase.io.walk import absolute, walk
from likecase.records import Image, Location


def read(path: str | os.PathLike[str]) -> list[Image]:
    """Return every image of a file, a zip or a folder, with modality values as pixels.

    The files of a zip or folder are grouped into series and ordered by position, and those
    that are not images are passed over. Raises ReadError if there is no image, or if any
    file is damaged.
    """
    with _opened(absolute(path)) as parts:
        return [image for part in parts for image in part.images()]


def read_frame(path: str | os.PathLike[str], frame: int) -> tuple[Image, int]:
    """Return `read(path)[frame]` and `len(read(path))`, decoding that frame alone."""
    source = absolute(path)
    with _opened(source, strict=source.is_dir()) as parts:
        count = sum(part.count for part in parts)
        index = frame
        for part in parts:
            if 0 <= index < part.count:
                return next(part.images([index])), count
            index -= part.count
    raise ReadError(source, f"has frames 0 to {count - 1}, but frame {frame} was asked for")


def frames_in(folder: Path) -> list[tuple[Location, int]]:
    """Return the file of each image of `read(folder)`, and its frame in that file."""
    with _opened(folder) as parts:
        return [(part.entry.path, part.first + i) for part in parts for i in range(part.count)]


@contextmanager
def _opened(source: Path, *, strict: bool = True) -> Iterator[list[Part]]:
    """Yield a path's parts. An error about a member of a zip names that member in its reason."""
    try:
        with ExitStack() as stack:
            yield _sound_parts(source, stack, strict=strict)
    except ReadError as error:
        if source.is_dir() or source not in Path(error.path).parents:
            raise
        member = Path(error.path).relative_to(source).as_posix()
        raise type(error)(source, f"{member}: {error.reason}") from error


def _sound_parts(source: Path, stack: ExitStack, *, strict: bool) -> list[Part]:
    parts: list[Part] = []
    errors: list[ReadError] = []
    for file in walk(source) if source.is_dir() else [source]:
        if isinstance(file, ReadError):
            raise file
        found, failures = stack.enter_context(open_parts(Entry(file)))
        # A folder's files are parsed again when they are needed, so that they are not all held.
        parts += found if file == source else [replace(part, frames=None) for part in found]
        errors += failures.values()
    for error in errors:
        damaged = not isinstance(error, NotAnImageError)
        if error.path == source or (damaged and (strict or not parts)):
            raise error
    if not parts:
        raise NotAnImageError(source, "holds no images")
    return in_series_order(parts) if source.is_dir() else parts
