"""Tell when a hit is only the best of a bad lot, and when a query is unlike all that is known."""

import numpy as np

from likecase.arrays import Booleans, Floats

IMAGE_WEIGHT = 2
WEAK = 0.9
"""The novelty from which a hit is no match."""
PERCENTILE, MARGIN = 99, 1.1


def novelty(distances: Floats, image_distances: Floats) -> Floats:
    """Join the distances between lesions with those between their whole images.

    A bright round thing looks alike in any organ, so the lesions alone cannot tell body parts.
    """
    return np.asarray(distances + IMAGE_WEIGHT * image_distances)


def is_weak(distances: Floats, image_distances: Floats) -> Booleans:
    """Tell which hits are too unlike the query to be read as matches, with the default encoder."""
    return np.asarray(novelty(distances, image_distances) > WEAK)


def novelty_limit(own: Floats) -> float:
    """Return the novelty beyond which a query is unlike a collection.

    `own` holds, for some of its lesions, the least novelty against another patient's.
    """
    return MARGIN * float(np.percentile(own, PERCENTILE))
