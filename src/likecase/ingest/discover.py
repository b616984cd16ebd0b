"""Turn what the user named into the files to look at, and decide how much of each to read."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path, PurePath
from typing import NamedTuple

from likecase.errors import NotAnImageError, QueryError, ReadError
from likecase.ingest.layouts import LayoutSurvey, survey
from likecase.ingest.layouts.pattern import Pattern
from likecase.io.formats import IMAGE_NAME
from likecase.io.reader import frames_in
from likecase.io.remote import is_pacs, pacs_at, server_for, stamp_anywhere
from likecase.io.remote.listed import ListedFile, PacsFilter
from likecase.io.remote.query import split_address
from likecase.io.remote.retrying import UnreachableError
from likecase.io.reports import is_text_report
from likecase.io.table import is_table, read_table
from likecase.io.walk import files_of, located
from likecase.locations import inside, is_url, server_of, stamp_of
from likecase.records import Location, TableRow
from likecase.store.catalog import Catalog
from likecase.store.sources import SourceState, location_of
from likecase.workers.jobs import Job, JobRow
from likecase.workers.pool import WorkerPool
from likecase.workers.reading import MASK

FOLDER_PATIENCE = 3600.0
"""Seconds in which a worker must have parsed every file of a folder, to number its frames."""
NO_FILES = "holds no files"
PATTERN = "{pattern}"
"""Under a folder, the name of the table that a pattern's rows count as coming from."""


class KeyedTable(NamedTuple):
    """A case table without paths."""

    location: Location
    rows: Sequence[TableRow]


class Remark(NamedTuple):
    """What was noticed about a folder: a layout, or else a hint."""

    text: str
    is_layout: bool = False


ListingItem = Job | KeyedTable | Remark | ReadError
"""What a listing holds."""


def parse_sources(
    sources: Sequence[object],
    modality: str | None,
    dates: tuple[str | None, str | None] | None,
    accession: str | None = None,
) -> tuple[list[Location], PacsFilter]:
    """Check the sources and the PACS filters of an `add`, before anything is done.

    Return the sources as absolute paths or URLs, and the filters.
    """
    locations = []
    for source in chain.from_iterable(map(_several, sources)):
        # An empty path, as from an unset shell variable, would mean the working folder.
        if not isinstance(source, str | os.PathLike) or not os.fspath(source):
            given = "an empty one" if source == "" else type(source).__name__
            raise QueryError(f"each source must be a path or a URL, not {given}")
        locations.append(located(source))
    urls = [location for location in locations if isinstance(location, str)]
    for url in urls:
        pacs_at(split_address(url)[0]) if is_pacs(url) else server_for(url)
    narrowing = PacsFilter.of(modality, dates, accession)
    if narrowing != PacsFilter() and not (urls == locations and all(map(is_pacs, urls))):
        raise QueryError(
            "modality, dates and accession narrow what a PACS is asked for, so every source must "
            "be a PACS; add files whole, and filter when you search"
        )
    return locations, narrowing


def _several(given: object) -> Iterable[object]:
    """Return the sources in a list, a tuple or an iterator such as `glob`; or the one given."""
    return given if isinstance(given, list | tuple | set | Iterator) else [given]


