"""Nodules, fundus lesions and fractures between patients, and when a suggestion abstains."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import cv2
import numpy as np

import likecase
from benchmarks.public_data import archive_of, parser, rows_of
from likecase import Archive, Hit, Query
from likecase.geometry import bounding_box
from likecase.render.sheet import contact_sheet

Row = dict[str, str]
RATED = "likely benign", "suspicious"
TOLERANCES = {"fundus": 30}
ORGANS = 40


@cache
def pixels_of(mask: Path) -> np.ndarray:
    """Return the (x, y) of a mask's pixels."""
    return np.argwhere(cv2.imread(str(mask), 0) > 127)[:, ::-1].astype(np.float32) + 0.5


def is_placed(hit: Hit, asked: Row, rows: list[Row], folder: Path) -> bool:
    """Tell whether a hit's box is centred on a true lesion. `rows` are those of the hit's image."""
    centre = np.reshape(hit.box, (2, 2)).mean(axis=0)
    tolerance = TOLERANCES.get(folder.name, 3)
    for row in rows:
        if "boxes" in row:
            boxes = np.array(row["boxes"].replace(";", " ").split(), float).reshape(-1, 2, 2)
            away = np.linalg.norm(centre.clip(boxes[:, 0], boxes[:, 1]) - centre, axis=1)
        elif "all_mask" in row and row["label"] != asked["label"]:
            continue
        else:
            mask = folder / row.get("all_mask", row["mask"])
            away = np.linalg.norm(pixels_of(mask) - centre, axis=1)
        if (away <= tolerance).any():
            return True
    return False


def placed(archive: Archive, folder: Path, sheets: Path, every: int, **options: object) -> str:
    by_path = defaultdict(list)
    for row in rows_of(folder):
        by_path[folder / row["path"]].append(row)
    asking = [row for row in rows_of(folder) if row["mask"]][::every]
    scores, shown = [], []
    for row in asking:
        query = Query(folder / row["path"], mask=folder / row["mask"])
        hits = archive.search(query, other_patients=True, **options)
        scores += [(is_placed(hit, row, by_path[hit.path], folder), hit.weak) for hit in hits]
        shown += [archive.preview(query), *hits[:5]] if len(shown) < 120 else []
    sheets.with_suffix(".html").write_text(contact_sheet(shown, title=sheets.name), "utf-8")
    right, weak = np.mean(scores, axis=0)
    return f"{right:.1%}; {weak:.0%} of hits are marked weak"


def outlined(archive: Archive) -> str:
    where, right = {"label": list(RATED)}, []
    for region in archive.regions(where=where):
        label = archive.get(region.image).fields["label"]
        hits = archive.search(region, where=where, other_patients=True)
        right += [hit.fields["label"] == label for hit in hits]
    return f"{np.mean(right):.1%}"


def strangers(data: Path) -> Iterator[tuple[str, Query]]:
    """Yield boxes on organs and lesions, with the part of the body that each is from."""
    random, heart = np.random.default_rng(0), rows_of(data / "hearts")
    volumes = [("body", f"{name}.nii.gz", f"{name}_organs.nii.gz") for name in ("ct", "mr")]
    volumes += [("hearts", row["path"], row["mask"]) for row in heart[::4]]
    for name, scan, organs in volumes:
        slices, maps = (likecase.read(data / name / file) for file in (scan, organs))
        marked = [(z, value) for z, m in enumerate(maps) for value in np.unique(m.pixels)[1:]]
        for z, value in random.permutation(marked)[: ORGANS if name == "body" else 2]:
            box = bounding_box(maps[int(z)].pixels == value)
            yield name, Query(slices[int(z)], box=box, patient="a stranger")
    for name in ("brain-tumours", "lung-nodules", "fractures", "fundus"):
        rows = [row for row in rows_of(data / name) if row["mask"]]
        for row in rows[:: len(rows) // 12]:
            yield name, Query(data / name / row["path"], mask=data / name / row["mask"])


def suggestions(archive: Archive, own: str, queries: list[tuple[str, Query]], every: int) -> str:
    others = [archive.suggest(query, "label").value is None for n, query in queries if n != own]
    made = []
    for region in archive.regions()[::every]:
        if label := archive.get(region.image).fields.get("label"):
            answer = archive.suggest(region, "label")
            made.append((answer.value is None, answer.value == label, answer.confidence))
    abstains, right, confidence = np.transpose(made)
    right, confidence = right[abstains == 0], confidence[abstains == 0]
    error = np.abs(np.bincount((10 * confidence).astype(int), right - confidence)).sum() / len(
        right
    )
    return (
        f"abstains for {np.mean(others):.1%} of {len(others)} strangers and {abstains.mean():.1%} "
        f"of its own; right {right.mean():.1%}, confidence {confidence.mean():.1%}, "
        f"calibration error {error:.1%}"
    )


def main() -> None:
    options = parser(__doc__)
    measures = ["outlined", "placed", "taught", "suggest"]
    options.add_argument("--measures", nargs="+", choices=measures, default=measures)
    options.add_argument("--every", type=int, default=1, help="ask with every nth lesion")
    given = options.parse_args()
    data, work, every = given.data.resolve(), given.work, given.every
    nodules = data / "lung-nodules"
    with ExitStack() as stack:

        def opened(name: str, kind: str, patients: set[str] | None = None) -> Archive:
            return stack.enter_context(archive_of(data / name, work, kind, patients))

        if "outlined" in given.measures:
            print(f"| Nodules, outlined, P@10 | {outlined(opened('lung-nodules', 'all'))} |")
        for name in ("lung-nodules", "fundus", "fractures") * ("placed" in given.measures):
            score = placed(opened(name, "bare", set()), data / name, work / name, every)
            print(f"| {name}, placed | {score} |", flush=True)
        if "taught" in given.measures:
            patients = sorted({row["patient"] for row in rows_of(nodules)})
            rest = {"patient": [each for each in patients if each not in patients[::10]]}
            archive = opened("lung-nodules", "tenth", set(patients[::10]))
            score = placed(archive, nodules, work / "taught", every, where=rest)
            print(f"| Nodules, placed, where a tenth of the scans have outlines | {score} |")
        if "suggest" in given.measures:
            archive = opened("lung-nodules", "all")
            queries = [(name, archive.describe(query)) for name, query in strangers(data)]
            for name in ("brain-tumours", "lung-nodules"):
                score = suggestions(opened(name, "all"), name, queries, every)
                print(f"| Suggestion among {name} | {score} |", flush=True)


if __name__ == "__main__":
    main()
