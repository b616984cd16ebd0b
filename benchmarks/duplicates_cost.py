"""Time `duplicates` on archives of growing size, to see whether its cost is linear.

Encoding so many images would take far longer than the audit. So each image is a blend of three
real ones, as is its vector, and one in fifty is a cropped copy of the one before.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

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
from likecase.store.filing import NewImage, Place

EVERY = 50
INGREDIENTS = 300


def ingredients(data: Path) -> tuple[Floats, Floats]:
    """Return real pictures, all of one size, and their vectors."""
    files = sorted((data / "brain-tumours/images").iterdir())[::10][:INGREDIENTS]
    shown = [extract(likecase.read(file)[0])[1] for file in files]
    vectors = [encoding.vector for encoding in load_encoder(DEFAULT).encode(shown)]
    size = THUMBNAIL_SIDE, THUMBNAIL_SIDE
    pictures = [cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in shown]
    return np.array(pictures, np.float32), np.array(vectors, np.float32)


def fill(archive: Archive, size: int, pictures: Floats, vectors: Floats) -> None:
    catalog, random = archive.catalog, np.random.default_rng(0)
    with catalog.write():
        catalog.descriptors.claim(EncoderRecord(DEFAULT, vectors.shape[1]))
        for number in range(size):
            if number % EVERY != EVERY - 1:
                chosen = random.choice(len(pictures), 3, replace=False)
                picture = pictures[chosen].mean(axis=0).astype(np.uint8)
            else:
                picture = cropped(picture, random)
            kept = extract(Image(picture, header=Header(series=str(number))))[0]
            vector = unit(vectors[chosen].sum(axis=0)).astype("<f2")
            [source] = catalog.sources.register([f"/scans/{number}.png"])
            [image] = catalog.filing.insert([NewImage.of(Place(source, "", 0, 0, 1), kept)])
            catalog.descriptors.put_images({image: Encoding(vector)}, revision=REVISION)
    catalog.maintain()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    given = parser.parse_args()
    real, first = ingredients(given.data), None
    for size in given.sizes:
        with TemporaryDirectory() as scratch, Archive(scratch) as archive:
            fill(archive, size, *real)
            wall, cpu = time.perf_counter(), time.process_time()
            groups = [{hit.id for hit in group} for group in archive.duplicates()]
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        found = sum(any(n % EVERY == 0 and n - 1 in group for n in group) for group in groups)
        first = first or cpu / size
        print(
            f"{size:,} images: {wall:.0f} s, {1000 * cpu / size:.2f} ms of CPU an image"
            f" ({cpu / size / first:.2f} times the first); {found} of {size // EVERY} copies found",
            flush=True,
        )


if __name__ == "__main__":
    main()
