"""Indexing and one search, each from a cold process, beside the PyTorch script."""

import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.figures import parser
from benchmarks.processes import LIKECASE, add_peer_option, peer, run
from likecase.evaluation.simulation import simulate_patient, write_series

SLICES = 25


def jpeg_files(data: Path, folder: Path, count: int) -> Path:
    """Fill a folder, and return one more file to search with."""
    folder.mkdir()
    *files, query = sorted((data / "brain-tumours/images").iterdir())[: count + 1]
    for file in files:
        shutil.copy(file, folder)
    return query


def dicom_files(data: Path, folder: Path, count: int) -> Path:
    """Simulated CT and MR, at a scanner's usual 512 x 512."""
    for number in range(count // SLICES):
        write_series(simulate_patient(number, slices=SLICES, size=512), folder / str(number))
    return write_series(simulate_patient(0, seed=1, slices=1, size=512), folder.parent / "query")[0]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--images", type=int, default=1500)
    add_peer_option(options)
    given = options.parse_args()
    theirs = peer(given.peer_python)
    for name, make in (("JPEG", jpeg_files), ("DICOM", dicom_files)):
        with TemporaryDirectory() as scratch:
            folder, archive, index = (Path(scratch, part) for part in ("scans", "archive", "index"))
            query = make(given.data, folder, given.images)
            # Both have their weights, and their libraries in the disk's cache.
            run(*LIKECASE, "add", query, "--archive", Path(scratch, "warm"))
            add = *LIKECASE, "add", folder, "--archive", archive
            first, again = run(*add, watch_memory=True), run(*add)
            other = run(*theirs, "index", folder, index, watch_memory=True)
            search = median(
                run(*LIKECASE, "search", query, "-a", archive).seconds for _ in range(5)
            )
            other_search = median(run(*theirs, "search", query, index).seconds for _ in range(3))
            stored = sum(file.stat().st_size for file in archive.rglob("*"))
        rates = [f"{given.images / cost.seconds:.1f}" for cost in (first, other)]
        print(f"{name}, {given.images:,} images")
        print(
            f"  indexing: {other.seconds / first.seconds:.1f}x, {' against '.join(rates)} images/s"
        )
        print(f"  again: {again.seconds / first.seconds:.1%} of the first run")
        print(
            f"  one search: {other_search / search:.1f}x, {search:.2f} against {other_search:.2f} s"
        )
        print(f"  memory: {first.megabytes:.0f} against {other.megabytes:.0f} MB")
        print(f"  stored: {stored / given.images / 1000:.1f} KB an image", flush=True)


if __name__ == "__main__":
    main()