def list_jobs(
    workers: WorkerPool,
    sources: Sequence[Location],
    narrowing: PacsFilter,
    pattern: Pattern | None = None,
    *,
    listings: Mapping[Location, Iterable[ListedFile | ReadError]] | None = None,
) -> Iterator[ListingItem]:
    """Yield one job for each file, however many sources lead to it.

    `listings` are of the sources that the caller lists itself. They may rightly give no image.
    """
    if pattern and all(map(is_table, sources)):
        raise QueryError("a pattern takes fields from the paths below a folder, so name a folder")
    tables = _Tables(workers)
    others = []
    for source in dict.fromkeys(sources):
        if is_table(source) and not is_text_report(source):
            yield from tables.gather(source)
        else:
            others.append(source)
    named = tables.named.union(others)
    listed: set[Location] = set()
    folders: set[Path] = set()
    for source in others:
        given = (listings or {}).get(source)
        tree = _Tree(source, pattern, surveyed=given is None)
        yield from tree.remarks(sources)
        for file in _files(source, narrowing, folders) if given is None else given:
            if isinstance(file, ReadError):
                yield file
            elif (location := file.location) in tree.found.used and location not in named:
                continue
            elif location not in listed:
                if location in named:  # Only these can come twice, so only these are remembered.
                    listed.add(location)
                rows = tree.with_rows(location, tables.rows.pop(location, []))
                yield Job(*file, location in named, rows=rows, source=None if given else source)
        yield from tree.misfits()
    for location, own in tables.rows.items():
        frames = [row.case.frame for row in own if row.case.frame is not None]
        chosen = frozenset(frames) if len(frames) == len(own) else None
        file = tables.files[location]
        yield Job(*file, location in named, chosen, rows=tuple(own), source=own[0].table)


def is_current(job: Job, state: SourceState) -> bool:
    """Tell, without opening it, whether the archive has all that is asked of a file."""
    if not state.complete or state.stamp != job.stamp:
        return False
    if job.named and any(reason == MASK and not member for _, member, reason in state.left_out):
        return False
    if state.frames is not None and not (job.frames and job.frames.issubset(state.frames)):
        return False
    return all(
        stamp_anywhere(location_of(os.fsencode(file)))[0] == stamp
        for file, stamp in state.companions.items()
    )


def remaining(catalog: Catalog, job: Job, state: SourceState | None) -> Job:
    """Return a job for all the frames that are wanted or stored, less the members already read."""
    if state is None:
        return job
    if job.frames is not None:
        held = {image.frame for image in catalog.images.at(job.location)}
        whole = state.complete and state.images and state.frames is None
        job = replace(job, frames=None if whole else job.frames | held)
    frames = None if state.frames is None else frozenset(state.frames)
    interrupted = (state.stamp, frames) == (job.stamp, job.frames)
    done = frozenset(state.members if interrupted else ())
    return replace(job, named=job.named or state.images, done=done)


def _files(
    source: Location, narrowing: PacsFilter, folders: set[Path]
) -> Iterator[ListedFile | ReadError]:
    """Yield the file at a location, or those below it that lie in none of `folders`."""
    found: Iterable[ListedFile | ReadError]
    if isinstance(source, str):
        found = server_for(source).listing(source, narrowing)
    else:
        files = files_of(source, seen=folders)
        found = (f if isinstance(f, ReadError) else ListedFile(f, *stamp_of(f)) for f in files)
    file = None
    for file in found:
        yield file
    if file is None and (isinstance(source, str) or not any(files_of(source))):
        yield no_files_error(source, narrowing)


def no_files_error(source: Location, narrowing: PacsFilter) -> ReadError:
    """Return the error for a source in which nothing was found."""
    asked = "with that accession number" if narrowing.accession else "of that modality and date"
    return NotAnImageError(source, NO_FILES if narrowing == PacsFilter() else f"{NO_FILES} {asked}")


