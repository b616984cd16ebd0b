"""Time `search_many` beside a loop of `search`, with stored images as the queries."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.clustered import collection
from likecase import Archive

ROUNDS = 3


def compare(archive: Archive, name: str) -> None:
    for count in (100, 1000, 10_000):
        ids = archive.ids()[:: max(len(archive) // count, 1)][:count]
        for options in ({}, {"other_patients": True}):
            loop = many = float("inf")
            for _ in range(ROUNDS):
                start = time.perf_counter()
                looped = [archive.search(image, **options) for image in ids]
                middle = time.perf_counter()
                answers = archive.search_many(ids, **options)
                loop, many = min(loop, middle - start), min(many, time.perf_counter() - middle)
            same = sum(
                [hit.id for hit in one] == [hit.id for hit in other]
                for one, other in zip(looped, answers, strict=True)
            )
            print(
                f"{name}, {len(ids):,} queries {options or ''}: {loop / many:.1f}x, "
                f"{1000 * many / len(ids):.2f} ms a query; {same / len(ids):.1%} are the same",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--vectors", type=int, nargs="*", default=[100_000])
    parser.add_argument("--work", type=Path, help="keeps the archives for the next run")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        with Archive(Path(given.work or scratch, "tumours")) as archive:
            archive.add(given.data / "brain-tumours/cases.csv")
            compare(archive, "brain tumours")
        for size in given.vectors:
            with Archive(Path(given.work or scratch, str(size))) as archive:
                if not len(archive):
                    made = collection(size)
                    archive.add_vectors(made.vectors, made.columns())
                compare(archive, f"{size:,} vectors")


if __name__ == "__main__":
    main()
