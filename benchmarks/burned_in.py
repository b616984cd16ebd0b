"""Measure the search for burned-in text: on public images as they are, and with a name drawn in.

python -m benchmarks.burned_in DATA
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import likecase
from likecase.arrays import Pixels
from likecase.features.burned_in import find_text
from likecase.records import Box

SETS = {
    "brain-tumours": "**/*.jpg",
    "lung-nodules": "images/*",
    "chest-xrays": "**/*.jpg",
    "fractures": "images/*",
    "fundus": "images/*",
    "hearts": "images/*",
    "gliomas": "images/*",
    "body": "[cm][tr].nii.gz",
}
LINES = "DOE^JANE", "Smith, John 1961-04-23", "MRN 4471902", "Okafor A. 23/04/61", "00123456"


def sample(data: Path, name: str, count: int, random: np.random.Generator) -> Iterator[Pixels]:
    files = [file for file in sorted((data / name).glob(SETS[name])) if "mask" not in str(file)]
    for file in random.permutation(np.array(files))[:count]:
        images = likecase.read(file)
        for frame in random.permutation(len(images))[: -(-count // len(files))]:
            if np.ptp(images[frame].pixels):
                yield images[frame].pixels


def with_text(pixels: Pixels, random: np.random.Generator) -> tuple[Pixels, Box]:
    """Draw a line near the top or the bottom, in one of three fonts, 2 to 5% of the width tall."""
    rows, columns = pixels.shape[:2]
    text, height = str(random.choice(LINES)), max(int(columns * random.uniform(0.02, 0.05)), 7)
    x, y = int(random.integers(2, columns // 5)), int(random.integers(2, rows // 8))
    y = y if random.random() < 0.5 else max(rows - y - 2 * height, 0)
    page = Image.new("L", (columns, rows))
    if (font := random.integers(3)) == 0:
        ImageDraw.Draw(page).text((x, y), text, 255, ImageFont.load_default(height * 1.4))
    ink = np.array(page)
    if font:
        kind = cv2.FONT_HERSHEY_SIMPLEX if font == 1 else cv2.FONT_HERSHEY_DUPLEX
        cv2.putText(ink, text, (x, y + height), kind, height / 22, (255,), 1 + height // 16)
    left, top, width, tall = cv2.boundingRect(ink)
    cover = np.atleast_3d(ink / 255) if pixels.ndim == 3 else ink / 255
    low, high = float(pixels.min()), float(pixels.max())
    behind = (pixels[top : top + tall, left : left + width].mean() - low) / max(high - low, 1)
    level = low if behind > 0.6 else low + (high - low) * random.uniform(0.8, 1)
    drawn = pixels * (1 - cover) + level * cover
    return drawn.astype(pixels.dtype), (left, top, left + width, top + tall)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=100, help="of each set")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    print(f"{'':16}{'images':>8}{'held as is, %':>15}{'name found, %':>15}")
    for name in SETS:
        random, results = np.random.default_rng(given.seed), []
        for pixels in sample(given.data, name, given.images, random):
            drawn, (x0, y0, x1, y1) = with_text(pixels, random)
            boxes = find_text(drawn).boxes
            found = any(a < x1 and c > x0 and b < y1 and d > y0 for a, b, c, d in boxes)
            results.append((bool(find_text(pixels).boxes), found))
        held, recall = 100 * np.mean(results, axis=0)
        print(f"{name:16}{len(results):8}{held:15.0f}{recall:15.0f}")


if __name__ == "__main__":
    main()
