"""From the values that a mask is saved with to whole-number labels, with 0 for background."""

import numpy as np

from likecase.arrays import Booleans, Integers, Pixels
from likecase.errors import MaskError
from likecase.io.mask_detection import in_flat_area

FAINT, STRONG = 0.15, 0.85
"""Shares of the highest value; what lies between is neither background nor foreground."""
RIPPLE = 0.05
DIMMEST_INK = 64
"""Below this, the highest value is a label's number and not a brightness."""
FEW_LABELS = 16
FLAT_SHARE = 0.15
"""The least share of a label's pixels that lie in flat areas. Noise and blurred edges have less."""


def label_map(values: Pixels, *, name: str) -> Integers:
    """Return labels for (pages, rows, columns), or for colours with a further axis of 3.

    A probability map, or a drawing with soft or noisy edges, is cut at half its height.
    A colour's label is its 0xRRGGBB. Raises MaskError, with `name`, for anything like a scan.
    """
    if values.ndim == 4:
        return _from_colours(values, name)
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        whole = np.rint(values)
        if np.abs(values - whole).max() > 0.01:  # A scale factor leaves labels slightly off.
            if values.min() > -0.5 and values.max() < 1.5:
                return _binary(values >= 0.5)
            if values.max() < DIMMEST_INK:
                raise MaskError(f"{name} has fractions, but is not a probability from 0 to 1")
        values = whole
    if values.min() < 0 or values.max() >= 2**32:
        raise MaskError(
            f"{name} has values from {values.min():g} to {values.max():g}, "
            "but labels count up from 0; is it a scan?"
        )
    labels: Integers = values.astype(np.min_scalar_type(int(values.max())), copy=False)
    top = int(labels.max())
    if top >= DIMMEST_INK and _is_one_drawing(labels, top):
        return _binary(labels > top // 2)
    many = top > FEW_LABELS and len(np.unique(labels[labels > 0])) > FEW_LABELS
    if many and (labels.all() or not is_crisp(labels)):
        raise _not_a_mask(name)
    return labels


def is_crisp(labels: Integers) -> bool:
    """Tell whether most labels fill flat areas, as the shades of noise and soft edges do not."""
    filled = labels > 0
    _, index, counts = np.unique(labels[filled], return_inverse=True, return_counts=True)
    shares = np.bincount(index, in_flat_area(labels)[filled]) / counts
    return len(shares) < 2 or bool(np.median(shares) >= FLAT_SHARE)


def commonest_at_border(labels: Integers) -> int:
    """Return the commonest label along the edges, which is likely the background."""
    border = np.concatenate([labels[..., [0, -1], :].ravel(), labels[..., [0, -1]].ravel()])
    found, counts = np.unique(border, return_counts=True)
    return int(found[counts.argmax()])


def _is_one_drawing(levels: Integers, top: int) -> bool:
    """Tell one shape in white, perhaps anti-aliased or once a JPEG, from a map of labels."""
    if levels.min() > FAINT * top:
        return bool(levels.min() == top == 255)
    between = (levels > FAINT * top) & (levels < STRONG * top)
    if count := np.count_nonzero(between):
        flat = np.count_nonzero(between & in_flat_area(levels))
        ink, paper = levels[levels >= STRONG * top], levels[levels <= FAINT * top]
        # A bright scan has both too, but in shades, where a drawing has one level of each.
        even = np.median(ink) > (1 - RIPPLE) * top and np.median(paper) < RIPPLE * top
        return bool(flat < FLAT_SHARE * count and count < 2 * ink.size and even)
    others = levels[(levels > 0) & (levels < top)]
    # White is alone, or has the ripple of a JPEG just below it.
    return top in (255, 65535) and (others.size == 0 or bool(others.max() >= STRONG * top))


def _from_colours(colours: Pixels, name: str) -> Integers:
    if (colours == colours[..., :1]).all():
        return label_map(colours[..., 0], name=name)
    colours = (colours >> 8 if colours.dtype == np.uint16 else colours).astype(np.uint8)
    codes: Integers = colours @ np.array([2**16, 2**8, 1], np.uint32)
    background = commonest_at_border(codes) if codes.all() else 0
    codes[codes == background] = 0
    if is_crisp(codes):
        return codes
    ink = colours - np.array(list(background.to_bytes(3)), np.float32)
    strength = np.abs(ink).max(axis=-1).astype(np.uint8)
    top = int(strength.max())
    inside = strength > top // 2
    hues = ink[inside] / np.linalg.norm(ink[inside], axis=1, keepdims=True)
    one_hue = np.linalg.norm(hues.mean(axis=0)) > 0.98
    if not (one_hue and _is_one_drawing(strength, top)):
        raise _not_a_mask(name)
    return _binary(inside)


def _binary(inside: Booleans) -> Integers:
    return inside.view(np.uint8)


def _not_a_mask(name: str) -> MaskError:
    return MaskError(
        f"{name} has the many shades of a scan, or of labels that were smoothed or saved as JPEG; "
        "give each structure one value, and save it as PNG or NIfTI"
    )
