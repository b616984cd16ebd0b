"""Find lines of text in an image's pixels.

Burned-in letters are drawn in one level, at or near an end of the image's range, and stand out
sharply from what is behind them. Anatomy seldom lines up several such marks of one height.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from likecase.arrays import Booleans, Floats, Integers, Pixels
from likecase.records import Box

LONGEST_SIDE = 1280
LEVELS = 0.2, 0.35, 0.5, 0.7, 0.9
"""Shares of the image's range at which it is cut into marks."""
SMALLEST, TALLEST = 5, 0.15
"""A letter's height: in pixels, and as a share of the longer side."""
FEWEST_LETTERS, LONG_LINE = 4, 6
TOUCHING = 10
"""Up to this height in pixels, the letters of a word may all run together."""
CONTRAST = 0.17
"""How far a letter stands out from the pixels just beside it, as a share of the range."""
ROUGH = 0.07
"""The mean step between neighbouring pixels, above which a background is noise."""
MOST_MARKS = 1500


class BurnedInText(NamedTuple):
    boxes: list[Box]
    has_long_line: bool = False
    """Whether a line has LONG_LINE letters, which anatomy does not mimic by chance."""


def find_text(pixels: Pixels) -> BurnedInText:
    """Find lines of at least FEWEST_LETTERS letters: across or down, light or dark."""
    grey = np.nan_to_num(
        pixels.mean(axis=2, dtype=np.float32) if pixels.ndim == 3 else pixels, posinf=0, neginf=0
    )
    scale = min(LONGEST_SIDE / max(grey.shape), 1)
    size = max(round(grey.shape[1] * scale), 1), max(round(grey.shape[0] * scale), 1)
    levels = cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    low, high = np.percentile(levels, (0.02, 99.98))
    if not low < high:
        return BurnedInText([])
    levels = np.clip((levels - low) / (high - low), 0, 1).astype(np.float32)
    text, has_long_line = np.zeros(levels.shape, np.uint8), False
    for plane in (levels, 1 - levels):
        steps = plane - cv2.erode(plane, np.ones((5, 5), np.uint8))
        # Over anatomy, no one level parts thin strokes from what is behind them.
        strokes = cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, np.ones((5, 5), np.uint8))
        for cut in (*(plane > level for level in LEVELS), strokes > CONTRAST):
            marks, labels = _marks(cut, plane, steps)
            across = marks, labels, plane
            down = marks[:, [1, 0, 3, 2, 4, 5]], labels.T, plane.T
            for view, found in ((across, text), (down, text.T)):
                lines = list(_lines(*view, FEWEST_LETTERS))
                for x0, y0, x1, y1 in lines:  # Take a letter more each way.
                    found[y0:y1, max(x0 - (y1 - y0), 0) : x1 + (y1 - y0)] = 1
                has_long_line = has_long_line or bool(lines and any(_lines(*view, LONG_LINE)))
    pieces = cv2.connectedComponentsWithStats(cv2.dilate(text, np.ones((7, 7), np.uint8)))[2][1:]
    rows, columns = grey.shape
    boxes = [
        (int(x / scale), int(y / scale), *_within((x + w) / scale, (y + h) / scale, columns, rows))
        for x, y, w, h, _ in pieces.tolist()
    ]
    return BurnedInText(boxes, has_long_line)


def _within(x: float, y: float, columns: int, rows: int) -> tuple[int, int]:
    return min(math.ceil(x), columns), min(math.ceil(y), rows)


def _marks(cut: Booleans, plane: Floats, steps: Floats) -> tuple[Floats, Integers]:
    """Return the sharp, even marks as rows of (x, y, width, height, level, label), and a map."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cut.astype(np.uint8))
    edge = cut & (cv2.erode(cut.astype(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    level, step = (
        np.bincount(labels[at], values[at], count)
        / np.maximum(np.bincount(labels[at], None, count), 1)
        for values, at in ((plane, cut), (steps, edge))
    )
    sides = stats[:, 2:4]
    kept = (sides.max(axis=1) >= SMALLEST) & (sides.min(axis=1) <= TALLEST * max(cut.shape))
    kept &= (step >= CONTRAST) & (step >= 0.3 * level)
    chosen = np.flatnonzero(kept)
    chosen = chosen[np.argsort(-step[chosen])[:MOST_MARKS]]
    return np.c_[stats[chosen, :4], level[chosen], chosen], np.asarray(labels, np.int32)


def _lines(marks: Floats, labels: Integers, plane: Floats, fewest: int) -> Iterator[Box]:
    """Yield the box of each run of marks that share a base line, a height and a level."""
    marks = marks[(marks[:, 3] >= SMALLEST) & (marks[:, 3] <= TALLEST * max(labels.shape))]
    marks = marks[np.argsort(marks[:, 0])]
    x, y, width, height, level, _ = marks.T
    free = np.ones(len(marks), bool)
    for first in range(len(marks)):
        if not free[first]:
            continue
        tall, base = height[first], y[first] + height[first]
        alike = free & (np.abs(y + height - base) <= tall // 10 + (tall > 7))
        alike &= (
            (height >= 0.65 * tall) & (height <= 1.5 * tall) & (abs(level - level[first]) < 0.13)
        )
        run, end = [first], x[first] + width[first]
        for later in np.flatnonzero(alike[first + 1 :]) + first + 1:
            if x[later] > end + 1.5 * tall:
                break
            if x[later] >= end - 1:
                run.append(int(later))
                end = x[later] + width[later]
        if _is_text(marks[run], labels, fewest) and _stands_clear(marks[run], labels, plane):
            free[run] = False
            yield int(x[first]), int(y[run].min()), int(end), int((y + height)[run].max())


def _stands_clear(marks: Floats, labels: Integers, plane: Floats) -> bool:
    """Tell a line from a chance row in noise or a texture: little lies just above or below it."""
    (x0, y0), (x1, y1) = marks[:, :2].min(axis=0), (marks[:, :2] + marks[:, 2:4]).max(axis=0)
    top, bottom, across = int(y0), int(y1), slice(int(x0), int(x1))
    return marks[:, 2].sum() > (x1 - x0) / 2 and any(
        (labels[rows, across] > 0).mean() < 0.12
        and abs(np.diff(plane[rows, across])).mean() < ROUGH
        for rows in (slice(max(top - 2, 0), top), slice(bottom, bottom + 2))
        if labels[rows].size
    )


def _is_text(marks: Floats, labels: Integers, fewest: int) -> bool:
    """Tell letters from dots, dashes and a ruler's ticks: they take more than one stroke."""
    widths = np.maximum(np.floor(marks[:, 2] / (0.75 * marks[:, 3])), 1)  # Letters may touch.
    if widths.sum() < fewest:
        return False
    if len(marks) < FEWEST_LETTERS - 1 and marks[:, 3].max() > TOUCHING:
        return False
    letters, intricate, ink, area = 0.0, 0.0, 0, 0
    for (x, y, width, height, _, label), count in zip(marks.astype(int), widths, strict=True):
        mark = np.pad(labels[y : y + height, x : x + width] == label, 1)
        across = (mark[:, 1:] > mark[:, :-1]).sum() / height
        down = (mark[1:] > mark[:-1]).sum() / width
        # A wide mark counts as several letters only if it has the strokes for them.
        if across < count - 2:
            return False
        count = min(count, max(across // 1.3, 1))
        letters += count
        intricate += count * (max(across / count, down) >= 1.3)
        ink, area = ink + mark.sum(), area + width * height
    return letters >= fewest and intricate >= 0.6 * letters and 0.2 < ink / area < 0.8
