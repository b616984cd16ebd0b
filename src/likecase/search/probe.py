"""A probe is one image of a query. It is described as stored images are, on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likecase.arrays import Affine, Booleans, Bytes, Floats, Integers
from likecase.encoding import EncoderChoice
from likecase.errors import MaskError, QueryError
from likecase.features.image.codes import Patches
from likecase.geometry import Turn, position_affine, position_of
from likecase.io.entry import opaque_key
from likecase.patient_ids import PatientId
from likecase.records import Encoding, Extract, Image, ImageDescriptors, Placement, Role, image_name
from likecase.search.survey import SeriesKeys, Survey
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.store.pictures import APART, JOINED
from likecase.workers.pool import WorkerPool

if TYPE_CHECKING:
    from likecase.features.lesion.spots import Spots
    from likecase.search.methods.lesion.query import QueryLesion

Subject = StoredImage | Image | ImageDescriptors
"""A stored image, one that was read or given, or what is known of one, if only its vector."""


class SearchContext(NamedTuple):
    """What a search needs of an open archive."""

    catalog: Catalog
    encoder: EncoderChoice
    workers: WorkerPool
    survey: Survey | None = None
    """In a federation, what all of its members hold."""


@dataclass(eq=False)
class Probe:
    """One image of a query, with its mask. Each descriptor is worked out when first asked for."""

    context: SearchContext
    subject: Subject
    frames: int = 1
    """How many its file has."""
    parts: Sequence[Booleans] = ()
    """The structures that are asked about, in the image's own pixels."""
    patient: str | None = None
    """As the caller gave it."""
    parts_are_stored: bool = False
    """Whether they came with its stored series, and were not asked about."""

    @property
    def catalog(self) -> Catalog:
        return self.context.catalog

    @cached_property
    def mask(self) -> Booleans | None:
        """All of `parts` together."""
        return np.asarray(np.logical_or.reduce(self.parts)) if len(self.parts) else None

    @cached_property
    def image(self) -> Image:
        """The real pixels, which for a stored image means reading its original."""
        if isinstance(self.subject, StoredImage):
            from likecase.workers.originals import read_originals

            [original] = read_originals(self.context.workers, [self.subject])
            return original
        if not isinstance(self.subject, Image):
            raise QueryError("this method needs an image, but the query is a vector")
        return self.subject

    @cached_property
    def placement(self) -> Placement:
        if not isinstance(self.subject, Image) and (known := self.subject.placement):
            return known
        image, header = self.image, self.image.header
        name = image_name(image.path or Path("the image"), image.frame, self.frames)
        rows, columns = image.pixels.shape[:2]
        place = self._affine, header.uid, header.frame_of_reference, header.spacing
        return Placement(name, (rows, columns), image.frame, self.frames, *place)

    @property
    def upright_mask(self) -> Booleans:
        if self.mask is None:
            raise QueryError("this method needs a mask or a box on the query")
        return Turn.upright(self.placement.affine).apply(self.mask)

    @property
    def role(self) -> Role:
        if isinstance(self.subject, Image):
            return (self.twin or self._extracted[0].header).role
        return self.subject.role

    @property
    def mean(self) -> float:
        mean = None if isinstance(self.subject, Image) else self.subject.mean
        return self._extracted[0].mean if mean is None else mean

    @property
    def position(self) -> float | None:
        """Its place along its series, in mm."""
        if not isinstance(self.subject, Image):
            return self.subject.position
        affine = position_affine(self.subject.affine)
        return None if affine is None else position_of(affine)

    @property
    def keys(self) -> SeriesKeys:
        """The keys of its series and its study, as in a `Header`."""
        if isinstance(self.subject, StoredImage):
            return self.catalog.images.keys_of(self.subject.series)
        own = self.subject.header if isinstance(self.subject, Image) else self.subject
        return own.series, own.study

    @property
    def patient_ids(self) -> Sequence[PatientId]:
        """The ids that its header gives its patient, or that the archive does for a stored one."""
        if isinstance(self.subject, StoredImage):
            return self.catalog.patients.ids_of([self.subject.id])
        if isinstance(self.subject, Image):
            return list(filter(None, [PatientId.of(self.subject.fields)]))
        return self.subject.patient_ids

    @property
    def digests(self) -> tuple[bytes, ...]:
        """The digests of its pixels, upright and as stored."""
        if isinstance(self.subject, ImageDescriptors):
            return self.subject.digests
        own = self.subject if isinstance(self.subject, StoredImage) else self._extracted[0]
        return tuple(filter(None, (own.digest, own.stored_digest)))

    @cached_property
    def copies(self) -> list[StoredImage]:
        """The stored images that have the same pixels, the query itself included."""
        if digests := self.digests:
            return self.catalog.images.with_pixels(*digests)
        return [self.stored] if self.stored else []

    @property
    def copy_ids(self) -> Integers:
        return np.array([copy.id for copy in self.copies], np.int64)

    @cached_property
    def stored(self) -> StoredImage | None:
        """The stored image that the query names, whether by its id or in its descriptors."""
        if isinstance(self.subject, ImageDescriptors) and self.subject.stored_as:
            return self.catalog.images.get(self.subject.stored_as)
        return self.subject if isinstance(self.subject, StoredImage) else None

    @cached_property
    def twin(self) -> StoredImage | None:
        """A stored image that is shown just as the query is, so the encoder need not run."""
        if not isinstance(self.subject, Image):
            return self.stored
        if not self.subject.header.series:  # Bare pixels: a copy knows better how they are meant.
            return next(iter(self.copies), None)
        own = self._extracted[0]
        alike = [c for c in self.copies[:16] if (c.digest, c.role) == (own.digest, own.header.role)]
        shown = self.catalog.images.thumbnails([copy.id for copy in alike])
        return next((copy for copy in alike if shown[copy.id] == own.thumbnail), None)

    @cached_property
    def vector(self) -> Floats:
        if isinstance(self.subject, ImageDescriptors):
            return self.subject.vector
        if self.twin is not None:
            return np.asarray(self.catalog.image_vectors.fetch([self.twin.id])[0])
        return self._encoding.vector.astype(np.float32)

    @cached_property
    def patches(self) -> Patches:
        if (codes := self._codes) is None:
            if isinstance(self.subject, ImageDescriptors) and self.subject.placement is None:
                raise QueryError("this method needs an image, but the query is a vector")
            raise QueryError(
                f"this archive's encoder, {self.context.encoder.name}, gives no patch tokens, "
                "so it lacks the region and locate methods"
            )
        return Patches.unpack(codes)

    @cached_property
    def region_vector(self) -> Floats:
        from likecase.features.lesion.pooling import describe_region

        return describe_region(self.patches, self.upright_mask)

    @cached_property
    def lesion(self) -> "QueryLesion":
        from likecase.search.methods.lesion.query import QueryLesion

        return QueryLesion(self)

    @cached_property
    def spots(self) -> "Spots":
        """Its stored spots, or those that it would get if it were added."""
        from likecase.features.lesion.spots import Spots, spots_of

        if self.twin and (held := self.catalog.descriptors.places.fetch([self.twin.id])):
            return Spots(held[self.twin.id].spots)
        if isinstance(self.subject, Image):
            return spots_of(self.subject, alone=self._stands_alone, levels=self._levels)
        return Spots.unpack(b"")

    @cached_property
    def details(self) -> Patches | None:
        """Its finer patches, if it is a radiograph or a photograph."""
        codes = None
        if self.twin is not None:
            codes = self.catalog.descriptors.patch_codes([self.twin.id], "details").get(
                self.twin.id
            )
        elif isinstance(self.subject, Image) and self._stands_alone:
            codes = self.context.encoder.load().details(self._extracted[1])
        return Patches.unpack(codes) if codes else None

    @cached_property
    def components(self) -> Floats:
        """The shape vectors of what is outlined, or else of what segmenting finds."""
        from likecase.features.shape.outlines import describe_outline, find_outlines, pieces

        if isinstance(self.subject, ImageDescriptors) and not len(self.parts):
            if self.subject.components is not None:
                return self.subject.components
            if self.subject.placement is not None:
                raise QueryError('the query was described without shapes; give method="shape"')
        masks = [piece for part in self.parts for piece in pieces(part)]
        if not (masks := masks or find_outlines(self.image)):
            raise MaskError(f"no closed contour was found in {self.placement.name}; give a mask")
        place = self.placement
        return np.array([describe_outline(mask, place.affine, place.spacing) for mask in masks])

    def described(self, *, shapes: bool = False, close_up: bool = False) -> ImageDescriptors:
        """Return all that a search may ask of this image. Both options are slow."""
        if isinstance(self.subject, ImageDescriptors):
            return self.identity()
        components = self.components if shapes else None
        found = replace(
            self.identity(), vector=self.vector, codes=self._codes, components=components
        )
        if not (close_up and len(self.parts) and found.codes):
            return found
        lesion = self.lesion
        return replace(
            found,
            close_up=lesion.close_up,
            detail=lesion.detail,
            spot=lesion.spot.pack(),
            persistence=lesion.persistence,
        )

    def identity(self) -> ImageDescriptors:
        """Return what is known of this image without the encoder. Its vector is empty."""
        if isinstance(self.subject, ImageDescriptors):
            if self.parts is self.subject.parts:
                return self.subject
            unseen = replace(self.subject, close_up=None, detail=None, spot=b"")
            return replace(unseen, parts=self.parts, parts_are_stored=False, persistence=0.0)
        has_pixels = bool(self.digests)
        series, study = lasting_keys(self.catalog, self.stored.series) if self.stored else self.keys
        known = self.catalog.patients.ids_of([copy.id for copy in self.copies[:16]])
        return ImageDescriptors(
            self.context.encoder.name,
            np.zeros(0, np.float32),
            placement=replace(self.placement, name="the query") if has_pixels else None,
            parts=self.parts,
            parts_are_stored=self.parts_are_stored,
            role=self.role,
            mean=self.mean if has_pixels else None,
            position=self.position,
            digests=self.digests,
            series=series,
            study=study,
            patient_ids=tuple(dict.fromkeys([*self.patient_ids, *known * (self.role != "blank")])),
        )

    @property
    def _codes(self) -> bytes | None:
        if isinstance(self.subject, ImageDescriptors):
            return self.subject.codes
        if self.twin is not None:
            return self.catalog.descriptors.patch_codes([self.twin.id]).get(self.twin.id)
        return self._encoding.codes

    @property
    def _stands_alone(self) -> bool:
        from likecase.features.lesion.details import stands_alone

        return stands_alone(self.image, frames=self.frames)

    @property
    def _affine(self) -> Affine | None:
        if self.image.header.series or self.twin is None:
            return self.image.affine
        return self.twin.affine if self.twin.digest != self._extracted[0].digest else None

    @cached_property
    def _levels(self) -> Bytes:
        from likecase.features.display import scan_levels

        return scan_levels(self.image)

    @cached_property
    def _extracted(self) -> tuple[Extract, Bytes]:
        from likecase.features.extract import extract

        return extract(self.image, self._levels)

    @cached_property
    def _encoding(self) -> Encoding:
        return self.context.encoder.load().encode([self._extracted[1]])[0]


def lasting_keys(catalog: Catalog, series: int) -> SeriesKeys:
    """Return a stored series' keys, such that they name no other series in any archive."""
    key, study = catalog.images.keys_of(series)
    if key.startswith((JOINED, APART)):  # These are made from ids, which every archive has.
        key = opaque_key(key, catalog.folder)
    return key, study
