"""Time `duplicates` and the whole audit on archives of growing size, to see if they are linear.

Encoding so many images would take far longer than the audit. So each image is a blend of three
real ones, as is its vector, and one in fifty is a cropped copy of the one before. No patient is
known, which is the dearest case. Two blends that share two of their three must be compared, as
neighbouring slices must. So the real ones grow in number such that each blend has about twenty
such relatives at every size.
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from tempfile import TemporaryDirectory
from typing import TypeVar

import cv2
import numpy as np

import likecase
from benchmarks.alterations import cropped
from likecase import Archive
from likecase.arrays import Floats, unit
from likecase.features.extract import REVISION, THUMBNAIL_SIDE, extract
from likecase.features.image.encoder import DEFAULT, load_encoder
from likecase.records import Encoding, Header, Image
from likecase.store.descriptors import EncoderRecord
from likecase.store.filing import FramePlace, NewImage

T = TypeVar("T")
EVERY = 50
RELATIVES = 20


def ingredients(data: Path, count: int) -> tuple[Floats, Floats, list[bytes]]:
    """Return real pictures, all of one size, their vectors and their patch codes."""
    files = sorted((data / "brain-tumours/images").iterdir())[::10][:count]
    shown = [extract(likecase.read(file)[0])[1] for file in files]
    vectors, codes, *_ = zip(*load_encoder(DEFAULT).encode(shown), strict=True)
    size = THUMBNAIL_SIDE, THUMBNAIL_SIDE
    pictures = [cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in shown]
    return np.array(pictures, np.float32), np.array(vectors, np.float32), list(codes)


def fill(
    archive: Archive, size: int, pictures: Floats, vectors: Floats, codes: list[bytes]
) -> None:
    catalog, random = archive.catalog, np.random.default_rng(0)
    with catalog.write():
        catalog.descriptors.claim(EncoderRecord(DEFAULT, vectors.shape[1]))
        for number in range(size):
            if number % EVERY != EVERY - 1:
                chosen = random.choice(len(pictures), 3, replace=False)
                picture = pictures[chosen].mean(axis=0).astype(np.uint8)
            else:
                picture = cropped(picture, random)
            header = Header({"label": int(chosen.min()) * 3 // len(pictures)}, series=str(number))
            kept = extract(Image(picture, header=header))[0]
            encoding = Encoding(unit(vectors[chosen].sum(axis=0)).astype("<f2"), codes[chosen[0]])
            [source] = catalog.sources.register([f"/scans/{number}.png"])
            [image] = catalog.filing.insert([NewImage.of(FramePlace(source, "", 0, 0, 1), kept)])
            catalog.descriptors.put_images({image: encoding}, revision=REVISION)
    catalog.maintain()


def timed(work: Callable[[], T]) -> tuple[T, float, float]:
    """The CPU time includes that of worker processes."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    return work(), time.perf_counter() - wall, sum(os.times()[:4]) - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--work", type=Path, help="keeps the archives for the next run")
    parser.add_argument("--relatives", type=float, default=RELATIVES)
    given = parser.parse_args()
    for size in given.sizes:
        with (
            TemporaryDirectory() as scratch,
            Archive(Path(given.work or scratch, str(size))) as archive,
        ):
            if not len(archive):
                count = round((18 * size / given.relatives) ** 0.5)
                fill(archive, size, *ingredients(given.data, count))
            copies, wall, cpu = timed(archive.duplicates)
            _, more_wall, more_cpu = timed(archive.audit)  # The copies are remembered.
            _, map_wall, _ = timed(archive.map)
        groups = [{hit.id for hit in group} for group in copies]
        found = sum(any(n % EVERY == 0 and n - 1 in group for n in group) for group in groups)
        print(
            f"{size:,} images: copies {1000 * cpu / size:.2f} ms of CPU an image, the whole audit "
            f"{1000 * (cpu + more_cpu) / size:.2f} ms and {wall + more_wall:.0f} s; "
            f"{found} of {size // EVERY} copies found; the map {map_wall:.0f} s; "
            f"peak {getrusage(RUSAGE_SELF).ru_maxrss // 1024} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
