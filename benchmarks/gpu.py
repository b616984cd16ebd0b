"""Index with a GPU, beside the CPU and beside decoding alone, and compare their vectors.

The rate is that of the later four fifths of a run, since starting PyTorch takes some seconds.
"""

import argparse
import os
import shutil
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from likecase import Archive
from likecase.evaluation import evaluate
from likecase.evaluation.simulation import simulate_patient, write_series
from likecase.workers.jobs import Job
from likecase.workers.pool import WorkerPool, usable_cores
from likecase.workers.reading import read_job

SLICES = 50


def write_patient(folder: Path, number: int) -> None:
    write_series(simulate_patient(number, slices=SLICES, size=512), folder / str(number))


def read_all(files: list[Path]) -> None:
    for file in files:
        for _ in read_job(Job(file, "", 0)):
            pass


def decoding_alone(files: list[Path]) -> float:
    """Return the images a second that every core reads and prepares, with nothing else to do."""
    pool, cores = WorkerPool(), usable_cores()
    with ThreadPoolExecutor(cores) as threads:
        for share in (files[: 4 * cores], files):  # The first round starts the processes.
            start = time.perf_counter()
            parts = [share[n::cores] for n in range(cores)]
            list(threads.map(partial(pool.call, read_all, about="files"), parts))
    pool.close()
    return len(files) / (time.perf_counter() - start)


def indexed(archive: Archive, source: Path, device: str) -> str:
    os.environ["LIKECASE_DEVICE"] = device
    times: dict[int, float] = {}
    start = time.perf_counter()
    count = archive.add(
        source,
        as_series=False,
        on_progress=lambda p: times.setdefault(p.images, time.perf_counter()),
    ).added
    whole, rate = time.perf_counter() - start, 0.8 * count / (times[count] - times[count // 5])
    return f"{device} {rate:.0f} a second, and {whole:.1f} s in all"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a case table with patient and label")
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--devices", nargs="+", default=["cuda", "cpu"])
    given = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch, vectors = Path(name), []
        for device in given.devices:
            with Archive(scratch / device) as archive:
                indexed(archive, given.table, device)
                table = archive.to_pandas().sort_values("path")
                vectors.append(archive.catalog.image_vectors.fetch(table["id"].to_numpy()))
                print(device, "precision at 10:", evaluate(archive, "label").scores()["precision"])
        alike = np.vecdot(vectors[0], vectors[-1])
        print(f"cosine between the devices: median {np.median(alike):.4f}, least {alike.min():.4f}")
        (scratch / "JPEG").mkdir()
        for number, path in enumerate(np.resize(table["path"].to_numpy(), given.images)):
            shutil.copy(path, scratch / "JPEG" / f"{number}.jpg")
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(write_patient, scratch / "DICOM"), range(given.images // SLICES)))
        for kind in ("JPEG", "DICOM"):
            files = sorted(path for path in (scratch / kind).rglob("*") if path.is_file())
            print(f"{kind}, {len(files):,}: decoding alone {decoding_alone(files):.0f} a second")
            for device in given.devices:
                with Archive(scratch / f"{kind}-{device}") as archive:
                    print(f"  {indexed(archive, scratch / kind, device)}", flush=True)


if __name__ == "__main__":
    from benchmarks.gpu import main as by_its_name  # Workers must be able to import `read_all`.

    by_its_name()
