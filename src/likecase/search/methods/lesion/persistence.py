"""Tell how far a stored spot goes on into the slices beside it, as a vessel does."""

import numpy as np

from likecase.features.lesion.spot_matching import persistence
from likecase.features.lesion.spots import Spots
from likecase.geometry import Turn
from likecase.store.catalog import Catalog


def persistence_in(catalog: Catalog, spots: dict[int, Spots]) -> dict[int, float]:
    """Return how far each image's first spot goes on into other slices, where it has any."""
    wanted = {}
    for image in catalog.images.with_position(list(spots)):
        if image.spacing:
            extent = np.multiply(image.placement.shape, image.spacing)
            sides = Turn.upright(image.affine).sides(*extent)[::-1]
            width = float((spots[image.id].sizes[0] * sides).mean())
            wanted[image.id] = sides, catalog.images.slices_beyond(image, width)
    others = catalog.descriptors.places.fetch([i for _, near in wanted.values() for i in near])
    return {
        image: float(
            persistence(
                spots[image],
                [(mm, Spots(others[i].spots)) for i, mm in near.items()],
                sides_mm=sides,
            )[0]
        )
        for image, (sides, near) in wanted.items()
        if near and near.keys() <= others.keys()
    }
