"""Add the same slices locally and on two Ray nodes that share the same cores.

python -m benchmarks.cluster DATA [--images 3000]
"""

import argparse
import csv
import os
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.loopback_ray import loopback_cluster
from likecase import Archive
from likecase.features.image.encoder import DEFAULT, load_encoder
from likecase.ingest.pipeline import Progress
from likecase.workers.local import usable_cores


@dataclass(frozen=True)
class Run:
    overall: float
    """Images a second, start-up included."""
    steady: float
    """The same, after the first fifth of the images."""
    cpu_ms: float
    """Of this process, for each of those images."""
    stored_bytes: float


def add(paths: list[Path], address: str | None) -> Run:
    marks: list[tuple[int, float, float]] = []

    def mark(progress: Progress) -> None:
        if not marks and progress.images >= len(paths) // 5:
            marks.append((progress.images, time.perf_counter(), time.process_time()))

    with TemporaryDirectory() as folder:
        with Archive(folder) as archive:
            started = time.perf_counter()
            added = archive.add(*paths, ray=address, on_progress=mark).added
            ended, cpu = time.perf_counter(), time.process_time()
        stored = sum(path.stat().st_size for path in Path(folder).rglob("*"))
    assert added == len(paths)
    [(before, marked, marked_cpu)] = marks
    return Run(
        overall=added / (ended - started),
        steady=(added - before) / (ended - marked),
        cpu_ms=1000 * (cpu - marked_cpu) / (added - before),
        stored_bytes=stored / added,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=3000)
    options = parser.parse_args()
    table = options.data / "brain-tumours" / "cases.csv"
    with table.open() as rows:
        paths = [table.parent / row["path"] for row in csv.DictReader(rows)][: options.images]
    load_encoder(DEFAULT)  # Neither run should pay for a download.
    local = add(paths, None)
    cores = usable_cores()
    with loopback_cluster([cores - cores // 2, cores // 2]) as cluster:
        os.environ.update(cluster.environment)
        on_ray = add(paths, cluster.address)
    print(f"{len(paths)} images, {cores} cores, {local.stored_bytes / 1000:.1f} kB stored an image")
    print(f"{'':14}{'overall':>10}{'steady':>10}{'driver CPU':>14}")
    for name, run in (("local", local), ("Ray", on_ray)):
        print(f"{name:14}{run.overall:8.1f}/s{run.steady:8.1f}/s{run.cpu_ms:11.1f} ms")
    shares = on_ray.overall / local.overall, on_ray.steady / local.steady
    print(f"{'Ray / local':14}{shares[0]:10.0%}{shares[1]:10.0%}")


if __name__ == "__main__":
    main()
