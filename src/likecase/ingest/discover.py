"""Turn what the user named into the files to look at."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from likecase.errors import NotAnImageError, ReadError
from likecase.io.reader import frames_in
from likecase.io.remote import server_for, stamp_anywhere
from likecase.io.remote.listed import Listed, Narrowing
from likecase.io.remote.retrying import UnreachableError
from likecase.io.table import is_table, read_table
from likecase.io.walk import walk
from likecase.locations import server_of, stamp_of
from likecase.records import Location, TableRow
from likecase.workers.jobs import Job, Row


def list_jobs(sources: Sequence[Location], narrowing: Narrowing) -> Iterator[Job | ReadError]:
    """Yield one job for each file, however many sources lead to it."""
    tables = _Tables()
    others = []
    for source in dict.fromkeys(sources):
        if is_table(source):
            yield from tables.gather(source)
        else:
            others.append(source)
    named = tables.named.union(others)
    listed: set[Location] = set()
    folders: set[Path] = set()
    for source in others:
        for file in _files(source, narrowing, folders):
            if isinstance(file, ReadError):
                yield file
            elif (location := file.location) not in listed:
                if location in named:  # Only these can come twice, so only these are remembered.
                    listed.add(location)
                yield Job(*file, location in named, rows=tuple(tables.rows.pop(location, ())))
    for location, rows in tables.rows.items():
        frames = [row.case.frame for row in rows if row.case.frame is not None]
        chosen = frozenset(frames) if len(frames) == len(rows) else None
        yield Job(*tables.files[location], location in named, chosen, rows=tuple(rows))


def _files(
    source: Location, narrowing: Narrowing, folders: set[Path]
) -> Iterator[Listed | ReadError]:
    """Yield the file at a location, or those below it that lie in none of `folders`."""
    found: Iterable[Listed | ReadError]
    if isinstance(source, str):
        found = server_for(source).listing(source, narrowing)
    elif os.path.isdir(source):
        files = walk(source, seen=folders)
        found = (f if isinstance(f, ReadError) else Listed(f, *stamp_of(f)) for f in files)
    else:
        found = [Listed(source, *stamp_of(source))]
    file = None
    for file in found:
        yield file
    if file is None and (isinstance(source, str) or not any(walk(source))):
        asked = "" if narrowing == Narrowing() else " of that modality and date"
        yield NotAnImageError(source, f"holds no files{asked}")


class _Tables:
    """The rows of case tables, by the file that they apply to."""

    def __init__(self) -> None:
        self.rows: dict[Location, list[Row]] = defaultdict(list)
        self.files: dict[Location, Listed] = {}
        self.named: set[Location] = set()
        self._down: set[str] = set()
        self._frames_in = cache(frames_in)

    def gather(self, table: Location) -> Iterator[ReadError]:
        try:
            cases = read_table(table)
        except ReadError as error:
            yield error
            return
        if not cases:
            yield NotAnImageError(table, "a case table without rows")
        for case in cases:
            if server_of(case.path) in self._down:
                continue
            try:
                case = self._in_one_file(case)
                for file in self._files_of(case):
                    if isinstance(file, UnreachableError):
                        self._down.add(server_of(case.path))
                    if isinstance(file, ReadError):
                        yield file
                    else:
                        self.files[file.location] = file
                        self.rows[file.location].append(Row(case, str(table)))
            except ReadError as error:
                yield error

    def _in_one_file(self, case: TableRow) -> TableRow:
        """Turn a frame of a folder into a frame of one of its files."""
        if case.frame is None or isinstance(case.path, str) or not os.path.isdir(case.path):
            return case
        frames = self._frames_in(case.path)
        if case.frame >= len(frames):
            raise ReadError(case.path, no_such_frame(case.frame, len(frames)))
        path, frame = frames[case.frame]
        return replace(case, path=path, frame=frame)

    def _files_of(self, case: TableRow) -> Iterable[Listed | ReadError]:
        path = case.path
        if not os.path.isdir(path):
            file = self.files.get(path) or Listed(path, *stamp_anywhere(path))
            if file.stamp or isinstance(path, Path):
                self.named.add(path)
                return [file]
            if case.frame is not None:
                raise ReadError(path, "no file can be seen there, so it has no frames")
        return _files(path, Narrowing(), set())


def no_such_frame(frame: int, count: int) -> str:
    return f"has frames 0 to {count - 1}, but the table asks for frame {frame}"
