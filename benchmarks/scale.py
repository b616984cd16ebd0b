"""Search clustered 384-d vectors through Archive.search, beside flat FAISS and LanceDB.

Every query asks for ten hits with their fields. Times are medians by the wall clock, and recall
is against flat FAISS under the same filter. A work folder keeps what was built for the next run.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import faiss
import numpy as np
import psutil

from benchmarks.clustered import DIMENSIONS, Collection, collection
from likecase import Archive
from likecase.arrays import Booleans, Floats
from likecase.evaluation.simulation import write_collection
from likecase.features.image.encoder import DEFAULT
from likecase.locations import CATALOG_NAME

K = 10
QUERIES = 200
REPEATS = 9
FIRST_SEARCH = """
import sys, time, numpy, likecase.archive
start = time.perf_counter()
likecase.archive.Archive(sys.argv[1]).search(numpy.load(sys.argv[2])[int(sys.argv[3])])
print(time.perf_counter() - start)
"""


def timed(calls: Iterable[Callable[[], Any]]) -> tuple[list[float], list[Any]]:
    """Return milliseconds and results."""
    times, results = [], []
    for call in calls:
        start = time.perf_counter()
        results.append(call())
        times.append(1000 * (time.perf_counter() - start))
    return times, results


def recall(found: Iterable[Iterable[int]], truth: list[set[int]]) -> float:
    return mean(
        len(true.intersection(ids)) / len(true) for ids, true in zip(found, truth, strict=True)
    )


def exact(data: Collection, vectors: Floats, allowed: Iterable[Booleans | None]) -> list[set[int]]:
    found = []
    blocks = np.array_split(vectors, 10)
    scores = (row for block in blocks for row in block @ data.vectors.T)
    for row, passing in zip(scores, allowed, strict=True):
        ids = np.arange(len(row)) if passing is None else np.flatnonzero(passing)
        found.append(set((1 + ids[row[ids].argpartition(-min(K, len(ids)))[-K:]]).tolist()))
    return found


def warmed(folder: Path) -> Path:
    """Put files in the system's cache, since the flat index has the benefit of memory too."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            while file.read(2**22):
                pass
    return folder


def built(folder: Path, data: Collection) -> Path:
    with Archive(folder) as archive:
        if len(archive) != len(data.vectors):
            [took], _ = timed([partial(archive.add_vectors, data.vectors, data.columns())])
            print(f"add_vectors of {len(archive):,}, with the index: {took / 1000:.1f} s")
        archive.catalog.maintain()
    return folder


