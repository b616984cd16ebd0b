"""What runs on a node: one ordinary archive, inside a Ray actor."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Any
from uuid import uuid4

from likecase.archive import Archive
from likecase.errors import ReadError
from likecase.federation.answering import Answerer
from likecase.federation.sharding import ShardKey, shard_key_of
from likecase.ingest.admission import ERASED, admitted
from likecase.ingest.discover import KeyedTable, ListingItem
from likecase.ingest.keyed_tables import KeyedTableImporter
from likecase.ingest.numbered_pictures import join_numbered
from likecase.ingest.pacs_deletions import erase_traces
from likecase.ingest.pipeline import Pipeline, Progress
from likecase.ingest.tables import TableImporter
from likecase.records import Location, Report
from likecase.search.patients import fields_in
from likecase.store.descriptors import EncoderRecord
from likecase.store.filters import Where
from likecase.upkeep.remove import patients_named
from likecase.workers.jobs import Job
from likecase.workers.ray.connection import check_version


class Shard(Answerer):
    """Each method may be run again from the start, as Ray does when a node comes back."""

    def __init__(self, archive: Archive) -> None:
        super().__init__(archive)
        self._progress, self._life = Progress(), uuid4().int

    def create(self, encoder: EncoderRecord | None) -> None:
        """Give a new shard the encoder of its set, unless that is the default."""
        if encoder:
            with self._catalog.write():
                self._catalog.descriptors.claim(encoder)

    def holding(self, files: Sequence[Location]) -> list[int]:
        """Return the indexes of the files that have images here, and so must stay here."""
        with self._catalog.read():
            states = map(self._catalog.sources.state_of, files)
            return [index for index, state in enumerate(states) if state and state.images]

    def owners(self, files: Sequence[Location], cores: int) -> list[ShardKey | ReadError]:
        with ThreadPoolExecutor(cores) as threads:
            return list(threads.map(partial(shard_key_of, self.archive.workers), files))

    def add(
        self, batches: list[Any], sources: list[Location], as_series: bool | None, cores: int
    ) -> Report:
        """Add the files that were dealt to this shard. `batches` lie in Ray's object store."""
        import ray

        def listing() -> Iterator[ListingItem]:
            for batch in batches:
                for found in ray.get(batch):
                    is_job = isinstance(found, Job)
                    yield from admitted(self._catalog, found, sync=False) if is_job else [found]

        def note(progress: Progress) -> None:
            self._progress = progress

        self._progress, before = Progress(), self._catalog.images.last_id
        pipeline = Pipeline(
            self._catalog, self.archive.context.encoder, self.archive.workers, cores
        )
        report = pipeline.feed(listing(), folders=sources, on_progress=note)
        if any(problem.reason.endswith(ERASED) for problem in report.skipped):
            erase_traces(self._catalog, [])
        join_numbered(self._catalog, sources, report, after=before, as_series=as_series)
        return report

    def progress(self) -> tuple[int, Progress]:
        """Return a number that changes when the actor is restarted, and how far `add` has come."""
        return self._life, self._progress

    def matching(self, table: KeyedTable) -> set[int]:
        """Return the lines of a table whose keys lead to images here. None is kept."""
        catalog, report = self._catalog, Report()
        tables = TableImporter(catalog, self.archive.workers, report)
        tables.missing_annotation_files()  # Outside the write.
        with suppress(_TriedError), catalog.write():
            KeyedTableImporter(catalog, tables, report).keep(table)
            file = catalog.annotation_files.register(table.location)
            lines = set(catalog.keyed_rows.matches(file))
            raise _TriedError
        return lines

    def fields_in(self, where: Where | None) -> frozenset[str]:
        return fields_in(self._catalog, where)

    def remove(self, targets: list[Any] | None, where: Where | None, fields: frozenset[str]) -> int:
        """Remove images. `fields` are those of the filter that any shard has."""
        if not fields - self.fields_in(where):
            return self.archive.remove(targets, where=where)
        with self._catalog.write():  # None of their images is here, and none may come.
            for patient in patients_named(where or {}) if targets is None else ():
                self._catalog.exclusions.add_patient([patient])
        return 0

    def readmit(self, patient: str, issuer: str | None) -> bool:
        return self.archive.readmit(patient, issuer=issuer)


class _TriedError(Exception):
    """Takes back a write that was made only to see what it would match."""


class ShardActor:
    """Opens its archive at the first call, so that a fault is an answer and not a crash."""

    def __init__(self, folder: str, version: str) -> None:
        self._folder, self._version = folder, version
        self._opening = Lock()
        self._shard: Shard | None = None

    def call(self, operation: str, *arguments: object) -> Any:
        with self._opening:
            if self._shard is None:
                check_version(self._version)
                # A disk that has lost its shard must not answer as an empty one.
                self._shard = Shard(Archive(self._folder, create=operation == "create"))
        return getattr(self._shard, operation)(*arguments)