class _Tree:
    """The rows that a source's layout and the user's pattern give its files."""

    def __init__(self, source: Location, pattern: Pattern | None, *, surveyed: bool) -> None:
        self._source, self._pattern = source, pattern
        self.found = LayoutSurvey()
        if surveyed and isinstance(source, Path) and source.is_dir():
            self.found = survey(source)
        self._fits = self._misfits = 0
        self._example = ""

    def remarks(self, sources: Sequence[Location]) -> Iterator[Remark | ReadError]:
        found = self.found
        yield from found.problems
        yield from (Remark(layout, is_layout=True) for layout in found.recognised)
        for table in found.tables:
            if table not in sources:
                yield Remark(f"{table} may be a case table; add it too, to bring in its columns")
        if found.class_pattern and not self._pattern and not any(map(is_table, sources)):
            yield Remark(
                f"the folders in {self._source} look like classes or splits; "
                f'to make fields of them, add it with --pattern "{found.class_pattern}"'
            )

    def with_rows(self, file: Location, of_tables: list[JobRow]) -> tuple[JobRow, ...]:
        """Return a file's rows. Where they disagree, the later ones show."""
        masks = {row.case.mask for row in of_tables} - {None}
        rows = [
            row._replace(case=replace(row.case, mask=None)) if row.case.mask in masks else row
            for row in self.found.rows.get(file, ())
        ]
        if self._pattern:
            names = self._way_to(file)
            if (fields := self._pattern.fields(names)) is not None:
                rows.append(JobRow(TableRow(file, fields), inside(self._source, PATTERN)))
                self._fits += 1
            elif not is_table(file) and not names[-1].startswith("."):
                self._misfits, self._example = self._misfits + 1, "/".join(names)
        return *rows, *of_tables

    def misfits(self) -> Iterator[Remark | ReadError]:
        if self._pattern and self._misfits:
            said = f'fit the pattern "{self._pattern.text}", such as {self._example}'
            if self._fits:
                yield Remark(f"{self._misfits:,} of the files in {self._source} do not {said}")
            else:
                yield ReadError(self._source, f"its paths do not {said}")

    def _way_to(self, file: Location) -> Sequence[str]:
        """Return the names that lead from the source to a file."""
        if isinstance(file, Path) and file.parent in self.found.linked:
            return *self.found.linked[file.parent], file.name
        top = PurePath(self._source)
        top = top if os.path.isdir(top) or (is_url(file) and file != self._source) else top.parent
        return PurePath(os.path.relpath(PurePath(file), top)).parts


class _Tables:
    """The rows of case tables, by the file that they apply to."""

    def __init__(self, workers: WorkerPool) -> None:
        self.rows: dict[Location, list[JobRow]] = defaultdict(list)
        self.files: dict[Location, ListedFile] = {}
        self.named: set[Location] = set()
        self._down: set[str] = set()
        self._frames_in = cache(
            lambda folder: workers.call(frames_in, folder, about=folder, patience=FOLDER_PATIENCE)
        )

    def gather(self, table: Location) -> Iterator[KeyedTable | Remark | ReadError]:
        try:
            cases = read_table(table)
        except ReadError as error:
            yield error
            return
        if not cases:
            yield NotAnImageError(table, "a case table without rows")
        elif cases[0].path is None:
            yield KeyedTable(table, cases)
            for name, value in cases[0].fields.items():
                if IMAGE_NAME.fullmatch(str(value)):
                    yield Remark(f'if "{name}" in {table} lists files to add, rename it "path"')
        for case in cases:
            if case.path is None or server_of(case.path) in self._down:
                continue
            try:
                path, frame = self._in_one_file(case.path, case.frame)
                case = replace(case, path=path, frame=frame)
                for file in self._files_of(path, frame):
                    if isinstance(file, UnreachableError):
                        self._down.add(server_of(path))
                    if isinstance(file, ReadError):
                        yield file
                    else:
                        self.files[file.location] = file
                        self.rows[file.location].append(JobRow(case, table))
            except ReadError as error:
                yield error

    def _in_one_file(self, path: Location, frame: int | None) -> tuple[Location, int | None]:
        """Turn a frame of a folder into a frame of one of its files."""
        if frame is None or isinstance(path, str) or not os.path.isdir(path):
            return path, frame
        frames: list[tuple[Location, int]] = self._frames_in(path)
        if frame >= len(frames):
            raise ReadError(path, no_such_frame(frame, len(frames)))
        return frames[frame]

    def _files_of(self, path: Location, frame: int | None) -> Iterable[ListedFile | ReadError]:
        if not os.path.isdir(path):
            file = self.files.get(path) or ListedFile(path, *stamp_anywhere(path))
            if file.stamp or isinstance(path, Path):
                self.named.add(path)
                return [file]
            if frame is not None:
                raise ReadError(path, "no file can be seen there, so it has no frames")
        return _files(path, PacsFilter(), set())


def no_such_frame(frame: int, count: int) -> str:
    return f"has frames 0 to {count - 1}, but the table asks for frame {frame}"