def searches(folder: Path, data: Collection, queries: Floats, flat: float) -> tuple[float, float]:
    """Print a row for each kind of filter, and return the unfiltered time and recall."""
    fields, turns = data.fields, range(len(queries))
    stored = np.random.default_rng(1).integers(len(data.vectors), size=len(queries))

    def report(name: str, asked: list[Any], options: list[Any], truth: list[set[int]]) -> Any:
        with Archive(warmed(folder)) as archive:
            timed(
                partial(archive.search, each) for each in data.vectors[:: len(data.vectors) // 20]
            )
            calls = (partial(archive.search, q, **o) for q, o in zip(asked, options, strict=True))
            times, hits = timed(calls)
        found = recall(([hit.id for hit in each] for each in hits), truth)
        print(
            f"{name:34}{median(times):7.2f}{mean(times):7.2f}{times[0]:7.2f}"
            f"{flat / median(times):8.0f}x{found:8.3f}"
        )
        return median(times), found

    def filtered(name: str, field: str, ranges: list[tuple[int, int]]) -> None:
        passing = ((fields[field] >= low) & (fields[field] <= high) for low, high in ranges)
        options = [{"where": {field: low if low == high else (low, high)}} for low, high in ranges]
        report(name, list(queries), options, exact(data, queries, passing))

    print(f"\n{'ms':34}{'median':>7}{'mean':>7}{'first':>7}{'vs flat':>9}{'recall':>8}")
    truth = exact(data, queries, [None] * len(queries))
    unfiltered = report("unfiltered", list(queries), [{}] * len(queries), truth)
    filtered("10%, the same filter", "site", [(3, 3) for _ in turns])
    filtered("10%, ten values in turn", "site", [(n % 10, n % 10) for n in turns])
    filtered("10%, a new range each time", "room", [(n * 4, n * 4 + 99) for n in turns])
    filtered("10%, whole clusters", "organ", [(3, 3) for _ in turns])
    filtered("1%, the same filter", "room", [(0, 9) for _ in turns])
    filtered("0.1%, the same filter", "room", [(3, 3) for _ in turns])
    filtered("0.1%, a new value each time", "room", [(n, n) for n in turns])
    others = (fields["patient"] != fields["patient"][row] for row in stored)
    truth = exact(data, data.vectors[stored], others)
    report(
        "one patient left out", list(stored + 1), [{"other_patients": True}] * len(stored), truth
    )
    return unfiltered  # type: ignore[no-any-return]


def flat_faiss(data: Collection, queries: Floats) -> float:
    index = faiss.IndexFlatIP(DIMENSIONS)
    index.add(data.vectors)
    took = median(timed(partial(index.search, query[np.newaxis], K) for query in queries[:30])[0])
    print(f"flat FAISS, with no fields and no filter: {took:.1f} ms")
    return took


def lance(folder: Path, data: Collection, queries: Floats, ours: float, wanted: float) -> None:
    """Try LanceDB's settings from the quickest up, and keep the best that is as complete."""
    import lancedb
    import pyarrow as pa
    from lancedb.index import IvfRq

    database, size = lancedb.connect(folder), len(data.vectors)
    if not (folder / "indexed").exists():
        vectors = pa.FixedSizeListArray.from_arrays(data.vectors.ravel(), DIMENSIONS)
        rows = pa.table({"id": np.arange(size) + 1, "vector": vectors} | data.columns())
        table = database.create_table("images", rows, mode="overwrite")
        settings = IvfRq(distance_type="cosine", num_partitions=round(size**0.5))
        table.create_index("vector", config=settings)
        (folder / "indexed").touch()
    table, truth = database.open_table("images"), exact(data, queries, [None] * len(queries))
    wanted_columns = ["id", "path", *data.fields, "_distance"]

    def search(query: Floats, probes: int, refine: int) -> list[int]:
        asked = table.search(query).distance_type("cosine").nprobes(probes).refine_factor(refine)
        return [hit["id"] for hit in asked.select(wanted_columns).limit(K).to_list()]

    warmed(folder)
    timed(partial(search, query, 32, 2) for query in queries)
    tried = []
    for probes in (2, 4, 8, 16, 32):
        for refine in (2, 5, 10, 20):
            times, found = timed(partial(search, query, probes, refine) for query in queries)
            tried.append((min(recall(found, truth), wanted), -median(times), probes, refine))
            if tried[-1][0] == wanted:
                break
        if sum(each[0] == wanted for each in tried) == 2:
            break
    reached, took, probes, refine = max(tried)
    print(
        f"LanceDB (IVF_RQ, {probes} probes, refine {refine}) at recall {reached:.3f} or more: "
        f"{-took:.2f} ms, {-took / ours:.1f}x ours"
    )


def first_search(folders: list[Path], queries: Path) -> None:
    whole: list[list[float]] = [[], []]
    inside: list[list[float]] = [[], []]
    for turn in range(REPEATS):
        for side, folder in enumerate(folders):
            command = [sys.executable, "-c", FIRST_SEARCH, str(folder), str(queries), str(turn)]
            [took], [printed] = timed([partial(subprocess.check_output, command)])
            whole[side].append(took)
            inside[side].append(1000 * float(printed))
    compare("a new process that opens and searches", *whole, "of a thousand")
    compare("the same, less Python's start", *inside, "of a thousand")


def adding(folder: Path, size: int) -> None:
    with TemporaryDirectory(dir=folder.parent) as place:
        scratch = Path(place)
        copy = shutil.copytree(folder, scratch / "copy")
        with Archive(copy) as archive:
            more = collection(100 * REPEATS, like=size, seed=2)
            parts = [slice(start, start + 100) for start in range(0, len(more.vectors), 100)]
            given = [(more.vectors[part], more.columns(part, "/more")) for part in parts]
            beside_empty("adding 100 vectors", archive, Archive.add_vectors, given)
            [took], _ = timed([partial(archive.remove, list(range(1, size, size // 100)))])
            print(f"removing 100, from the index too: {took / 1000:.1f} s")
        as_if_encoded(copy)
        tables = [
            [write_collection(scratch / f"scans{seed}", patients=20, slices=5, seed=seed, size=256)]
            for seed in range(3)
        ]
        with Archive(copy) as archive:
            beside_empty("adding 100 images", archive, Archive.add, tables)


def beside_empty(name: str, archive: Archive, add: Callable[..., Any], given: list[Any]) -> None:
    os.sync()  # Or a commit would wait for the whole copy to be written.
    large, small = [], []
    for arguments in given:
        with TemporaryDirectory(dir=archive.path.parent) as place, Archive(place) as empty:
            small += timed([partial(add, empty, *arguments)])[0]
        large += timed([partial(add, archive, *arguments)])[0]
    compare(name, large, small, "that is empty")


def as_if_encoded(folder: Path) -> None:
    """Pass the vectors off as the default encoder's, so that real images can join them."""
    with closing(sqlite3.connect(folder / CATALOG_NAME)) as catalog, catalog:
        catalog.create_function("halved", 1, lambda v: np.frombuffer(v, "<f4").astype("<f2").data)
        catalog.execute("UPDATE descriptors_1_image SET data = halved(data)")
        catalog.execute("UPDATE encoders SET name = ?, vector_type = '<f2'", [DEFAULT])


def serving(folder: Path, size: int) -> None:
    command = [sys.executable, "-m", "likecase", "serve", "-a", folder, "--no-browser", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address, token = server.stdout.readline().decode().strip().split("?token=")  # type: ignore[union-attr]
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            direct = build_opener(ProxyHandler({}))
            for turn in range(5 * QUERIES):
                where = [[], [f"site={turn % 10}"], [f"room={turn}"], [f"organ={turn % 10}"]]
                body = {"image": 1 + turn * 7919 % size, "where": where[turn % 4]}
                request = Request(f"{address}api/search", json.dumps(body).encode(), headers)
                direct.open(request).read()
            resident = psutil.Process(server.pid).memory_info().rss
        finally:
            server.terminate()
    print(f"the server's resident memory after {5 * QUERIES:,} searches: {resident / 1e6:.0f} MB")


def compare(name: str, large: list[float], small: list[float], other: str) -> None:
    here, there = median(large), median(small)
    print(f"{name}: {here:.1f} ms, {here / there:.2f}x the {there:.1f} ms of an archive {other}")


def main() -> None:
    parts = ["search", "lancedb", "open", "add", "serve"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--work", type=Path, default=Path("build/scale"))
    parser.add_argument("--skip", nargs="+", choices=parts, default=[])
    given = parser.parse_args()
    size, work, chosen = given.size, given.work, set(parts) - set(given.skip)
    data, queries = collection(size), collection(QUERIES, like=size, seed=1).vectors
    folder = built(work / f"{size}.likecase", data)
    if "search" in chosen:
        unfiltered = searches(folder, data, queries, flat_faiss(data, queries))
        print()
        if "lancedb" in chosen:
            lance(work / f"{size}.lancedb", data, queries, *unfiltered)
    if "open" in chosen:
        np.save(work / "queries.npy", queries)
        thousand = built(work / "1000.likecase", collection(1000))
        first_search([warmed(folder), warmed(thousand)], work / "queries.npy")
    if "add" in chosen:
        adding(folder, size)
    if "serve" in chosen:
        serving(folder, size)


if __name__ == "__main__":
    main()
