"""One query image, described as stored images are, and only as far as a method asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from likecase.arrays import Affine, Booleans, Bytes, Floats
from likecase.encoding import EncoderChoice
from likecase.errors import QueryError
from likecase.features.image.codes import Patches
from likecase.geometry import Turn
from likecase.records import Encoding, Extract, Image, Placement, Role
from likecase.store import images
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage


@dataclass(eq=False)
class Probe:
    catalog: Catalog
    encoder: EncoderChoice
    subject: StoredImage | Image | Floats
    """A stored image, one that was read or given, or a unit vector."""
    frames: int = 1
    """How many its file has."""
    mask: Booleans | None = None
    """The region asked about, in the image's own pixels."""
    parts: Sequence[Booleans] = ()
    """The structures that `mask` joins, where it came from a label map."""
    patient: str | None = None
    """As the caller gave it."""

    @cached_property
    def image(self) -> Image:
        """The real pixels, which for a stored image means reading its original."""
        if isinstance(self.subject, StoredImage):
            from likecase.workers.originals import read_original

            return read_original(self.subject)
        if not isinstance(self.subject, Image):
            raise QueryError("this method needs an image, but the query is a vector")
        return self.subject

    @cached_property
    def placement(self) -> Placement:
        if isinstance(self.subject, StoredImage):
            return self.subject.placement
        image = self.image
        name = images.name_of(image.path or Path("the image"), image.frame, self.frames)
        rows, columns = image.pixels.shape[:2]
        place = self._affine, image.header.uid, image.header.frame_of_reference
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
        return self.subject.role if isinstance(self.subject, StoredImage) else "scan"

    @property
    def mean(self) -> float:
        mean = self.subject.mean if isinstance(self.subject, StoredImage) else None
        return self._extracted[0].mean if mean is None else mean

    @cached_property
    def copies(self) -> list[StoredImage]:
        """The stored images that have the same pixels, the query itself included."""
        if isinstance(self.subject, np.ndarray):
            return []
        own = self.subject if isinstance(self.subject, StoredImage) else self._extracted[0]
        if isinstance(own, StoredImage) and own.digest is None:
            return [own]
        return images.with_pixels(self.catalog.db, own.digest, own.stored_digest)

    @cached_property
    def twin(self) -> StoredImage | None:
        """A stored image that is shown just as the query is, so the encoder need not run."""
        if not isinstance(self.subject, Image):
            return self.subject if isinstance(self.subject, StoredImage) else None
        if not self.subject.header.series:  # Bare pixels: a copy knows better how they are meant.
            return next(iter(self.copies), None)
        own = self._extracted[0]
        alike = [c for c in self.copies[:16] if (c.digest, c.role) == (own.digest, own.header.role)]
        shown = images.thumbnails(self.catalog.db, [copy.id for copy in alike])
        return next((copy for copy in alike if shown[copy.id] == own.thumbnail), None)

    @cached_property
    def vector(self) -> Floats:
        if isinstance(self.subject, np.ndarray):
            return self.subject
        if self.twin is not None:
            return np.asarray(self.catalog.image_vectors.fetch([self.twin.id])[0])
        return self._encoding.vector.astype(np.float32)

    @cached_property
    def patches(self) -> Patches:
        if self.twin is not None:
            codes = images.patch_codes(self.catalog.db, [self.twin.id]).get(self.twin.id)
        else:
            codes = self._encoding.codes
        if codes is None:
            raise QueryError(
                f"this archive's encoder, {self.encoder.name}, gives no patch tokens, "
                "so it lacks the region and locate methods"
            )
        return Patches.unpack(codes)

    @cached_property
    def region_vector(self) -> Floats:
        from likecase.features.lesion.pooling import describe_region

        return describe_region(self.patches, self.upright_mask)

    @property
    def _affine(self) -> Affine | None:
        if self.image.header.series or self.twin is None:
            return self.image.affine
        return self.twin.affine if self.twin.digest != self._extracted[0].digest else None

    @cached_property
    def _extracted(self) -> tuple[Extract, Bytes]:
        from likecase.features.extract import extract

        return extract(self.image)

    @cached_property
    def _encoding(self) -> Encoding:
        return self.encoder.load().encode([self._extracted[1]])[0]
