"""What pixel values mean, where only the values themselves can tell."""

import numpy as np

from likecase.arrays import Booleans, Pixels


def rescale(stored: Pixels, slope: float, intercept: float) -> Pixels:
    """Return modality values, by the same arithmetic for every format."""
    if slope == 1 and intercept == 0:
        return stored
    values = stored * np.float64(slope) + intercept
    return values.astype(np.float32) if stored.itemsize <= 2 else values


def looks_like_labels(values: Pixels, *, most: int) -> bool:
    """Tell a label map from a scan: a few whole numbers, in flat areas on a background of 0.

    `values` has any number of axes, and `most` is the largest believable number of labels.
    """
    order = np.argsort(np.abs(values.strides))[::-1]
    values = values.transpose(order)  # Memory order: the last axis is the fast one.
    if len(np.unique(values.flat[:: max(values.size // 4000, 1) | 1])) > most:
        return False
    labelled = values != 0
    labels = np.unique(values[labelled])
    if labelled.all() or not 0 < len(labels) <= most:
        return False
    if labels[0] < 0 or (labels != np.round(labels)).any():
        return False
    same = (values[..., 1:] == values[..., :-1]) & labelled[..., 1:]
    count = np.count_nonzero(labelled)
    # A chart or a test card is flat too, but black is then one shade among many.
    return len(labels) == 1 or bool(
        0.6 * count < np.count_nonzero(same) and count < 0.9 * values.size
    )


def in_flat_area(values: Pixels) -> Booleans:
    """Mark the pixels of (..., rows, columns) that start a 2 x 2 square of one value."""
    flat = np.zeros(values.shape, bool)
    across = values[..., 1:] == values[..., :-1]
    down = values[..., 1:, :-1] == values[..., :-1, :-1]
    flat[..., :-1, :-1] = across[..., 1:, :] & across[..., :-1, :] & down
    return flat


def colours_as_labels(colours: Pixels) -> Pixels:
    """Give each colour of (..., 3) one number: 0 for black, and its level for a grey."""
    red, green, blue = np.moveaxis(colours, -1, 0).astype(np.int64)
    return np.asarray(red + ((green ^ red) << 16) + ((blue ^ red) << 32))
