"""Find the cases that an accession number or a study's UID names."""

from likecase.errors import QueryError
from likecase.io.entry import opaque_key
from likecase.records import Hit
from likecase.store.catalog import Catalog
from likecase.store.fields import fold


def find_cases(catalog: Catalog, accession: str | None, study_uid: str | None) -> list[Hit]:
    """Return an image of each case. Given both, the UID decides: it is the surer of the two."""
    if not (accession or study_uid):
        raise QueryError("a case is named by an accession number or a study's UID")
    with catalog.read():
        of_study, numbered = catalog.report_files.images_named(
            opaque_key((study_uid or "").strip()), fold((accession or "").strip())
        )
        ids = [cover.image for cover in catalog.cases.covers(of_study if study_uid else numbered)]
        thumbnails = catalog.images.thumbnails(ids)
        return [i.as_hit(thumbnail=thumbnails.get(i.id)) for i in catalog.images.fetch(ids)]
