"""Indexing and one search, each from a cold process, beside two peers and an older likecase."""

import shutil
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.processes import LIKECASE, add_peer_option, peer, run
from benchmarks.public_data import parser
from likecase.evaluation.simulation import simulate_patient, write_series

SLICES = 25


def public_files(name: str, data: Path, folder: Path, count: int) -> Path:
    """Fill a folder, and return one more file to search with."""
    folder.mkdir()
    *files, query = sorted((data / name / "images").iterdir())[: count + 1]
    for file in files:
        shutil.copy(file, folder)
    return query


def dicom_files(data: Path, folder: Path, count: int) -> Path:
    """Simulated CT and MR, at a scanner's usual 512 x 512."""
    for number in range(count // SLICES):
        write_series(simulate_patient(number, slices=SLICES, size=512), folder / str(number))
    return write_series(simulate_patient(0, seed=1, slices=1, size=512), folder.parent / "query")[0]


KINDS = {
    "JPEG": partial(public_files, "brain-tumours"),
    "DICOM": dicom_files,
    "photographs": partial(public_files, "fundus"),  # Of 12 megapixels. There are only a few.
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--images", type=int, default=1500)
    options.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    options.add_argument("--earlier", type=Path, help="a checkout of another version of likecase")
    add_peer_option(options)
    given = options.parse_args()
    script, int8 = peer(given.peer_python), peer(given.peer_python, "peer_int8.py")
    if not (model := given.work / "dinov2-int8.onnx").exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        run(*int8, "export", model)
    versions = {"likecase": LIKECASE}
    if given.earlier:
        versions["the earlier version"] = ["env", f"PYTHONPATH={given.earlier / 'src'}", *LIKECASE]
    for kind in given.kinds:
        with TemporaryDirectory() as scratch:
            folder, archive, index = (Path(scratch, n) for n in ("scans", "likecase", "index"))
            query, costs = KINDS[kind](given.data, folder, given.images), {}
            count = sum(path.is_file() for path in folder.rglob("*"))
            for name, command in versions.items():
                # Each has its weights, and its libraries in the disk's cache.
                run(*command, "add", query, "-a", Path(scratch, f"{name}, warm"))
                add = *command, "add", folder, "-a", Path(scratch, name)
                costs[name] = run(*add, watch_memory=True)
            costs["int8 on ONNX Runtime"] = run(
                *int8, "index", folder, index, model, watch_memory=True
            )
            costs["the PyTorch script"] = run(*script, "index", folder, index, watch_memory=True)
            again = run(*LIKECASE, "add", folder, "-a", archive)
            search = median(
                run(*LIKECASE, "search", query, "-a", archive).seconds for _ in range(5)
            )
            other_search = median(run(*script, "search", query, index).seconds for _ in range(3))
            stored = sum(file.stat().st_size for file in archive.rglob("*"))
        print(f"{kind}, {count:,} images")
        for name, (seconds, megabytes) in costs.items():
            ratio = seconds / costs["likecase"].seconds
            print(f"  {name}: {count / seconds:.1f} images/s ({ratio:.2f}x), {megabytes:.0f} MB")
        print(f"  again: {again.seconds / costs['likecase'].seconds:.1%} of the first run")
        print(
            f"  one search: {other_search / search:.1f}x, {search:.2f} against {other_search:.2f} s"
        )
        print(f"  stored: {stored / count / 1000:.1f} KB an image", flush=True)


if __name__ == "__main__":
    main()
