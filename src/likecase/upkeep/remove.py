"""Remove images, and erase every trace of them."""

import os
from collections.abc import Sequence

from likecase.arrays import Integers
from likecase.io.walk import absolute
from likecase.locations import is_url
from likecase.patient_ids import PatientId
from likecase.records import Location
from likecase.store import upkeep
from likecase.store.catalog import Catalog
from likecase.store.fields import fold
from likecase.store.filters import Where


def remove(
    catalog: Catalog,
    ids: Integers,
    *,
    also_sources: list[int],
    targets: Sequence[object] = (),
    where: Where | None = None,
) -> int:
    """Return how many were removed. `also_sources` are forgotten even if they gave no image.

    So are the rows that wait for images, if the `targets` or the filter name them.
    """
    paths = (each for each in targets if isinstance(each, str | os.PathLike))
    named = [path if is_url(path) else absolute(path) for path in paths]
    with catalog.write():
        _forget_rows(catalog, named, where or {})
        catalog.keyed_rows.forget_with(ids.tolist())
        touched = catalog.images.by_source(ids)
        if len(ids):
            catalog.log.record("erase", "remove", ids)
        catalog.filing.delete(ids.tolist())
        catalog.sources.forget([*touched, *also_sources])
        catalog.sources.forget_left_out()
        catalog.annotation_files.forget_unused()
        upkeep.note_removal(catalog)
    upkeep.erase(catalog)
    return sum(map(len, touched.values()))


def readmit(catalog: Catalog, patient: str, issuer: str | None) -> bool:
    """Let an erased patient in again, under all of their ids. Tell whether they were kept out."""
    with catalog.write():
        if found := catalog.exclusions.readmit(PatientId(str(patient), issuer or "")):
            catalog.sources.forget_withheld()
            catalog.log.record("change", "readmit")
    return bool(found)


def _forget_rows(catalog: Catalog, named: Sequence[Location], where: Where) -> None:
    """Forget the kept rows of a table that is named, or those of one patient or study."""
    if not where:
        known = catalog.annotation_files.all()
        catalog.keyed_rows.forget([file for file in known if known[file] in named], {})
    elif not named and len(where) == 1:
        [(name, wanted)] = where.items()
        values = [str(each) for each in (wanted if isinstance(wanted, list | set) else [wanted])]
        if name in ("patient", "accession"):
            folded = map(fold, values) if name == "accession" else ()
            catalog.keyed_rows.forget([], {name: [*values, *folded]})
