"""Regions, locating, feedback and suggestions on the brain tumours' five folds."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.public_data import archive_of, parser, rows_of
from likecase import Archive, Hit, Query
from likecase.geometry import bounding_box

Scores = Iterator[tuple[str, float]]


def overlap(first: tuple[int, ...], second: tuple[int, ...]) -> float:
    """Intersection over union of two boxes."""
    boxes = np.array([first, second])
    shared = np.maximum(boxes[:, 2:].min(axis=0) - boxes[:, :2].max(axis=0), 0).prod()
    return shared / ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() - shared)


class Fold:
    """Stored descriptors depend on their own image alone, so a filter makes the same archive."""

    def __init__(self, archive: Archive, folder: Path, rows: list[dict[str, str]], where: dict):
        self.archive, self.folder, self.where = archive, folder, where
        self.masks = {folder / row["path"]: folder / row["mask"] for row in rows}

    def search(self, row: dict[str, str], *, outline=True, like=(), unlike=(), **options):
        path = self.folder / row["path"]
        query = Query(path, mask=self.masks[path] if outline else None, like=like, unlike=unlike)
        hits = self.archive.search(query, where=self.where, **options)
        return hits, np.array([hit.fields["label"] == row["label"] for hit in hits])

    def region(self, row: dict[str, str]) -> Scores:
        yield "P@10 with outlines, no labels", self.search(row)[1].mean()

    def locate(self, row: dict[str, str]) -> Scores:
        hits, right = self.search(row, method="locate")
        yield "locate: P@10", right.mean()
        for hit in hits:
            mask = cv2.imread(str(self.masks[hit.path]), 0) > 127
            x0, y0, x1, y1 = hit.box
            away = np.hypot(*(np.argwhere(mask) + 0.5 - ((y0 + y1) / 2, (x0 + x1) / 2)).T).min()
            yield "locate: box centre within 8 px of the tumour", away <= 8
            yield "locate: IoU with the tumour's box", overlap(hit.box, bounding_box(mask))

    def feedback(self, row: dict[str, str]) -> Scores:
        for name, outline in (("images", False), ("regions", True)):
            hits, right = self.search(row, outline=outline, k=20)
            seen: list[Hit] = hits[:10]
            like = [hit.id for hit, good in zip(seen, right, strict=False) if good]
            unlike = [hit.id for hit in seen if hit.id not in like]
            again, now = self.search(row, outline=outline, like=like, unlike=unlike, k=20)
            unseen = [hit.id not in like + unlike for hit in again]
            yield f"feedback, {name}: P@10 among unseen hits, before", right[10:].mean()
            yield f"feedback, {name}: P@10 among unseen hits, after", now[unseen][:10].mean()

    def suggest(self, row: dict[str, str]) -> Scores:
        path = self.folder / row["path"]
        made = self.archive.suggest(Query(path, mask=self.masks[path]), "label", where=self.where)
        yield "suggestion: abstains", made.value is None
        if made.value is not None:
            yield "suggestion: right", made.value == row["label"]
            yield "suggestion: mean confidence", made.confidence


def main() -> None:
    options = parser(__doc__)
    measures = ["region", "locate", "feedback", "suggest"]
    options.add_argument("--measures", nargs="+", choices=measures, default=measures)
    options.add_argument("--every", type=int, default=1, help="ask with every nth image")
    given = options.parse_args()
    folder = given.data.resolve() / "brain-tumours"
    rows = rows_of(folder)
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    # Outlines would teach `locate`, so it searches an archive that has none.
    with (
        archive_of(folder, given.work, "bare", set()) as bare,
        archive_of(folder, given.work, "all") as archive,
    ):
        for name in sorted(folds := {row["fold"] for row in rows}):
            asking = [row for row in rows if row["fold"] == name]
            where = {"fold": list(folds - {name})}
            for measure in given.measures:
                fold = Fold(bare if measure == "locate" else archive, folder, rows, where)
                for row in asking[:: given.every]:
                    for title, score in getattr(fold, measure)(row):
                        scores[title][name].append(score)
    for title, by_fold in scores.items():
        print(f"| {title} | {100 * np.mean([np.mean(each) for each in by_fold.values()]):.2f} |")


if __name__ == "__main__":
    main()
