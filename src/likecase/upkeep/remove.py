"""Remove images, and erase every trace of them."""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from likecase.arrays import Integers
from likecase.io.inbox import Inbox
from likecase.io.walk import absolute
from likecase.locations import TRIAL_PREFIX, is_url
from likecase.patient_ids import PatientId
from likecase.records import Location
from likecase.regions.lesions import link_lesions
from likecase.store import maintenance
from likecase.store.catalog import Catalog
from likecase.store.fields import field_value, fold
from likecase.store.filters import Where
from likecase.upkeep.received import erase_received, relocate_inbox


def remove(
    catalog: Catalog,
    ids: Integers,
    *,
    also_sources: list[int],
    targets: Sequence[object] = (),
    where: Where | None = None,
) -> int:
    """Erase images, and return how many. `also_sources` are forgotten even if they gave none.

    Kept table rows are forgotten too, if the `targets` or the filter name them. A filter that names
    patients, and nothing else, keeps them out from now on.
    """
    paths = (each for each in targets if isinstance(each, str | os.PathLike))
    named = [path if is_url(path) else absolute(path) for path in paths]
    relocate_inbox(catalog)
    with catalog.write():
        patients = (
            [] if targets else [_Erased.of(catalog, each) for each in patients_named(where or {})]
        )
        # Some of their images may have been committed since the ids were found.
        ids = np.unique(np.concatenate([ids, *(patient.images for patient in patients)]))
        _forget_rows(catalog, named, where or {})
        catalog.pacs_studies.forget_with(ids)
        catalog.keyed_rows.forget_with(ids.tolist())
        touched = catalog.images.by_source(ids)
        files = catalog.sources.states(touched).values()
        if len(ids) or patients:
            catalog.log.record("erase", "remove", ids)
        catalog.filing.delete(ids.tolist())
        catalog.sources.forget([*touched, *also_sources])
        catalog.sources.forget_left_out()
        for patient in patients:
            patient.keep_out(catalog)
        catalog.annotation_files.forget_unused()
        maintenance.note_removal(catalog)
        inbox = Inbox(catalog.folder)
        copies = {at for at, _ in files if inbox.holds(at) and not catalog.sources.has_images(at)}
        if not patients:
            stamps = ((at, "" if at in copies else state.stamp) for at, state in files)
            catalog.exclusions.add_removed(each for each in stamps if each[1] or each[0] in copies)
        for path in copies:
            inbox.delete(path)
    folders = {path.parent for path in copies}
    erase_received(catalog, {each for each in folders if not catalog.sources.under(each)})
    for trial in catalog.folder.glob(f"{TRIAL_PREFIX}*"):
        shutil.rmtree(trial, ignore_errors=True)
    maintenance.erase(catalog)
    link_lesions(catalog)  # What is left of a lesion may have fallen apart.
    return sum(map(len, touched.values()))


def readmit(catalog: Catalog, patient: str, issuer: str | None) -> bool:
    """Let an erased patient in again, under all of their ids. Tell whether they were kept out."""
    with catalog.write():
        if found := catalog.exclusions.readmit(PatientId(str(patient), issuer or "")):
            catalog.sources.forget_withheld()
            catalog.pacs_studies.forget_with([])
            catalog.log.record("change", "readmit")
    return bool(found)


class _Erased(NamedTuple):
    """What a patient is known by, gathered while their images are still there."""

    images: Integers
    named: list[PatientId]
    aliases: list[PatientId]
    digests: set[bytes]
    """Of the images that only a table or a label says are theirs."""

    @classmethod
    def of(cls, catalog: Catalog, given: PatientId) -> Self:
        where = {"patient": given.identifier} | ({"issuer": given.issuer} if given.issuer else {})
        may_be_held = all(map(catalog.terms.has_field, where))
        ids = catalog.filters.passing(where) if may_be_held else np.zeros(0, np.int64)
        images, known = catalog.images.existing(ids), catalog.patients.ids_of(ids.tolist())
        named = [each for each in known if each.identifier == given.identifier] or [given]
        unnamed = (i for i in images if i.header_patient not in named and i.role != "blank")
        aliases = [each for each in known if each.identifier != given.identifier]
        return cls(ids, named, aliases, {image.digest for image in unnamed if image.digest})

    def keep_out(self, catalog: Catalog) -> None:
        """Exclude the patient, once their images are gone. An alias that others have stays free."""
        ids = self.named + [each for each in self.aliases if not catalog.patients.named(each)]
        erasure = catalog.exclusions.add_patient(ids)
        catalog.exclusions.add_traits(erasure, (("pixels", each) for each in self.digests))


def patients_named(where: Where) -> list[PatientId]:
    """Return the ids that a filter names, unless it means only some of those patients' images."""
    said = {str(name).strip().lower(): wanted for name, wanted in where.items()}
    if "patient" not in said or said.keys() - {"patient", "issuer"}:
        return []
    issuers = _values("issuer", said["issuer"]) if "issuer" in said else [""]
    return [PatientId(*each) for each in product(_values("patient", said["patient"]), issuers)]


def _values(name: str, wanted: object) -> list[str]:
    """Return the values that a condition lists. A range or a search for words lists none."""
    if isinstance(wanted, Mapping):
        return []
    several = wanted if isinstance(wanted, Collection) and not isinstance(wanted, str) else [wanted]
    return [str(field_value(name, each)) for each in several if each is not None]


def _forget_rows(catalog: Catalog, named: Sequence[Location], where: Where) -> None:
    """Forget the kept rows of a table that is named, or those of one patient or study."""
    if not where:
        known = catalog.annotation_files.all()
        catalog.keyed_rows.forget([file for file in known if known[file] in named], {})
    elif not named and len(where) == 1:
        [(name, wanted)] = where.items()
        if name in ("patient", "accession"):
            values = _values(name, wanted)
            folded = map(fold, values) if name == "accession" else ()
            catalog.keyed_rows.forget([], {name: [*values, *folded]})
