"""A federation that owns its members: archives on the disks of a Ray cluster's nodes."""

import os
import secrets
from collections.abc import Callable
from contextlib import ExitStack, closing
from numbers import Integral
from pathlib import Path
from typing import Any, cast

from likecase.archive import Archive, Source
from likecase.errors import ArchiveError, QueryError
from likecase.federation import TIMEOUT
from likecase.federation.adding import ShardedAdd, run_on_shards
from likecase.federation.cluster import ShardMember, disks
from likecase.federation.federation import Federation
from likecase.federation.manifest import LABEL, QUERIES, Manifest, ShardLocation, is_sharded
from likecase.federation.members import Poll
from likecase.ingest.discover import list_jobs, parse_sources
from likecase.ingest.layouts.pattern import Pattern
from likecase.ingest.pipeline import Progress
from likecase.io.private import fresh_folder
from likecase.io.walk import absolute
from likecase.locations import is_url
from likecase.records import Hit, Report
from likecase.search.targets import Targets, as_list
from likecase.store.filters import Where
from likecase.upkeep.curation import as_table
from likecase.workers.ray.connection import connected

MOST_SHARDS = 4096


class Shards(Federation):
    """One collection in several archives on a Ray cluster, with patients dealt out among them."""

    def __init__(
        self,
        path: Source,
        *,
        ray: str = "auto",
        count: int | None = None,
        encoder: str | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        """Open the shards that a folder lists. With a `count`, make them if there are none."""
        self.path = absolute(path)
        """The folder that says where the shards are."""
        if is_sharded(self.path):
            if count not in (None, held := len(Manifest.read(self.path).shards)):
                raise ArchiveError(f"{self.path} has {held} shards, and their number cannot change")
            Archive(self.path / QUERIES, create=False, encoder=encoder).close()
        elif count is None:
            raise ArchiveError(f"there are no shards at {self.path}; say how many to make")
        elif not (isinstance(count, Integral) and 1 <= count <= MOST_SHARDS):
            raise QueryError(f"there can be 1 to {MOST_SHARDS} shards, not {count!r}")
        with connected(ray):
            if count and not is_sharded(self.path):
                _create(self.path, count, encoder, ray, timeout)
            super().__init__({os.fspath(path): self.path}, timeout=timeout, ray=ray)
        self._shards = cast("list[ShardMember]", list(self._members.values()))

    def __len__(self) -> int:
        return sum(greeting.images for greeting in self._from_all("greet"))

    def count(self) -> int:
        """Like `len`, but leave out the shards that do not answer."""
        return sum(each.images for each in Poll(self._timeout).ask(self._shards, "greet").values())

    def __bool__(self) -> bool:
        return True

    def add(
        self,
        *sources: Source | list[Source],
        pattern: str | None = None,
        modality: str | None = None,
        dates: tuple[str | None, str | None] | None = None,
        as_series: bool | None = None,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> Report:
        """Like `Archive.add`. A shard that is lost meanwhile is among the report's failures."""
        locations, narrowing = parse_sources(sources, modality, dates)
        locations = list(map(as_table, locations))
        naming = None if pattern is None else Pattern(pattern)
        self._from_all("greet")
        listing = list_jobs(self._describers[0].archive.workers, locations, narrowing, naming)
        return ShardedAdd(self._shards, self._timeout, as_series, on_progress).add(
            listing, locations
        )

    def remove(self, targets: Targets = None, *, where: Where | None = None) -> int:
        """Like `Archive.remove`, for paths, hits and filters. Every shard must be up."""
        named, paths, ids = as_list(targets), [], dict[str, list[int]]()
        for target in named or ():
            if isinstance(target, Hit) and target.archive:
                ids.setdefault(self._member(target.archive).name, []).append(target.id)
            elif isinstance(target, str | os.PathLike) and os.fspath(target):
                paths.append(target if is_url(target) else absolute(target))
            else:
                raise QueryError(
                    f"each shard has its own ids; give a path or a hit, not {target!r}"
                )
        fields = frozenset[str]().union(*self._from_all("fields_in", where))
        orders = {
            shard: (None if named is None else [*paths, *ids.get(shard.name, ())], where, fields)
            for shard in self._shards
        }
        removed, errors = run_on_shards(orders, "remove", self._timeout)
        for shard, error in errors.items():
            if isinstance(error, QueryError) and not any(removed.values()):
                raise error
            raise ArchiveError(f"{shard.name} may still hold some of them: {error}")
        return sum(removed.values())

    def readmit(self, patient: str, *, issuer: str | None = None) -> bool:
        """Like `Archive.readmit`, on every shard."""
        return any(self._from_all("readmit", patient, issuer))

    def _from_all(self, operation: str, *arguments: object) -> list[Any]:
        poll = Poll(self._timeout)
        answers = poll.ask(self._shards, operation, lambda _: arguments)
        if len(answers) < len(self._shards):
            poll.require({})
        return list(answers.values())


def _create(folder: Path, count: int, encoder: str | None, address: str, timeout: float) -> None:
    """Make the shards, and last the manifest, so that it names only shards that exist."""
    with connected(address) as ray, fresh_folder(folder, "a set of shards"), ExitStack() as stack:
        if not (offered := sorted(disks(ray))):
            raise ArchiveError(
                "no node offers a disk for shards; start each one that has a lasting disk with "
                f"`ray start --labels {LABEL}=NAME`"
            )
        with Archive(folder / QUERIES, encoder=encoder) as queries:
            record = queries.catalog.descriptors.encoder
        own = secrets.token_hex(4)  # A node may still have the shards of an earlier set.
        places = [
            ShardLocation(offered[number % len(offered)], str(folder / f"shard-{number}-{own}"))
            for number in range(count)
        ]
        shards = [
            stack.enter_context(
                closing(ShardMember(ray, f"{LABEL}={place.disk}:{place.folder}", place))
            )
            for place in places
        ]
        poll = Poll(timeout)
        if len(poll.ask(shards, "create", lambda _: (record,))) < count:
            poll.require({})
        Manifest(places).write(folder)
