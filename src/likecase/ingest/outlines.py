"""Describe regions and store them, whether imported, drawn or automatic."""

from collections.abc import Sequence

import cv2
import numpy as np

from likecase.arrays import Booleans
from likecase.errors import MaskError
from likecase.features.codes import Patches
from likecase.features.pooling import describe_region
from likecase.features.shapes import describe_shape
from likecase.geometry import Turn
from likecase.io.masks import MaskFile
from likecase.records import Outline, Region
from likecase.store import fields, images, regions
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import StoredImage
from likecase.store.regions import NewRegion

MOST_PIECES = 32
GAP = np.ones((5, 5), np.uint8)
"""Pieces of a structure that this joins are one region."""


def store_regions(db: Database, image: StoredImage, new: Sequence[NewRegion]) -> list[int]:
    """Store regions whose masks are in the image's own pixels, and return their ids."""
    turn = Turn.upright(image.affine)
    between_rows, between_columns = image.spacing or (1.0, 1.0)
    spacing = (between_columns, between_rows) if turn.transpose else (between_rows, between_columns)
    outlined = any(region.origin != "automatic" for region in new)
    codes = images.patch_codes(db, [image.id]).get(image.id) if outlined else None
    patches = Patches.unpack(codes) if codes else None
    ids = []
    for region in new:
        mask = turn.apply(region.mask)
        vector = (
            describe_region(patches, mask) if patches and region.origin != "automatic" else None
        )
        shape = describe_shape(mask, spacing=spacing)
        ids.append(regions.insert(db, image.id, region, shape, vector))
    return ids


def import_outlines(
    db: Database, image: StoredImage, outlines: Sequence[Outline], file: bytes, label: str | None
) -> int:
    """Make an image's regions from a file match that file, sparing any that a person changed.

    Returns how many are new.
    """
    wanted = [
        NewRegion(piece, "imported", label or outline.label, outline.key, file)
        for outline in outlines
        for piece in _pieces(outline.mask)
    ]
    held = regions.select(db, f"image = ? AND {regions.OUTLINED}", image.id)
    replaceable = f"image = ? AND file = ? AND NOT {regions.OWN_WORK}"
    own = set(db.column(f"SELECT id FROM regions WHERE {replaceable}", image.id, file))
    edited = set(db.column("SELECT id FROM regions WHERE image = ? AND edited", image.id))

    def stands_for(region: Region, new: NewRegion) -> bool:
        same_label = region.label == new.label or region.id in edited
        return same_label and np.array_equal(region.mask, new.mask)

    outdated = [r.id for r in held if r.id in own and not any(stands_for(r, n) for n in wanted)]
    regions.delete(db, f"id {AMONG}", listed(outdated))
    missing = [new for new in wanted if not any(stands_for(region, new) for region in held)]
    return len(store_regions(db, image, missing))


def import_contours(db: Database, masks: MaskFile, file: bytes) -> int:
    """Lay a SEG or RTSTRUCT over the stored images that it belongs to; return the new regions."""
    referred = f"SELECT series FROM images WHERE uid {AMONG}"
    targets = images.select(db, f"series IN ({referred})", listed(masks.references))
    if not targets:
        targets = images.select(db, "space = ? AND role = 'scan'", masks.space)
    added, fitted = 0, False
    reason = "the images that it outlines are not in the archive"
    layers = fields.layers_of(db, [image.id for image in targets])
    for image in targets:
        # Anonymisers give the same UIDs to different people.
        if masks.patient not in (None, layers[image.id]["header"].get("patient", masks.patient)):
            continue
        try:
            outlines = masks.outlines(image.placement)
        except MaskError as error:
            reason = str(error)
            continue
        fitted = True
        added += import_outlines(db, image, outlines, file, None)
    if not fitted:
        raise MaskError(reason)
    return added


def _pieces(mask: Booleans) -> list[Booleans]:
    """Split a structure into its separate lesions, the largest first."""
    count, numbers = cv2.connectedComponents(cv2.dilate(mask.astype(np.uint8), GAP))
    if count <= 2:
        return [mask] * (count - 1)
    numbers = numbers * mask
    largest = 1 + np.argsort(-np.bincount(numbers[mask], minlength=count)[1:])[: MOST_PIECES - 1]
    rest = mask & ~np.isin(numbers, largest)
    return [*(numbers == number for number in largest), *([rest] if rest.any() else [])]
