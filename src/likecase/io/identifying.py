"""Find what in a DICOM header could identify its patient in a report or a picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

from likecase.io.formats import recognise
from likecase.io.parts import open_entry
from likecase.io.scrubbing import scrub_text
from likecase.records import Location

if TYPE_CHECKING:
    from pydicom import Dataset

STAFF = (
    *("NameOfPhysiciansReadingStudy", "PerformingPhysicianName", "RequestingPhysician"),
    *("PhysiciansOfRecord", "VerifyingObserverName", "PersonName", "PatientMotherBirthName"),
)
SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
SCREEN_MODALITIES = ("US", "ES")


@dataclass(frozen=True)
class Identifying:
    """What a header holds that could identify its patient in text. It is never stored."""

    names: tuple[str, ...] = ()
    born: date | None = None
    ids: tuple[str, ...] = ()
    """Ids, addresses and institutions."""
    burned_in: str | None = None
    """Why the header suggests that there is text in the pixels."""

    def scrub(self, text: str) -> str:
        """Replace the names and the birth date by `*`."""
        return _scrubbed(text, self.names, self.born) if self.names or self.born else text


_scrubbed = lru_cache(16)(scrub_text)
"""A table gives the same report to every slice of a series."""


def read_identifying(location: Location, member: str) -> Identifying:
    """Read the header of an image's original. Only DICOM has any names."""
    with open_entry(location, member) as entry:
        if recognise(entry) != "dicom":
            return Identifying()
        from likecase.io.dicom.dataset import open_dataset

        with entry.guard():
            return identifying(open_dataset(entry))


def identifying(dataset: "Dataset") -> Identifying:
    """Gather the names, ids and birth date in a header, and any sign of burned-in text."""
    from likecase.io.dicom.dataset import text, values
    from likecase.io.dicom.fields import NAMES, date_of

    nested = "VerifyingObserverSequence", "AuthorObserverSequence", "OtherPatientIDsSequence"
    items = [dataset, *(item for name in nested for item in values(dataset, name))]
    items += _descendants(dataset)

    def all_of(*keywords: str) -> tuple[str, ...]:
        return tuple(str(value) for item in items for k in keywords for value in values(item, k))

    stated, burned_in = text(dataset, "BurnedInAnnotation").upper(), None
    if stated == "YES":
        burned_in = "its header says that text is burned in"
    elif stated != "NO" and text(dataset, "SOPClassUID").startswith(SECONDARY_CAPTURE):
        burned_in = "it is a secondary capture, which often shows text"
    elif stated != "NO" and text(dataset, "Modality") in SCREEN_MODALITIES:
        burned_in = "ultrasound and endoscopy often show the patient's name"
    ids = all_of(
        *("PatientID", "OtherPatientIDs", "AccessionNumber", "StudyID", "AdmissionID"),
        *("PatientAddress", "PatientTelephoneNumbers", "InstitutionName", "InstitutionAddress"),
    )
    return Identifying(all_of(*NAMES, *STAFF), date_of(dataset, "PatientBirthDate"), ids, burned_in)


def _descendants(item: "Dataset") -> Iterator["Dataset"]:
    for child in item.get("ContentSequence") or ():
        yield child
        yield from _descendants(child)
