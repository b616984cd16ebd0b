"""Recognise CT by its values, where no header says what they are."""

from functools import partial

import numpy as np

from likecase.arrays import Pixels

SIGN_BIT = 32768.0
OFFSETS = (SIGN_BIT, 1024.0, 2048.0)
"""What converters add to HU to fit them into a 16-bit picture or an unsigned volume."""


def looks_like_hounsfield(values: Pixels) -> bool:
    """Tell CT from other grey images by its peaks for air and fat, which no magnitude has.

    Phase and difference images are negative too, but mirror-symmetric about zero.
    """
    if values.dtype.kind not in "if":
        return False
    # Values are sampled at a stride that shares no factor with the usual grid sizes.
    sample = values.ravel(order="K")[:: 1 if values.size < 500_000 else 101]
    share = partial(_share, sample)
    air = share(-1100, -700) > max(0.005, 4 * share(700, 1100))
    fat = share(-150, -60) > 0.05 and share(15, 80) > 2 * share(-45, -15) + 0.05
    return air or fat


def hounsfield_offset(values: Pixels) -> float | None:
    """Return what was added to a CT's HU to store them, which is mostly 0; None if it is no CT."""
    if looks_like_hounsfield(values):
        return 0.0
    if values.dtype.kind not in "iuf" or values.itemsize < 2:
        return None
    sample = values.ravel(order="K")[:: values.size // 20_000 | 1].astype(np.float64)
    if not np.nanmax(sample, initial=0) > min(OFFSETS):
        return None
    if sample.min() > SIGN_BIT - 4096 and looks_like_hounsfield(sample - SIGN_BIT):
        return SIGN_BIT  # No other picture leaves the lower half of its range unused.
    return next((offset for offset in OFFSETS if _has_tissue_peaks(sample - offset)), None)


def _has_tissue_peaks(sample: Pixels) -> bool:
    """Look for the narrow peaks of air and soft tissue, with next to nothing between them.

    This is stricter than `looks_like_hounsfield`, since the background of any MR passes for air.
    """
    air, soft = _share(sample, -1100, -700), _share(sample, -130, 110)
    between, above = _share(sample, -550, -190), _share(sample, 250, 610)
    if soft < 0.04 or air < 0.005 or between > 0.3 * soft or above > 0.4 * soft:
        return False
    lighter, fat, water, muscle = (_share(sample, low, low + 50) for low in (-200, -130, -45, 20))
    # Fat has nothing below it. A head has hardly any, but has the peak of the brain.
    return (fat > 3 * lighter and fat > 0.7 * water) or muscle > 1.5 * water


def _share(sample: Pixels, low: int, high: int) -> float:
    return np.count_nonzero((sample >= low) & (sample <= high)) / sample.size
