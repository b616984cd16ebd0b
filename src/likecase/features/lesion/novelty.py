"""Tell when a hit is too far to be a match, and when a query is unlike all that is known.

The fixed distances are the default encoder's.
"""

import numpy as np

from likecase.arrays import Booleans, Floats

SAME_ANATOMY = 0.2
"""The distance between whole images up to which they count as pictures of the same thing."""
IMAGE_WEIGHT = 2
WEAK_IMAGE, WEAK_LESION, WEAK_NOVELTY = 0.25, 0.55, 0.95
"""The distances from which a hit is no match."""
FEWEST = 20


def with_anatomy(distances: Floats, image_distances: Floats) -> Floats:
    """Raise the distances of lesions whose images are of another kind than the query's."""
    excess = np.maximum(image_distances - SAME_ANATOMY, 0)
    return np.asarray(distances * (1 + IMAGE_WEIGHT * excess))


def novelty(distances: Floats, image_distances: Floats) -> Floats:
    """Join the distances between lesions with those between their whole images.

    A bright round thing looks alike in any organ, so the lesions alone cannot tell body parts.
    """
    return np.asarray(distances + IMAGE_WEIGHT * image_distances)


def is_weak(distances: Floats, image_distances: Floats) -> Booleans:
    """Tell which lesions are too unlike the query's to be read as matches."""
    return (distances > WEAK_LESION) | (novelty(distances, image_distances) > WEAK_NOVELTY)


def reach(nearest: Floats, *, margin: float, most: float) -> float:
    """Return the distance beyond which a query is unlike a collection, and at most `most`.

    `nearest` holds, for some of its members, the distance to another patient's.
    """
    return min(margin * float(np.percentile(nearest, 99)), most) if len(nearest) >= FEWEST else most
