"""Tell when a hit is only the best of a bad lot, and when a query is unlike all that is known."""

import numpy as np

from likecase.arrays import Booleans, Floats

SAME_ANATOMY = 0.2
"""The distance between whole images up to which they count as pictures of the same thing."""
IMAGE_WEIGHT = 2
WEAK = 0.9
"""The novelty from which a hit is no match."""
MISSED = 0.45
PERCENTILE, MARGIN = 99, 1.1


def with_anatomy(distances: Floats, image_distances: Floats) -> Floats:
    """Set farther off the lesions in another kind of image. Among images of a kind, none gains."""
    return np.asarray(distances * (1 + 2 * np.maximum(image_distances - SAME_ANATOMY, 0)))


def novelty(distances: Floats, image_distances: Floats) -> Floats:
    """Join the distances between lesions with those between their whole images.

    A bright round thing looks alike in any organ, so the lesions alone cannot tell body parts.
    """
    return np.asarray(distances + IMAGE_WEIGHT * image_distances)


def is_weak(distances: Floats, image_distances: Floats, *, located: bool = False) -> Booleans:
    """Tell which hits are too unlike the query to be read as matches, with the default encoder."""
    return np.asarray(
        (novelty(distances, image_distances) > WEAK) | (located & (distances > MISSED))
    )


def novelty_limit(own: Floats) -> float:
    """Return the novelty beyond which a query is unlike a collection.

    `own` holds, for some of its lesions, the least novelty against another patient's.
    """
    return MARGIN * float(np.percentile(own, PERCENTILE))
