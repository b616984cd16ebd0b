"""Turn what the user named into the files to look at."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from likecase.errors import ReadError
from likecase.ingest.jobs import Job, Row
from likecase.io.reader import read_frame
from likecase.io.table import is_table, read_table
from likecase.io.walk import absolute, walk
from likecase.records import Problem
from likecase.store.sources import stamp_of


def list_jobs(sources: Sequence[str | os.PathLike[str]]) -> Iterator[Job | Problem]:
    """Yield one job for each file, however many sources lead to it."""
    paths = [absolute(source) for source in sources]
    rows: dict[Path, list[Row]] = defaultdict(list)
    named: set[Path] = set()
    for table in filter(is_table, paths):
        yield from _gather_rows(table, rows, named)
    others = [path for path in paths if not is_table(path)]
    named.update(others)
    listed: set[Path] = set()
    folders: set[Path] = set()
    for path in others:
        for file in walk(path, seen=folders) if os.path.isdir(path) else [path]:
            if isinstance(file, ReadError):
                yield Problem(file.path, file.reason)
            elif file not in listed:
                if file in named:  # Only these can come twice, so only these are remembered.
                    listed.add(file)
                yield Job(file, *stamp_of(file), file in named, rows=tuple(rows.pop(file, ())))
    for file, own in rows.items():
        frames = [row.case.frame for row in own if row.case.frame is not None]
        chosen = frozenset(frames) if len(frames) == len(own) else None
        yield Job(file, *stamp_of(file), file in named, chosen, rows=tuple(own))


def _gather_rows(table: Path, rows: dict[Path, list[Row]], named: set[Path]) -> Iterator[Problem]:
    try:
        cases = read_table(table)
    except ReadError as error:
        yield Problem(error.path, error.reason)
        return
    columns = frozenset(name for case in cases for name in case.fields)
    for case in cases:
        if not os.path.isdir(case.path):
            named.add(case.path)
            rows[case.path].append(Row(case, columns))
        elif case.frame is None:
            for file in walk(case.path):
                if isinstance(file, ReadError):
                    yield Problem(file.path, file.reason)
                else:
                    rows[file].append(Row(case, columns))
        else:
            try:
                image, _ = read_frame(case.path, case.frame)
            except ReadError as error:
                yield Problem(error.path, error.reason)
                continue
            assert image.path is not None
            rows[image.path].append(Row(replace(case, frame=image.frame), columns))
