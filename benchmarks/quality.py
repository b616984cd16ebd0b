"""Whole-image retrieval without labels, beside the PyTorch script, on five kinds of picture."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import faiss
import numpy as np

import likecase
from benchmarks.processes import add_peer_option, peer, run
from benchmarks.public_data import indexed, parser, rows_of
from likecase.evaluation.simulation import simulate_patient, write_series


class Item(NamedTuple):
    label: object
    group: object
    """Hits from the query's own group do not count."""


class Task(NamedTuple):
    name: str
    folder: Path
    items: dict[Path, Item]
    k: int = 10


def tasks(data: Path, work: Path) -> Iterator[Task]:
    brain, chest = data / "brain-tumours", data / "chest-xrays"
    items = {brain / row["path"]: Item(row["label"], row["fold"]) for row in rows_of(brain)}
    yield Task("brain tumours: P@10", brain / "images", items)
    items = {chest / row["path"]: Item(row["patient"], row["path"]) for row in rows_of(chest)}
    yield Task("chest X-rays: first hit is the same patient", next(iter(items)).parent, items, k=1)
    for name, make in (
        ("CT organ crops: P@10", organ_crops),
        ("speckled tumour crops: P@10", speckled_crops),
        ("simulated CT and MR: P@10", simulated),
    ):
        folder = work / make.__name__
        folder.mkdir(parents=True, exist_ok=True)
        yield Task(name, folder, dict(make(data, folder)))


def around(mask: np.ndarray, random: np.random.Generator) -> tuple[slice, slice]:
    rows, columns = np.nonzero(mask)
    half = int(max(np.ptp(rows), np.ptp(columns)) * random.uniform(0.7, 1.2)) + len(mask) // 20
    y, x = (int(each.mean() + random.normal() * half / 6) for each in (rows, columns))
    return np.s_[max(y - half, 0) : y + half, max(x - half, 0) : x + half]


def organ_crops(data: Path, folder: Path) -> Iterator[tuple[Path, Item]]:
    """The 14 largest organs of one CT, in a soft-tissue window. Nearby slices do not count."""
    random = np.random.default_rng(1)
    scan = likecase.read(data / "body/ct.nii.gz")
    organs = np.array([image.pixels for image in likecase.read(data / "body/ct_organs.nii.gz")])
    for organ in 1 + np.argsort(-np.bincount(organs.astype(int).ravel())[1:])[:14]:
        for level in np.flatnonzero((organs == organ).sum(axis=(1, 2)) > 60)[::2]:
            crop = scan[level].pixels[around(organs[level] == organ, random)]
            path = folder / f"{organ}-{level}.png"
            cv2.imwrite(str(path), np.interp(crop, (-160, 240), (0, 255)).astype(np.uint8))
            yield path, Item(organ, level // 8)


def speckled_crops(data: Path, folder: Path) -> Iterator[tuple[Path, Item]]:
    """Lesions that fill the view, under speckle: a stand-in, since the data has no ultrasound."""
    random, brain = np.random.default_rng(1), data / "brain-tumours"
    for row in rows_of(brain)[2::6]:
        scan, mask = (cv2.imread(str(brain / row[name]), 0) for name in ("path", "mask"))
        crop = cv2.resize(scan[around(mask, random)], (320, 280))
        echoes = cv2.GaussianBlur(random.normal(size=(280, 320, 2)), (0, 0), 2, sigmaY=0.8)
        speckled = crop * np.linalg.norm(echoes, axis=2) ** 0.5
        path = folder / f"{Path(row['path']).stem}.png"
        cv2.imwrite(str(path), (255 * speckled / speckled.max()).astype(np.uint8))
        yield path, Item(row["label"], row["fold"])


def simulated(data: Path, folder: Path) -> Iterator[tuple[Path, Item]]:
    for number in range(360):
        scan = simulate_patient(number, seed=11, slices=1)
        yield write_series(scan, folder / str(number))[0], Item(scan.label, number)


def precision(task: Task, rankings: dict[Path, list[Path]]) -> float:
    scores = []
    for query, own in task.items.items():
        others = [task.items[hit] for hit in rankings[query] if task.items[hit].group != own.group]
        if any(item.label == own.label and item.group != own.group for item in task.items.values()):
            scores.append(sum(item.label == own.label for item in others[: task.k]) / task.k)
    return float(np.mean(scores))


def main() -> None:
    options = parser(__doc__)
    add_peer_option(options)
    given = options.parse_args()
    work, depth = given.work.resolve() / "quality", 120
    print("| Task | likecase | Peer |\n|---|---|---|")
    for number, task in enumerate(tasks(given.data.resolve(), work)):
        with indexed(work / f"{number}.likecase", task.folder) as archive:
            hits = {path: archive.search(path, k=depth, per="image") for path in task.items}
            ours = {path: [hit.path for hit in hits[path]] for path in hits}
        if not (index_file := work / f"{number}.faiss").exists():
            run(*peer(given.peer_python), "index", task.folder, index_file)
        paths = [Path(name) for name in json.loads(Path(f"{index_file}.json").read_text())]
        index = faiss.read_index(str(index_file))
        _, found = index.search(index.reconstruct_n(), depth)
        theirs = {path: [paths[i] for i in row] for path, row in zip(paths, found, strict=True)}
        print(
            f"| {task.name} | {precision(task, ours):.1%} | {precision(task, theirs):.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
