"""Search with altered volumes, beside plain best-slice averaging, and time a long stored query.

The settings were chosen on the first 20 hippocampus volumes, so the last 20 are shown apart.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import nibabel
import numpy as np

import likecase
from benchmarks.clustered import DIMENSIONS, collection
from likecase import Archive
from likecase.arrays import Floats, unit
from likecase.features.display import show
from likecase.features.image.encoder import DEFAULT, load_encoder

SLICES = 300
TUNED_ON = 20


def altered(volume: Floats, random: np.random.Generator, *, noise: float) -> Floats:
    """Crop 1 to 5 voxels from each face, rescale, and add noise as a share of the deviation."""
    kept = volume[tuple(slice(low, -high) for low, high in random.integers(1, 6, (3, 2)))]
    kept = kept * random.uniform(0.5, 2)
    return (kept + random.normal(0, noise * kept.std(), kept.shape)).astype(np.float32)


def quality(data: Path, work: Path, *, volumes: int, noise: float) -> None:
    files = sorted((data / "hippocampus/images").iterdir())
    random, encoder = np.random.default_rng(1), load_encoder(DEFAULT)
    with Archive(work / "volumes") as archive:
        archive.add(data / "body/ct.nii.gz", data / "body/ct_dicom", *files)
        [hit] = archive.search_series(data / "body/ct_part.nii.gz", k=1)
        print(f"ct_part finds {Path(hit.path).name}, {hit.details['summary']}")
        with archive.catalog.read():
            stored = [archive.catalog.image_vectors.fetch(archive.ids(file)) for file in files]
        rows = []
        for number, file in list(enumerate(files))[-volumes:]:
            source = nibabel.load(file)
            volume = altered(source.get_fdata(), random, noise=noise)
            nibabel.save(nibabel.Nifti1Image(volume, source.affine), work / "query.nii")
            [hit] = archive.search_series(work / "query.nii", k=1)
            pictures = [show(image) for image in likecase.read(work / "query.nii")]
            vectors = np.stack([encoding.vector for encoding in encoder.encode(pictures)])
            averaged = np.argmax([(vectors @ each.T).max(axis=1).mean() for each in stored])
            rows.append((number >= TUNED_ON, hit.path == file, averaged == number))
    held_out, ours, plain = np.transpose(rows)
    for name, among in (("all", np.ones(len(rows), bool)), ("held out", held_out)):
        print(
            f"source first, {name}: {ours[among].sum()} of {among.sum()};"
            f" by best-slice averaging {plain[among].sum()}"
        )


def speed(work: Path, size: int) -> None:
    """Each series is its patient's vector, plus the path through an anatomy that many share."""
    random, count = np.random.default_rng(0), size // SLICES
    walks = random.standard_normal((8, SLICES, DIMENSIONS), np.float32).cumsum(axis=1)
    anatomies = unit(walks - walks.mean(axis=1, keepdims=True))
    people = collection(count, like=size).vectors
    with Archive(work / f"vectors-{size}") as archive:
        if not len(archive):
            vectors = people[:, np.newaxis] + anatomies[random.integers(8, size=count)]
            vectors += 0.01 * random.standard_normal(vectors.shape, np.float32)
            paths = np.repeat([f"/scans/{n}.nii" for n in range(count)], SLICES).tolist()
            archive.add_vectors(vectors.reshape(-1, DIMENSIONS), {"path": paths})
        queries = random.choice(archive.ids(), 30).tolist()

        def milliseconds(search: Callable[[int], object]) -> float:
            times = []
            for query in queries:
                start = time.perf_counter()
                search(query)
                times.append(1000 * (time.perf_counter() - start))
            return median(times)

        whole = milliseconds(archive.search_series)
        print(f"a series of {SLICES} among {len(archive):,} images: {whole:.1f} ms")
        for per in ("series", "image"):
            one = milliseconds(lambda query, per=per: archive.search(query, per=per))
            print(f"  {whole / one:.0f} times one image search per {per}, {one:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--volumes", type=int, default=40, help="how many to alter; 0 for none")
    parser.add_argument("--noise", type=float, default=0.25, help="of a volume's deviation")
    parser.add_argument("--size", type=int, default=100_200, help="images to time; 0 for none")
    parser.add_argument("--work", type=Path, help="keeps the archives for the next run")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        work = given.work or Path(scratch)
        if given.volumes:
            quality(given.data.resolve(), work, volumes=given.volumes, noise=given.noise)
        if given.size:
            speed(work, given.size)


if __name__ == "__main__":
    main()
