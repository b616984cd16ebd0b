"""Cut stored images into the batches whose originals one worker reads."""

from collections.abc import Iterator

from likecase.arrays import batches
from likecase.store.catalog import Catalog
from likecase.store.images import Ids, StoredImage


def file_batches(catalog: Catalog, ids: Ids, size: int) -> Iterator[list[StoredImage]]:
    """Yield up to `size` images of one file at a time, by frame. Displaced ones are left out."""
    for own in catalog.images.by_source(ids).values():
        images = [image for image in catalog.images.existing(own) if image.displaced is None]
        images.sort(key=lambda image: image.frame)
        yield from batches(images, size)
