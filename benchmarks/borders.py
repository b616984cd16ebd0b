"""What blanking even borders does to whole-image retrieval, on public and on padded pictures."""

from collections.abc import Callable, Iterator
from unittest.mock import patch

import cv2
import numpy as np

import likecase
from benchmarks.public_data import parser, rows_of
from likecase.features.display import show
from likecase.features.image.encoder import DEFAULT, load_encoder

TASKS = [
    ("brain-tumours", "label", "patient_group", 10),
    ("chest-xrays", "patient", "path", 1),
    ("chest-xrays", "view", "patient", 10),
    ("fractures", "part", "patient", 10),
    ("fractures", "label", "patient", 10),
    ("hearts", "label", "patient", 10),
    ("mednist", "label", "path", 10),
]
"""The set, what makes a hit relevant, what it must not share with the query, and how many count."""


def compressed(pixels: np.ndarray) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], 0)


BORDERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "white bars": lambda p: np.pad(p, ((0, 0), (56, 56)), constant_values=255),
    "grey bars above and below": lambda p: np.pad(p, ((70, 30), (0, 0)), constant_values=128),
    "a white frame, saved as JPEG": lambda p: compressed(np.pad(p, 37, constant_values=255)),
    "black bars in a white frame": lambda p: np.pad(np.pad(p, 30), 12, constant_values=255),
}


def vectors(images: list[likecase.Image]) -> np.ndarray:
    """Return unit vectors with borders kept, and blanked. Shape: (2, images, dimensions)."""
    encoder, found = load_encoder(DEFAULT), []
    for image in images:
        with patch("likecase.features.display.even_borders", return_value=None):
            kept = show(image)
        pictures = [kept] if np.array_equal(kept, blanked := show(image)) else [kept, blanked]
        made = [each.vector.astype(np.float32) for each in encoder.encode(pictures)]
        found.append([made[0], made[-1]])
    return np.swapaxes(found / np.linalg.norm(found, axis=-1, keepdims=True), 0, 1)


def precisions(both: np.ndarray, labels: np.ndarray, groups: np.ndarray, k: int) -> Iterator[float]:
    for own in both:
        likeness = np.where(groups[:, None] == groups, -np.inf, own @ own.T)
        yield (labels[np.argsort(-likeness)[:, :k]] == labels[:, None]).mean()


def main() -> None:
    data, sets = parser(__doc__).parse_args().data, {}
    for name, label, group, k in TASKS:
        if name not in sets:
            rows, made = [], []
            for row in rows_of(data / name):
                made.append(vectors(images := likecase.read(data / name / row["path"])))
                rows += [row] * len(images)
            sets[name] = rows, np.concatenate(made, axis=1)
        rows, both = sets[name]
        labels, groups = (np.array([row[column] for row in rows]) for column in (label, group))
        kept, blanked = precisions(both, labels, groups, k)
        changed = (both[0] != both[1]).any(axis=1).mean()
        print(
            f"{name}, {label}, P@{k}: {kept:.1%} kept, {blanked:.1%} blanked; {changed:.0%} differ"
        )

    first = {row["patient"]: row["path"] for row in rows_of(data / "chest-xrays")}
    scans = [cv2.imread(str(data / "chest-xrays" / path), 0) for path in first.values()]
    plain = vectors(list(map(likecase.Image, scans)))
    for name, border in BORDERS.items():
        padded = vectors([likecase.Image(border(pixels)) for pixels in scans])
        others = np.where(np.eye(len(scans)), -1, padded @ padded.swapaxes(1, 2)).max(axis=2)
        kept, blanked = (np.vecdot(padded, plain) > others).mean(axis=1)
        print(
            f"{name}, the original beats padded strangers: {kept:.0%} kept, {blanked:.0%} blanked"
        )


if __name__ == "__main__":
    main()
