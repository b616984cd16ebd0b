"""Measure what shards cost the process that coordinates them, in its own CPU time.

python -m benchmarks.cluster DATA [--images 3000] [--shards 1 2 4 8] [--queries 300]

Two Ray nodes share this machine's cores. Ray's threads in this process are counted too.
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.loopback_ray import loopback_cluster
from benchmarks.public_data import rows_of
from likecase import Archive, Progress, Query, Shards
from likecase.federation.manifest import Manifest
from likecase.federation.shard import Shard
from likecase.workers.pool import usable_cores
from likecase.workers.ray.connection import connected


def cpu_ms(work: Callable[[], object], count: int = 1) -> float:
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started) / count


def adding(shards: Shards, paths: list[Path]) -> list[float]:
    """Return ms an image while dealing, ms an image in all, and ms a second while waiting."""
    started, dealt = time.process_time(), []

    def mark(progress: Progress) -> None:
        if progress.listing:
            dealt[:] = time.process_time(), time.perf_counter()

    assert shards.add(paths, as_series=False, on_progress=mark).added == len(paths)
    ended, waited = time.process_time(), time.perf_counter() - dealt[1]
    each = [(until - started) / len(paths) for until in (dealt[0], ended)]
    return [1000 * seconds for seconds in (*each, (ended - dealt[0]) / waited)]


def searching(shards: Shards, queries: list[Query], **options: object) -> float:
    def run() -> None:
        for query in queries:
            assert not shards.search(query, **options).unanswered

    run()
    return cpu_ms(run, len(queries))


def looking_up(shards: Shards, paths: list[Path]) -> float:
    """Return what a shard spends on telling whether it holds a file."""
    with Archive(Manifest.read(shards.path).shards[0].folder) as archive:
        return cpu_ms(lambda: Shard(archive).holding(paths), len(paths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=3000)
    parser.add_argument("--shards", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--queries", type=int, default=300)
    given = parser.parse_args()
    folder, cores = given.data.resolve() / "brain-tumours", max(usable_cores() // 2, 1)
    paths = [folder / row["path"] for row in rows_of(folder)][: given.images]
    with TemporaryDirectory() as work, loopback_cluster({"a": cores, "b": cores}) as cluster:
        os.environ.update(cluster.environment)
        with connected(cluster.address):
            with Archive(Path(work, "one")) as one:
                filling = cpu_ms(lambda: one.add(paths, ray=cluster.address), len(paths))
                asked = (paths * given.queries)[: given.queries]
                queries = [Query(one.describe(path).image, patient="new") for path in asked]
            print(
                f"{len(paths)} images. One archive, filled from the cluster: {filling:.3f} ms each"
            )
            print(
                "| Shards | Dealing, ms an image | In all, ms an image | Waiting, ms a second "
                "| A query, ms | With a survey, ms | A shard's look-up, ms a file |\n"
                + "|---" * 7
                + "|"
            )
            for count in given.shards:
                with Shards(Path(work, str(count)), count=count, timeout=300) as shards:
                    len(shards)  # The actors have started.
                    figures = adding(shards, paths)
                    figures.append(searching(shards, queries))
                    figures.append(searching(shards, queries, other_patients=True))
                    figures.append(looking_up(shards, paths))
                print(
                    f"| {count} | " + " | ".join(f"{ms:.3g}" for ms in figures) + " |", flush=True
                )


if __name__ == "__main__":
    main()
