"""Point the catalog at originals that have moved."""

import filecmp
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from likecase.arrays import contains
from likecase.errors import DecoderError, QueryError, ReadError
from likecase.io.formats import open_frames, recognise
from likecase.io.parts import open_entry
from likecase.io.walk import absolute
from likecase.locations import is_url, stamp_of
from likecase.records import Location
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.store.sources import location_of
from likecase.workers.pool import WorkerPool

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class _Move:
    old: str
    new: str
    verified: bool
    """Whether the paths are of files that were read, and so can be looked for."""

    def target(self, location: Location) -> Location:
        """Return where a file would be if it had moved along."""
        text, separator = str(location), "/" if is_url(self.old) else os.sep
        start = self.old.rstrip(separator) + separator
        if not text.startswith(start):
            return location_of(os.fsencode(self.new)) if text == self.old else location
        rest = text.removeprefix(start).split(separator)
        return "/".join([self.new, *rest]) if is_url(self.new) else Path(self.new, *rest)

    def place_of(self, location: Location, stamp: str = "") -> Location:
        """Return where a file is now. One that never left stays, unless it was copied along."""
        target = self.target(location)
        if not self.verified or is_url(target) or target == location:
            return target
        if not os.path.exists(target):
            return location
        now = stamp_of(location)[0]
        left = not now or (stamp and now != stamp and stamp_of(target)[0] == stamp)
        return target if left or _are_copies(location, target) else location


def relocate(catalog: Catalog, workers: WorkerPool | None, old: PathLike, new: PathLike) -> int:
    """Re-point the files that have moved from `old` to `new`, and return how many that is.

    Without `workers`, the paths are names that were never opened, and all of them move.
    """
    move = _Move(_as_held(catalog, old), _spellings(new)[-1 if workers else 0], bool(workers))
    states = catalog.sources.states(catalog.sources.under(move.old))
    places = {
        source: now
        for source, (location, state) in states.items()
        if (now := move.place_of(location, state.stamp)) != location
    }
    if not places:
        first = move.target(next(iter(states.values()))[0])
        raise QueryError(f"{move.new} holds none of the files of {move.old}, such as {first}")
    others = {
        file: move.place_of(file)
        for file in (
            *catalog.annotation_files.all().values(),
            *catalog.regions.mask_files(),
            *(location_of(os.fsencode(f)) for s in places for f in states[s][1].companions),
        )
    }
    keys = _series_keys(catalog, workers, places) if workers else {}
    with catalog.write():
        _make_room(catalog, places)
        catalog.sources.move(places)
        for source, (_, state) in catalog.sources.states(places).items():
            if files := [location_of(os.fsencode(file)) for file in state.companions]:
                moved = [str(others.get(file, file)) for file in files]
                state.companions = dict(zip(moved, state.companions.values(), strict=True))
                catalog.sources.save_state(source, state)
        catalog.annotation_files.move(others)
        catalog.regions.move_mask_files(others)
        catalog.filing.rekey_series(keys)
    return len(places)


def _are_copies(first: Location, second: Location) -> bool:
    with suppress(OSError):
        return os.path.samefile(first, second) or filecmp.cmp(first, second)
    return False


def _spellings(place: PathLike) -> list[str]:
    """Return a place as given, absolute, and resolved, since it may be a link by now."""
    if is_url(place):
        return [place.rstrip("/")]
    plain = Path(os.path.abspath(os.path.expanduser(place)))
    return list(map(str, (Path(place), absolute(plain.parent) / plain.name, absolute(place))))


def _as_held(catalog: Catalog, old: PathLike) -> str:
    for spelling in _spellings(old):
        if catalog.sources.under(spelling):
            return spelling
    raise QueryError(f"this archive has no file under {os.fspath(old)}")


def _make_room(catalog: Catalog, places: dict[int, Location]) -> None:
    for location in places.values():
        if (other := catalog.sources.id_of(location)) is None or other in places:
            continue
        if len(catalog.images.of_sources([other], displaced=True)):
            raise QueryError(
                f"{location} has been added from its new place already; remove that copy "
                "first, to keep the labels and regions of the old one"
            )
        catalog.sources.forget([other])


def _series_keys(
    catalog: Catalog, workers: WorkerPool, places: dict[int, Location]
) -> dict[int, str]:
    """Return the key of each series that moves whole, as the readers give it at the new place.

    Without a UID, a series is known by its file or folder. With its old key it would miss the
    slices that join it later, and take in whatever is put at the old place.
    """
    moving = catalog.images.of_sources(places)
    firsts = [
        int(stack.ids[0])
        for stack in catalog.images.stacks(catalog.images.series_of(moving))
        if contains(moving, stack.ids).all()
    ]
    local = [
        (i, places[i.source]) for i in catalog.images.fetch(firsts) if not is_url(places[i.source])
    ]
    keys: dict[int, str] = {}
    with suppress(DecoderError):  # The others keep their keys, and only their future is affected.
        keys.update(workers.stream(_read_keys, local, about=next(iter(places.values()))))
    return keys


def _read_keys(images: Sequence[tuple[StoredImage, Location]]) -> Iterator[tuple[int, str]]:
    for image, location in images:
        with suppress(ReadError), open_entry(location, image.member) as entry:
            frames = open_frames(entry, recognise(entry))
            if image.page < len(frames):
                yield image.series, frames[image.page].header.series
