"""Add to shards: list the files here, assign each to a shard, and let that shard read it."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import fields, replace
from itertools import chain, filterfalse, islice
from typing import Any

from likecase.errors import ArchiveError, ReadError
from likecase.federation.cluster import ShardMember, disks
from likecase.federation.members import Poll
from likecase.federation.sharding import shard_of
from likecase.ingest.discover import KeyedTable, ListingItem
from likecase.ingest.pipeline import NO_IMAGES, Progress, add_to_report
from likecase.io.reports import looks_like_report
from likecase.records import Location, Problem, Report, TableRow
from likecase.workers.jobs import Job

FILES_A_SHARD = 1000
"""How many files are dealt out at a time, for each shard."""
TICK = 1.0
MOST_LIVES = 3
UNMATCHED = "no image has its key; add the table again once they have come"


def run_on_shards(
    orders: Mapping[ShardMember, tuple[Any, ...]],
    operation: str,
    timeout: float,
    on_progress: Callable[[dict[str, Progress]], None] = lambda _: None,
) -> tuple[dict[ShardMember, Any], dict[ShardMember, BaseException]]:
    """Run a long operation on several shards, and return their results and their failures.

    A shard may take any time, as long as it keeps answering for its progress.
    """
    calls = {shard: shard.order(operation, *arguments) for shard, arguments in orders.items()}
    heard = dict.fromkeys(calls, time.monotonic())
    lives: dict[ShardMember, set[int]] = defaultdict(set)
    errors: dict[ShardMember, BaseException] = {}
    while waiting := [shard for shard in calls if shard not in errors and not calls[shard].done()]:
        if not wait([calls[shard] for shard in waiting], TICK).not_done:
            break
        alive = (poll := Poll(timeout)).ask(waiting, "progress")
        for shard in waiting:
            if shard.name in alive:
                heard[shard] = time.monotonic()
                lives[shard].add(alive[shard.name][0])
            if len(lives[shard]) > MOST_LIVES and calls[shard].cancel():
                errors[shard] = ArchiveError(f"its actor died {MOST_LIVES} times")
            elif time.monotonic() > heard[shard] + timeout and calls[shard].cancel():
                errors[shard] = ArchiveError(poll.unanswered.get(shard.name, "it gave no answer"))
        on_progress({name: progress for name, (_, progress) in alive.items()})
    errors |= {s: e for s, call in calls.items() if s not in errors and (e := call.exception())}
    return {shard: call.result() for shard, call in calls.items() if shard not in errors}, errors


class ShardedAdd:
    """One call of `add`. No image and no descriptor passes through this process."""

    def __init__(
        self,
        shards: Sequence[ShardMember],
        timeout: float,
        as_series: bool | None,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._shards, self._timeout, self._as_series = shards, timeout, as_series
        self._ray, self._on_progress = shards[0].ray, on_progress
        self._report, self._progress = Report(), Progress()
        self._batches: dict[ShardMember, list[Any]] = {shard: [] for shard in shards}
        self._given_to: dict[Location, set[ShardMember]] = defaultdict(set)
        """Of each source, and each file that every shard gets."""
        self._shown: dict[str, Progress] = {}
        cores, sharing = disks(self._ray), Counter(shard.place.disk for shard in shards)
        self._cores = {
            shard: max(cores.get(shard.place.disk, 1) // sharing[shard.place.disk], 1)
            for shard in shards
        }

    def add(self, listing: Iterable[ListingItem], sources: list[Location]) -> Report:
        tables, listed = [], iter(listing)
        while some := list(islice(listed, FILES_A_SHARD * len(self._shards))):
            for found in some:
                if isinstance(found, KeyedTable):
                    tables.append(found)
                elif not isinstance(found, Job):
                    add_to_report(self._report, found)
            self._deal([found for found in some if isinstance(found, Job)])
        self._progress.listing = False
        orders = {
            shard: (batches, sources, self._as_series, self._cores[shard])
            for shard, batches in self._batches.items()
            if batches
        }
        self._sum(self._run(orders, "add"))
        for table in tables:
            self._join(table)
        return self._report

    def _deal(self, jobs: list[Job]) -> None:
        """Assign jobs to shards. A file that a shard already holds stays there.

        A text file names its study by an accession number, so every shard gets it.
        """
        shards = self._shards
        texts = [job for job in jobs if looks_like_report(job.location)]
        dealt = {shard: list(texts) for shard in shards}
        everyone = set(shards)
        self._given_to |= {job.location: everyone for job in texts}
        self._progress.files += len(jobs)
        jobs = [job for job in jobs if not looks_like_report(job.location)]
        files = self._ray.put([job.location for job in jobs])
        holding = self._run_on_all(dict.fromkeys(shards, (files,)), "holding")
        holders = {index: shard for shard, held in holding.items() for index in held}
        for index, shard in sorted(holders.items()):
            dealt[shard].append(jobs[index])
        new = [job for index, job in enumerate(jobs) if index not in holders]
        size = -(-len(new) // len(shards))
        parts = {shard: new[at * size : (at + 1) * size] for at, shard in enumerate(shards)}
        orders = {s: ([j.location for j in own], self._cores[s]) for s, own in parts.items() if own}
        for reader, owners in self._run_on_all(orders, "owners").items():
            for job, owner in zip(parts[reader], owners, strict=True):
                if isinstance(owner, ReadError):
                    add_to_report(self._report, owner)
                else:
                    number = shard_of(job, owner, len(shards), as_series=self._as_series)
                    dealt[shards[number]].append(job)
        for shard, own in dealt.items():
            self._batches[shard] += [self._ray.put(own)] if own else []
            for source in filter(None, {job.source for job in own}):
                self._given_to[source].add(shard)
        self._on_progress(self._progress)

    def _join(self, table: KeyedTable) -> None:
        """Give each shard the rows of a keyed table that match its own images.

        Another shard's copy would keep the names in a report, and would outlive `remove`.
        """
        keys = [TableRow(None, key=row.key, line=row.line) for row in table.rows]
        asked = self._ray.put(table._replace(rows=keys))
        matching = self._run(dict.fromkeys(self._shards, (asked,)), "matching")
        orders: dict[ShardMember, tuple[Any, ...]] = {}
        for shard, lines in matching.items():
            own = table._replace(rows=[row for row in table.rows if row.line in lines])
            orders[shard] = [self._ray.put([own])], [], None, self._cores[shard]
        # A shard without rows only gives up those that it had.
        self._sum({s: own for s, own in self._run(orders, "add").items() if matching[s]})
        matched = set().union(*matching.values())
        missed = (row.line for row in table.rows if row.line not in matched)
        self._report.skipped += [Problem(table.location, f"line {n}: {UNMATCHED}") for n in missed]
        if not matched:
            self._report.failed.append(Problem(table.location, "none of its rows matches an image"))

    def _run_on_all(
        self, orders: Mapping[ShardMember, tuple[Any, ...]], operation: str
    ) -> dict[ShardMember, Any]:
        """Run an operation, and fail if any shard does: a file might else go to a second shard."""
        results, errors = run_on_shards(orders, operation, self._timeout)
        for shard, error in errors.items():
            raise ArchiveError(f"nothing was added, since {shard.name} failed: {error}")
        return results

    def _run(
        self, orders: Mapping[ShardMember, tuple[Any, ...]], operation: str
    ) -> dict[ShardMember, Any]:
        """Run an operation. A shard that fails is reported and dropped, and the others go on."""
        alive = {shard: own for shard, own in orders.items() if shard in self._shards}
        results, errors = run_on_shards(alive, operation, self._timeout, self._show)
        for shard, error in errors.items():
            reason = f"{error}; add the same sources again to finish this shard"
            self._report.failed.append(Problem(shard.name, reason))
        self._shards = [shard for shard in self._shards if shard not in errors]
        return results

    def _show(self, progress: dict[str, Progress]) -> None:
        self._shown |= progress
        sums: dict[str, Any] = {
            name: sum(getattr(each, name) for each in self._shown.values())
            for name in ("total", "done", "images")
        }
        self._on_progress(replace(self._progress, **sums))

    def _sum(self, reports: Mapping[ShardMember, Report]) -> None:
        """Add the shards' reports to the whole one."""
        troubled = defaultdict(set)
        for shard, report in reports.items():
            for problem in (*report.failed, *report.skipped):
                troubled[problem.path].add(shard)

        def is_mended(item: object) -> bool:
            """Tell a text file or a source that was of no use to one shard, but was to another."""
            if not isinstance(item, Problem):
                return False
            of_whole = item.reason.startswith((NO_IMAGES, "as_series"))
            others = self._given_to.get(item.path, set()) - troubled[item.path]
            return bool(others) and (of_whole or looks_like_report(item.path))

        for name in (each.name for each in fields(Report)):
            held, parts = getattr(self._report, name), [getattr(r, name) for r in reports.values()]
            if isinstance(held, int):
                setattr(self._report, name, held + sum(parts))
            else:
                held += filterfalse(is_mended, dict.fromkeys(chain.from_iterable(parts)))
