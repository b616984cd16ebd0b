"""Describe the lesion that a query or an example outlines, as far as its pixels allow."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from likecase.arrays import Floats, Integers, contains, ranks_within, unit
from likecase.errors import ReadError
from likecase.features.display import show
from likecase.features.lesion.close_up import CloseUp, close_ups, could_be_spot
from likecase.features.lesion.details import WIDEST, detail_vector
from likecase.features.lesion.locating import Locator
from likecase.features.lesion.outline_vector import outline_vector
from likecase.features.lesion.pooling import width_in_patches
from likecase.features.lesion.spot_matching import is_spot
from likecase.features.lesion.spots import Spots
from likecase.geometry import Turn
from likecase.records import Image, ImageDescriptors, Region
from likecase.search.methods.lesion.persistence import persistence_in
from likecase.search.probe import Probe
from likecase.store.descriptors import Descriptors
from likecase.store.images import StoredImage
from likecase.workers.originals import read_originals

POOLED = 3
"""A lesion's largest slices that stand for it in three dimensions."""


class QueryLesion:
    """The descriptors of a probe's lesion. Each is worked out when it is first asked for."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._catalog = probe, probe.catalog
        self._mask, self._patches = probe.upright_mask, probe.patches

    @cached_property
    def regions(self) -> list[Region]:
        """The stored outlines that have the same mask on the same pixels."""
        copies = {copy.id: copy for copy in self._probe.copies[:16]}
        area = np.count_nonzero(self._mask)
        return [
            region
            for region in self._catalog.regions.on(list(copies))
            if region.origin != "automatic"
            and np.count_nonzero(region.crop) == area
            and np.array_equal(
                Turn.upright(copies[region.image].affine).apply(region.mask), self._mask
            )
        ]

    @cached_property
    def is_spot(self) -> bool:
        """Whether it is better sought among the stored spots than among patches."""
        return is_spot(lambda: self.spot, patches=self.width)

    @cached_property
    def width(self) -> float:
        """In patches."""
        return width_in_patches(self._patches.grid, self._mask)

    @cached_property
    def detail(self) -> Floats | None:
        """Its `detail_vector`, if it is narrow enough to need one and its image has details."""
        if self._descriptors is not None:
            return self._descriptors.detail
        if self.width > WIDEST or (details := self._probe.details) is None:
            return None
        image = self._original
        mirror = (self._probe.context.encoder.load(), show(image)) if image else None
        return detail_vector(details, self._mask, mirror)

    @cached_property
    def spot(self) -> Spots:
        """The spot that it outlines, or none."""
        if self._descriptors is not None:
            return Spots.unpack(self._descriptors.spot)
        if self._stored_region is not None:
            return Spots.unpack(
                self._catalog.measurements.spots([self._stored_region]).get(
                    self._stored_region, b""
                )
            )
        if not could_be_spot(self._mask):
            return Spots.unpack(b"")
        if self._probe.twin and len(sure := self._probe.spots.under(self._mask, surely=True)):
            return sure
        return Spots.unpack(self._close_up.spot) if self._close_up else self.stored_spot

    @cached_property
    def stored_spot(self) -> Spots:
        """The same among the spots that its image has in the archive, which needs no original."""
        return self._probe.spots.under(self._mask) if self._probe.twin else Spots.unpack(b"")

    @cached_property
    def close_up(self) -> Floats | None:
        """Its `outline_vector`. None if that is not stored, and the original cannot be read."""
        if self._descriptors is not None:
            return self._descriptors.close_up
        if self._stored_region is not None:
            return np.asarray(self._catalog.descriptors.close_ups.fetch([self._stored_region])[0])
        if self._close_up is None:
            return None
        encoder = self._probe.context.encoder.load()
        return outline_vector(self._patches, self._mask, self._close_up, encoder)

    @cached_property
    def whole(self) -> Floats | None:
        """Its vector in three dimensions, if it is a stored lesion that has been seen close up."""
        if (survey := self._probe.context.survey) and survey.whole_lesion:
            return np.array(survey.whole_lesion, np.float32)
        lesions = np.array([region.lesion for region in self.regions[:1]], np.int64)
        return next(iter(whole_lesions(self._catalog.descriptors, lesions).values()), None)

    @cached_property
    def persistence(self) -> float:
        """How far its spot goes on into the stored slices beside it."""
        if self._descriptors is not None:
            return self._descriptors.persistence
        if (twin := self._probe.twin) is None or not len(self.spot):
            return 0.0
        return persistence_in(self._catalog, {twin.id: self.spot}).get(twin.id, 0.0)

    @cached_property
    def locator(self) -> Locator:
        return Locator(self._patches, self._mask)

    def best_place(self, example: Probe) -> Floats:
        """Return the vector of the place in an example that is most like it."""
        return np.asarray(self.locator.locate([example.patches]).vectors[0])

    @cached_property
    def _stored_region(self) -> int | None:
        """One of `regions` that has been seen close up."""
        twin = self._probe.twin
        own = [region.id for region in self.regions if twin and region.image == twin.id]
        return next(iter(self._catalog.descriptors.having("close_up", own).tolist()), None)

    @property
    def _descriptors(self) -> ImageDescriptors | None:
        """The query's plain descriptors, unless it has been given another mask since."""
        subject, parts = self._probe.subject, self._probe.parts
        return subject if isinstance(subject, ImageDescriptors) and parts is subject.parts else None

    @cached_property
    def _close_up(self) -> CloseUp | None:
        return next(close_ups(self._original, [self._mask])) if self._original else None

    @cached_property
    def _original(self) -> Image | None:
        subject = self._probe.subject
        if isinstance(subject, StoredImage):
            with suppress(ReadError):
                [image] = read_originals(self._probe.context.workers, [subject], optional=True)
                return image
        return subject if isinstance(subject, Image) else None


def whole_lesions(descriptors: Descriptors, lesions: Integers) -> dict[int, Floats]:
    """Return the mean close-up of each lesion's largest slices, weighted by their areas."""
    outlines = descriptors.outlines()
    rows = np.flatnonzero(outlines.seen & contains(lesions, outlines.lesions))
    rows = rows[np.argsort(-outlines.areas[rows], kind="stable")]
    rows = rows[ranks_within(outlines.lesions[rows]) < POOLED]
    if not len(rows):
        return {}
    present, owners = np.unique(outlines.lesions[rows], return_inverse=True)
    weights = (owners == np.arange(len(present))[:, None]) * outlines.areas[rows]
    pooled = unit(weights.astype(np.float32) @ descriptors.close_ups.fetch(outlines.ids[rows]))
    return dict(zip(present.tolist(), pooled, strict=True))
