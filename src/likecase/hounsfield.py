"""Recognise CT by its values, where no header says what they are."""

import numpy as np

from likecase.arrays import Pixels


def looks_like_hounsfield(values: Pixels) -> bool:
    """Tell CT from other grey images by its peaks for air and fat, which no magnitude has.

    Phase and difference images are negative too, but mirror-symmetric about zero.
    """
    if values.dtype.kind not in "if":
        return False
    # Values are sampled at a stride that shares no factor with the usual grid sizes.
    sample = values.ravel(order="K")[:: 1 if values.size < 500_000 else 101]

    def share(low: int, high: int) -> float:
        return np.count_nonzero((sample >= low) & (sample <= high)) / sample.size

    air = share(-1100, -700) > max(0.005, 4 * share(700, 1100))
    fat = share(-150, -60) > 0.05 and share(15, 80) > 2 * share(-45, -15) + 0.05
    return air or fat
