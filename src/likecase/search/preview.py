"""Show a query as a hit is shown."""

from likecase.encoding import EncoderChoice
from likecase.features.extract import extract
from likecase.geometry import bounding_box
from likecase.records import Example, Hit, Image, Query, Region
from likecase.search.engine import as_query, one_slice
from likecase.search.query import resolve
from likecase.store import images
from likecase.store.catalog import Catalog


def preview(catalog: Catalog, encoder: EncoderChoice, given: Query | Example) -> Hit:
    """A volume is shown by its middle slice. What is not stored has the id 0."""
    with catalog.db.read():
        probes = resolve(catalog, encoder, as_query(given))
        masked = any(probe.mask is not None for probe in probes)
        probe = one_slice(probes) if masked else probes[len(probes) // 2]
        box = region = None
        if probe.mask is not None:
            x0, y0, x1, y1 = box = bounding_box(probe.mask)
            crop = probe.mask[y0:y1, x0:x1]
            region = Region(0, 0, "drawn", None, box, 0, crop, probe.placement.shape)
        image = probe.subject
        if isinstance(image, images.StoredImage):
            thumbnail = images.thumbnails(catalog.db, [image.id]).get(image.id)
            return image.as_hit(thumbnail=thumbnail, box=box, region=region)
    if not isinstance(image, Image):
        return Hit(0, "a vector", 0, {})
    kept, _ = extract(image)
    return Hit(
        0,
        image.path or "pixels",
        image.frame,
        image.fields,
        box=box,
        region=region,
        shape=kept.shape,
        affine=image.affine,
        spacing=image.header.spacing,
        thumbnail=kept.thumbnail,
    )
