"""Plant altered copies among real images, and count how many each method finds.

A copy is found if it is grouped with its source, and a group is pure if all of it comes from one
source. The peers are imagededup's PHash and a plain cosine threshold, each also at the threshold
that suits that very set best. likecase's settings were chosen on the `tuning` half.
"""

import argparse
import csv
import json
import subprocess
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

import likecase
from benchmarks.alterations import ALTERATIONS
from benchmarks.public_data import rows_of
from likecase.arrays import Bytes, Floats, Integers
from likecase.features.display import show
from likecase.features.extract import digest_of
from likecase.geometry import Turn
from likecase.records import Image

WINDOWS = {
    "soft tissue": (-160, 240),
    "lung": (-1350, 150),
    "bone": (-500, 1300),
    "liver": (-15, 135),
}
PHASH_DEFAULT = 10
PHASH = """
import json, sys, unittest.mock
for name in ("methods.cnn", "utils.models"):  # They need PyTorch, and the hashes do not.
    sys.modules["imagededup." + name] = unittest.mock.Mock()
from imagededup.methods import PHash
print(json.dumps([PHash().encode_image(path) for path in json.load(sys.stdin)]))
"""


def sources(data: Path, half: int, size: int) -> Iterator[tuple[str, list[Image], bool]]:
    """Yield a name, images, and whether they are added as a series or as loose pictures."""

    def of_patients(folder: str, column: str) -> list[Image]:
        rows = [r for r in rows_of(data / folder) if zlib.crc32(r[column].encode()) % 2 == half]
        return [likecase.read(data / folder / row["path"])[0] for row in rows[:size]]

    def of_volume(path: Path) -> list[Image]:
        slices = likecase.read(path)
        middle = len(slices) // 2
        return slices[middle:][:size] if half else slices[:middle][-size:]

    yield "MR, thick slices", of_patients("brain-tumours", "patient_group"), False
    yield "X-ray", of_patients("chest-xrays", "patient"), False
    yield "CT of the lungs", of_patients("lung-nodules", "patient"), False
    yield "X-ray of limbs", of_patients("fractures", "patient")[: size // 2], False
    thin = of_volume(data / "brain-series.zip")
    files = sorted((data / "body/ct_dicom").iterdir())[10 * half :][:10]
    ct = of_volume(data / "body/ct.nii.gz") + [likecase.read(file)[0] for file in files]
    for name, slices in (("MR, 0.7 mm", thin), ("CT", ct)):
        yield f"{name}, as a series", slices, True
        yield f"{name}, as loose PNGs", slices, False


def exported(image: Image, window: str = "soft tissue") -> Bytes:
    """The picture that a viewer saves."""
    if not image.header.hounsfield:
        is_plain = image.affine is None and image.pixels.ndim == 2 and image.pixels.size < 10**6
        picture = image.pixels if is_plain else show(image, longest=1000)
        return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    upright = Turn.upright(image.affine).apply(image.pixels)
    return np.interp(upright, WINDOWS[window], (0, 255)).round().astype(np.uint8)


def plant(originals: list[Image], folder: Path, *, as_series: bool) -> tuple[list[Path], Integers]:
    """Write a case table. Return a picture of each row, and the original that it comes from."""
    random = np.random.default_rng(0)
    pictures = [exported(image) for image in originals]
    firsts: dict[bytes, int] = {}  # The public sets hold a few exact copies of their own.
    source = [firsts.setdefault(digest_of(image), n) for n, image in enumerate(originals)]
    names = [f"{n}.png" for n in range(len(originals))]
    for turn, n in enumerate(random.permutation(len(originals))[: 3 * len(originals) // 4]):
        alter = ALTERATIONS[turn % len(ALTERATIONS)]
        # Every other copy of a CT slice is in a window of its own, too.
        window = random.choice(list(WINDOWS)) if turn % 2 else "soft tissue"
        pictures.append(alter(exported(originals[n], window), random))
        source.append(source[n])
        names.append(f"{n}-{alter.__name__}.png")
    folder.mkdir(parents=True, exist_ok=True)
    rows: list[list[object]] = [[name, "", row] for row, name in enumerate(names)]
    for row, (name, picture) in enumerate(zip(names, pictures, strict=True)):
        if not (folder / name).exists():
            cv2.imwrite(str(folder / name), picture)
        if as_series and row < len(originals):
            rows[row][:2] = originals[row].path, originals[row].frame
    with (folder / "cases.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["path", "frame", "row"], *rows])
    return [folder / name for name in names], np.array(source)


def score(groups: Integers, source: Integers, originals: int) -> tuple[float, float]:
    """Return the share of copies found and of groups pure, from a group number for each row."""
    found = (groups == groups[source])[originals:].mean()
    several = np.flatnonzero(np.bincount(groups) > 1)
    pure = [len(set(source[groups == group])) == 1 for group in several]
    return float(found), float(np.mean(pure)) if pure else 0.0


def thresholded(
    distances: Floats, limits: Sequence[float], source: Integers, originals: int
) -> tuple[float, float]:
    groupings = (connected_components(distances <= limit)[1] for limit in limits)
    return max((score(groups, source, originals) for groups in groupings), key=min)


def hamming(pictures: list[Path], python: Path) -> Floats:
    listing = json.dumps(pictures, default=str)
    done = subprocess.run(
        [python, "-c", PHASH], input=listing, stdout=subprocess.PIPE, text=True, check=True
    )
    hashes = np.array([int(text, 16) for text in json.loads(done.stdout)], np.uint64)
    return np.bitwise_count(hashes[:, None] ^ hashes).astype(float)


def compare(
    originals: list[Image],
    folder: Path,
    peer: Path,
    by_kind: dict[str, list[bool]],
    *,
    as_series: bool,
) -> list[str]:
    pictures, source = plant(originals, folder, as_series=as_series)
    with likecase.Archive(folder / "archive") as archive:
        if failed := archive.add(folder / "cases.csv").failed:
            raise SystemExit(f"{failed[0].path}: {failed[0].reason}")
        ours = np.arange(len(source))
        for group in archive.duplicates():
            ours[[hit.fields["row"] for hit in group]] = group[0].fields["row"]
        ids = sorted(archive.ids(), key=lambda image: archive.get(image).fields["row"])
        with archive.catalog.read():
            vectors = archive.catalog.image_vectors.fetch(ids)
    for name, same in zip(
        pictures[len(originals) :], (ours == ours[source])[len(originals) :], strict=True
    ):
        by_kind[name.stem.split("-")[1]].append(same)
    bits, truth = hamming(pictures, peer), (source, len(originals))
    scores = [
        score(ours, *truth),
        thresholded(bits, [PHASH_DEFAULT], *truth),
        thresholded(bits, range(0, 17, 2), *truth),
        thresholded(1 - vectors @ vectors.T, np.geomspace(0.002, 0.3, 40), *truth),
    ]
    counts = f"{len(originals)} + {len(source) - len(originals)}"
    return [counts, *(f"{found:.1%} / {pure:.1%}" for found, pure in scores)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--size", type=int, default=400, help="the most originals in each set")
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--peer", default=sys.executable, help="a Python that has imagededup")
    parser.add_argument("--work", type=Path, help="keeps the archives for the next run")
    given = parser.parse_args()
    print("Copies found / groups pure\n")
    print("| Set | Originals + copies | likecase | PHash | PHash, best | Cosine, best |")
    print("|---" * 6 + "|")
    by_kind: dict[str, list[bool]] = defaultdict(list)
    with TemporaryDirectory() as scratch:
        work = (given.work or Path(scratch)) / f"{given.half}-{given.size}"
        sets = sources(given.data.resolve(), int(given.half == "held-out"), given.size)
        for name, originals, as_series in sets:
            cells = compare(originals, work / name, given.peer, by_kind, as_series=as_series)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\nFound, by alteration:", *(f"{n} {np.mean(own):.1%}" for n, own in by_kind.items()))
    print(f"Found in all: {np.mean([each for own in by_kind.values() for each in own]):.1%}")


if __name__ == "__main__":
    main()
