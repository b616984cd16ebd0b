"""Find cases: by an accession number or a study's UID, or by paths and a filter."""

from collections.abc import Sequence

from likecase.errors import QueryError
from likecase.io.entry import opaque_key
from likecase.records import Hit
from likecase.search.targets import find_images
from likecase.store.catalog import Catalog
from likecase.store.fields import fold
from likecase.store.filters import Where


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


def case_images(
    catalog: Catalog, paths: Sequence[str], ids: Sequence[int], where: Where | None
) -> list[int]:
    """Return the images in `ids`, and the one that best shows each case below `paths`.

    With neither, every case counts. All must pass the filter.
    """
    with catalog.read():
        images = find_images(catalog, ids, where).tolist()
        if paths or not ids:
            covers = catalog.cases.covers(find_images(catalog, paths or None, where))
            images += [cover.image for cover in covers]
    return list(dict.fromkeys(images))
