"""Tell a mask from a scan by its pixel values, where no header says which it is."""

from collections.abc import Iterable

import numpy as np

from likecase.arrays import Booleans, Pixels, bands, channel_maximum
from likecase.io.mapping import release

MOST_LABELS = 32
SOFT_LABELS = 8
INK = 0.15
"""The share of a drawing's top level above which a pixel is ink."""


def looks_like_labels(values: Pixels, *, most: int) -> bool:
    """Tell a label map from a scan: a few whole numbers, in flat areas on a background of 0.

    `values` has any number of axes, and `most` is the largest believable number of labels.
    """
    order = np.argsort(np.abs(values.strides))[::-1]
    values = values.transpose(order)  # Memory order: the last axis is the fast one.
    values = np.atleast_2d(values.squeeze())
    labels: set[float] = set()
    count = same = 0
    for band in bands(values):
        part = values[band]
        if len(np.unique(part.flat[:: max(part.size // 4000, 1) | 1])) > most:
            return False
        labelled = part != 0
        found = np.unique(part[labelled])
        if len(found) > most or (found < 0).any() or (found != np.round(found)).any():
            return False
        labels.update(found.tolist())
        count += int(np.count_nonzero(labelled))
        same += int(np.count_nonzero((part[..., 1:] == part[..., :-1]) & labelled[..., 1:]))
        release()
    if count == values.size or not 0 < len(labels) <= most:
        return False
    # A chart or a test card is flat too, but black is then one shade among many.
    return len(labels) == 1 or (0.6 * count < same and count < 0.9 * values.size)


def are_drawings(pages: Iterable[Pixels], *, if_empty: bool = False) -> bool:
    """Tell whether the grey or RGB pages that show anything are all masks, crisp or soft."""
    verdict = if_empty
    for page in pages:
        sample = page[::7, ::7]
        if not (sample.any() or page.any()):
            continue
        shades = len(np.unique(colours_as_labels(sample) if page.ndim == 3 else sample))
        verdict = shades <= 3 * MOST_LABELS and looks_like_labels(
            colours_as_labels(page) if page.ndim == 3 else page, most=MOST_LABELS
        )
        if not (verdict := verdict or is_soft_drawing(page)):
            break
    return verdict


def is_soft_drawing(page: Pixels) -> bool:
    """Tell a mask that was resized or saved as JPEG: flat ink on black, with soft edges."""
    sample = page[:: len(page) // 64 + 1, :: page.shape[1] // 64 + 1]
    if len(np.unique(sample)) > sample.size // 4 or sample.min() != 0:
        return False
    # A photograph's sample already shows a wide area that is not flat.
    inner, flat = _inner_ink(channel_maximum(sample))
    if inner > 0.1 * sample.shape[0] * sample.shape[1] and flat < 0.3 * inner:
        return False
    levels = channel_maximum(page)
    paper = levels[levels <= INK * (top := float(levels.max()))]
    if paper.size < 0.1 * levels.size or np.count_nonzero(paper > 0.02 * top) > 0.05 * paper.size:
        return False
    inner, flat = _inner_ink(levels)
    return flat > 0.6 * inner


def _inner_ink(levels: Pixels) -> tuple[int, int]:
    """Count the ink away from edges, and how much of that has one of a few levels."""
    inner = levels > INK * (top := float(levels.max()))
    for _ in range(2):
        inner[1:-1, 1:-1] &= inner[2:, 1:-1] & inner[:-2, 1:-1] & inner[1:-1, 2:] & inner[1:-1, :-2]
    count = int(np.count_nonzero(inner))
    if np.count_nonzero(levels[inner] > 0.9 * top) > 0.9 * count and top in (1, 255, 65535):
        return count, count
    _, flat = np.unique(levels[inner & in_flat_area(levels)], return_counts=True)
    return count, int(np.sort(flat)[-SOFT_LABELS:].sum())


def in_flat_area(values: Pixels) -> Booleans:
    """Mark the pixels of (..., rows, columns) that start a 2 x 2 square of one value."""
    flat = np.zeros(values.shape, bool)
    across = values[..., 1:] == values[..., :-1]
    down = values[..., 1:, :-1] == values[..., :-1, :-1]
    flat[..., :-1, :-1] = across[..., 1:, :] & across[..., :-1, :] & down
    return flat


def colours_as_labels(colours: Pixels) -> Pixels:
    """Give each colour of (..., 3) one number: 0 for black, and its level for a grey."""
    labels = np.empty(colours.shape[:-1], np.int64)
    for band in bands(colours):
        red, green, blue = np.moveaxis(colours[band], -1, 0).astype(np.int64)
        labels[band] = red + ((green ^ red) << 16) + ((blue ^ red) << 32)
    return labels
