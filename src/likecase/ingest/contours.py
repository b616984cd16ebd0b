"""Lay a SEG or an RTSTRUCT over the stored images that it belongs to."""

import os

from likecase.errors import MaskError, ReadError
from likecase.io.masks import MaskFile, open_masks
from likecase.locations import inside
from likecase.records import Location, Problem, Report
from likecase.regions.importing import import_regions, regions_in
from likecase.store import fields, images, sources
from likecase.store.database import AMONG, Database, listed
from likecase.store.sources import ContourImport


def import_contours(db: Database, location: Location, member: str, report: Report) -> None:
    """The file is opened only if it has changed, or images that it may outline have come since."""
    name = inside(location, member)
    state = sources.state_of(db, location)
    laid = state.contours.get(member) if state else None
    if laid is None or _has_new_images(db, laid):
        try:
            masks = open_masks(location, member)
            with db.write():
                laid = _lay(db, masks, os.fsencode(name), report)
                sources.amend_state(db, location, contours={member: laid})
        except (ReadError, MaskError) as error:
            report.failed.append(Problem(name, getattr(error, "reason", str(error))))
            return
    elif not member and not laid["problem"]:
        report.unchanged += 1
    if laid["problem"]:
        report.skipped.append(Problem(name, f"a mask: {laid['problem']}"))


def _has_new_images(db: Database, laid: ContourImport) -> bool:
    sql = f"SELECT 1 FROM images WHERE +id > ? AND (uid {AMONG} OR space = ?) LIMIT 1"
    return bool(db.value(sql, laid["last_image"], listed(laid["references"]), laid["space"]))


def _lay(db: Database, masks: MaskFile, file: bytes, report: Report) -> ContourImport:
    referred = f"SELECT series FROM images WHERE uid {AMONG}"
    targets = images.select(db, f"series IN ({referred})", listed(masks.references))
    if not targets:
        targets = images.select(db, "space = ? AND role = 'scan'", masks.frame_of_reference)
    added, fitted = 0, False
    reason = "the images that it outlines are not in the archive"
    layers = fields.layers_of(db, [image.id for image in targets])
    for image in targets:
        # Anonymisers give the same UIDs to different people.
        if masks.patient not in (None, layers[image.id]["header"].get("patient", masks.patient)):
            continue
        try:
            wanted = regions_in(masks, image, file, None)
        except MaskError as error:
            reason = str(error)
            continue
        fitted = True
        added += import_regions(db, image, wanted, {file})
    report.regions += added
    return ContourImport(
        last_image=db.value("SELECT max(id) FROM images") or 0,
        references=sorted(masks.references),
        space=masks.frame_of_reference or "",
        problem="" if fitted else reason,
    )
