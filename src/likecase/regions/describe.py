"""Describe regions and store them, whether imported, drawn or automatic."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from likecase.arrays import Booleans, Floats
from likecase.features.image.codes import Patches
from likecase.features.lesion.pooling import describe_region
from likecase.features.shape.outlines import describe_outline
from likecase.geometry import Turn, uncropped
from likecase.records import Placement, RegionRecord
from likecase.store.catalog import Catalog
from likecase.store.descriptors import Descriptors
from likecase.store.images import StoredImage


class DescribedRegion(NamedTuple):
    """A region with its descriptors, as far as they were made before the write that stores it."""

    record: RegionRecord
    shape: Floats
    encoder: int | None = None
    vector: bytes | None = None
    """By that encoder. None for an automatic region, or without patch codes."""


def with_shape(record: RegionRecord, image: Placement) -> DescribedRegion:
    """Describe a region by its shape. Its vector follows in `with_vectors`."""
    mask = uncropped(record.crop, record.box, image.shape)
    return DescribedRegion(record, describe_outline(mask, image.affine, image.spacing))


def with_vectors(
    descriptors: Descriptors, image: StoredImage, regions: Sequence[DescribedRegion]
) -> list[DescribedRegion]:
    """Give one image's outlines the vectors of an encoder, unless they have those."""
    if all(region.encoder == descriptors.id for region in regions):
        return list(regions)
    outlined = [region.record for region in regions if region.record.origin != "automatic"]
    masks = (uncropped(record.crop, record.box, image.placement.shape) for record in outlined)
    made = region_vectors(descriptors, image, masks) if outlined else []
    vectors = dict(zip(outlined, made, strict=False))
    return [r._replace(encoder=descriptors.id, vector=vectors.get(r.record)) for r in regions]


def region_vectors(
    descriptors: Descriptors, image: StoredImage, masks: Iterable[Booleans]
) -> list[bytes]:
    """Return the vector of each mask on an image, as it is stored; none without patch codes."""
    if (codes := descriptors.patch_codes([image.id]).get(image.id)) is None:
        return []
    patches, turn = Patches.unpack(codes), Turn.upright(image.affine)
    return [describe_region(patches, turn.apply(mask)).astype("<f2").tobytes() for mask in masks]


def store_regions(
    catalog: Catalog, image: StoredImage, regions: Sequence[DescribedRegion]
) -> list[int]:
    """Store regions inside a write, and return their ids."""
    descriptors, ids = catalog.descriptors, []
    for region in with_vectors(descriptors, image, regions):
        ids.append(catalog.regions.insert(image.id, region.record, region.shape))
        if region.vector is not None:
            descriptors.put("region", [(ids[-1], region.vector)])
    return ids
