"""Withdraw the images, outlines and reports that a PACS has deleted."""

from collections.abc import Mapping

from likecase.io.entry import opaque_key
from likecase.io.inbox import Inbox
from likecase.records import Location
from likecase.regions.importing import take_back
from likecase.store import maintenance
from likecase.store.catalog import Catalog
from likecase.store.fields import report_origin


def withdraw(catalog: Catalog, study: str, files: Mapping[Location, str]) -> list[int]:
    """Withdraw a study's instances, given with their UIDs, and return their sources. In a write.

    Images are only displaced: the end of the run moves those whose pixels have turned up
    elsewhere, keeps those that were worked on, and drops the rest.
    """
    sources = list(filter(None, map(catalog.sources.id_of, files)))
    if len(images := catalog.images.of_sources(sources)):
        catalog.log.record("erase", "deleted in the PACS", images)
        catalog.filing.displace(images.tolist())
    of_study = catalog.report_files.images_named(opaque_key(study), "")[0]
    for giver in filter(None, map(catalog.annotation_files.id_of, files)):
        for image, regions in catalog.regions.given_by(giver, of_study).items():
            take_back(catalog, giver, image, regions)
    reports = {report_origin(opaque_key(uid)) for uid in files.values()}
    catalog.filing.set_layers(
        {
            image: {origin: own for origin, own in layers.items() if origin not in reports}
            for image, layers in list(catalog.images.layers(of_study))
            if not reports.isdisjoint(layers)
        }
    )
    catalog.sources.forget(sources)
    inbox = Inbox(catalog.folder)
    for path in filter(inbox.holds, files):
        inbox.delete(path)
    return sources


def erase_traces(catalog: Catalog, withdrawn: list[int]) -> None:
    """Erase what a run dropped or kept out. Call it once the run has settled the images."""
    if withdrawn:
        with catalog.write():
            catalog.sources.forget(withdrawn)
            catalog.annotation_files.forget_unused()
            maintenance.note_removal(catalog)
    maintenance.try_to_erase(catalog)
