"""Match newly read images with stored ones, by their pixels and patient, never by file name."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from likecase.features.copies.resemblance import SAME_PICTURE, SAME_PICTURE_RESIZED, detail_of
from likecase.geometry import SAME_PLANE
from likecase.patient_ids import PatientId
from likecase.store.catalog import Catalog
from likecase.store.filing import NewImage
from likecase.store.images import StoredImage


class ImageKey(NamedTuple):
    """What an image is recognised by."""

    file: tuple[int, str]
    page: int
    digest: bytes | None
    as_stored: bytes | None
    """The digest of the pixels in their stored order, which a corrected orientation leaves."""
    blank: bool
    uid: str | None
    patient: PatientId | None

    @classmethod
    def of(cls, image: StoredImage | NewImage) -> "ImageKey":
        if isinstance(image, StoredImage):
            pixels = image.digest, image.stored_digest or image.digest, image.role == "blank"
            return cls(
                (image.source, image.member), image.page, *pixels, image.uid, image.header_patient
            )
        place, header, _, kept = image
        assert kept is not None
        pixels = kept.digest, kept.stored_digest or kept.digest, header.role == "blank"
        return cls(place[:2], place.page, *pixels, header.uid, PatientId.of(header.fields))

    def may_be(self, other: "ImageKey") -> bool:
        """Tell whether the headers allow two images to be one. A patient id may be corrected."""
        if self.patient is None or other.patient is None or self.patient == other.patient:
            return True
        return self.file == other.file and self.uid == other.uid


def recognisable(images: Collection[ImageKey]) -> tuple[list[bytes], set[str]]:
    """Return the digests to look for, and the UIDs of blank images, whose digests say nothing."""
    digests = {each.digest for each in images if each.digest and not each.blank}
    return list(digests), {each.uid for each in images if each.uid and each.blank}


def same_pixels(file: Sequence[ImageKey], others: Sequence[ImageKey]) -> dict[int, int]:
    """Pair the images of one file with others that have their pixels. Return index to index.

    Blank slices are alike in every scan, so they pair only by UID, or by keeping their place among
    slices that are not blank.
    """
    holders = defaultdict(list)
    for index, other in enumerate(others):
        for digest in {other.digest, other.as_stored}:
            holders[digest].append(index)
    candidates = [
        [
            j
            for j in sorted({*holders[own.digest], *holders[own.as_stored]})
            if own.may_be(others[j])
        ]
        for own in file
    ]
    shifts: Counter[Hashable] = Counter(
        (others[j].file, others[j].page - own.page)
        for own, found in zip(file, candidates, strict=True)
        for j in found
        if not own.blank
    )
    if all(own.blank for own in file):
        shifts[file[0].file, 0] = 1

    ranked = []
    for i, own in enumerate(file):
        for j in candidates[i]:
            other = others[j]
            same_uid = own.uid is not None and own.uid == other.uid
            support = shifts[other.file, other.page - own.page]
            if support or same_uid:
                merits = same_uid, own.patient == other.patient, support, own.file == other.file
                ranked.append((merits, -j, -i))
    pairs: dict[int, int] = {}
    taken = set()
    for _, j, i in sorted(ranked, reverse=True):
        if -i not in pairs and -j not in taken:
            pairs[-i] = -j
            taken.add(-j)
    return pairs


def same_pictures(
    catalog: Catalog, old: Sequence[StoredImage], new: Sequence[StoredImage]
) -> list[tuple[StoredImage, StoredImage]]:
    """Pair the images that a file has lost with those that it gained, where they were saved again.

    That takes the same UID and patient, or else thumbnails that are each other's closest, and
    closer than those of two slices would be.
    """
    if not (old and new):
        return []
    thumbnails = catalog.images.thumbnails([image.id for image in (*old, *new)])
    before, after = (np.array([detail_of(thumbnails[i.id]) for i in side]) for side in (old, new))
    likeness, pairs = before @ after.T, []
    for row, former in enumerate(old):
        column = int(likeness[row].argmax())
        if likeness[:, column].argmax() != row:
            continue
        own, other = ImageKey.of(former), ImageKey.of(later := new[column])
        least = SAME_PICTURE if former.shape == later.shape else SAME_PICTURE_RESIZED
        alike = likeness[row, column] >= least and own.may_be(other)
        if len(old) == len(new) == 1 and former.position is not None and later.position is not None:
            alike = alike and abs(former.position - later.position) < SAME_PLANE
        named = own.uid and own.patient and (own.uid, own.patient) == (other.uid, other.patient)
        if alike or (named and len(catalog.images.in_member(*own.file)) == 2):
            pairs.append((former, later))
    return pairs
