"""Read reports from DICOM SR and text files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from likecase.errors import NotAnImageError, ReadError
from likecase.io.entry import Entry, opaque_key
from likecase.io.identifying import identifying
from likecase.io.limits import MAX_TEXT_BYTES, check_text_length
from likecase.io.parts import open_entry
from likecase.io.sheets import decoded
from likecase.io.table import NO_HEADER, read_table
from likecase.records import Location

if TYPE_CHECKING:
    from pydicom import Dataset

TEXT_NAME = re.compile(r"(?!\._)(.+)\.txt", re.IGNORECASE)
STRUCTURED = re.compile(r"\((Basic Text|Enhanced|Comprehensive( 3D)?|Extensible) SR\)")
"""How the DICOM reader names the classes that a report can have. Dose and CAD have others."""
DOSE_REPORT = "113701"
"""The title of a dose report, which older scanners write as an Enhanced SR (PS3.16 Annex D)."""
CONTEXT = ("HAS OBS CONTEXT", "HAS ACQ CONTEXT")
"""The relationships of an SR's items that say who observed, and how. They are not read."""


class ReportFile(NamedTuple):
    """A report's text, with the keys that lead to its study."""

    text: str
    """Of an SR, without the names in its own header."""
    key: str
    """Opaque, and the same for each version of one report."""
    accession: str
    study: str = ""
    """As in `Header.study_uid`."""
    patient: str = ""
    issuer: str = ""


def may_be_report(location: Location, reason: str) -> bool:
    """Tell whether a file that gave no image is worth reading as a report."""
    return bool(accession_in_name(location) or STRUCTURED.search(reason))


def accession_in_name(location: Location) -> str | None:
    """Return the accession number that a text file would be named for."""
    return found[1].strip() if (found := TEXT_NAME.fullmatch(Path(location).name)) else None


def looks_like_report(location: Location, reason: str = "") -> bool:
    """Tell an SR, or a text file with a number in its name, from a README or a licence."""
    return any(map(str.isdigit, accession_in_name(location) or "")) or bool(
        STRUCTURED.search(reason)
    )


def is_text_report(location: Location) -> bool:
    """Tell a text file that the user named from a case table, whose name may end in .txt too."""
    if not looks_like_report(location):
        return False
    try:
        return not any(row.path or row.fields for row in read_table(location))
    except ReadError as error:
        return NO_HEADER in error.reason


def read_text(path: Path) -> str:
    """Return a small text file, in any of the encodings that a case table may have."""
    entry = Entry(path)
    entry.check_exists()
    return _text_of(entry)


def read_report(location: Location, member: str) -> ReportFile:
    """Read a text file or an SR. Raises ReadError if it holds no report."""
    with open_entry(location, member) as entry:
        if (accession := accession_in_name(entry.location)) is None:
            with entry.guard():
                report = _structured(entry)
        else:
            report = ReportFile(_text_of(entry).strip(), opaque_key(accession.lower()), accession)
        if not report.text:
            raise NotAnImageError(entry.location, "a report without text")
        return report


def _text_of(entry: Entry) -> str:
    with entry.guard(), entry.open() as stream:
        check_text_length(len(content := stream.read(MAX_TEXT_BYTES + 1)))
        return "\n".join(decoded(content).splitlines())


def is_dose_report(dataset: "Dataset") -> bool:
    from likecase.io.dicom.dataset import text, values

    titles = values(dataset, "ConceptNameCodeSequence")
    return any(text(title, "CodeValue") == DOSE_REPORT for title in titles)


def _structured(entry: Entry) -> ReportFile:
    from likecase.io.dicom.dataset import open_dataset, text, uid_key
    from likecase.io.dicom.fields import object_fields

    dataset = open_dataset(entry)
    if is_dose_report(dataset):
        raise NotAnImageError(entry.location, "DICOM without pixels (a dose report)")
    check_text_length(len(whole := "\n".join(_lines(dataset))))
    fields = object_fields(dataset)
    return ReportFile(
        identifying(dataset).scrub(whole.strip()),
        opaque_key(text(dataset, "SOPInstanceUID") or entry.location),
        str(fields.get("accession", "")),
        uid_key(dataset, "StudyInstanceUID") or "",
        *(str(fields.get(name, "")) for name in ("patient", "issuer")),
    )


def _lines(parent: "Dataset", heading: str = "") -> Iterator[str]:
    """Yield an SR's content as headings and statements (PS3.3 C.17.3).

    Who observed it, and its dates, names, UIDs and coordinates, are left out.
    """
    from likecase.io.dicom.dataset import text, values

    def meaning(item: "Dataset", keyword: str = "ConceptNameCodeSequence") -> str:
        return " ".join(text(code, "CodeMeaning") for code in values(item, keyword))

    def value_of(item: "Dataset") -> str:
        if text(item, "RelationshipType") in CONTEXT:
            return ""
        measured = (
            f"{text(each, 'NumericValue')} {text(unit, 'CodeValue')}"
            for each in values(item, "MeasuredValueSequence")
            for unit in values(each, "MeasurementUnitsCodeSequence")
        )
        typed = "\n".join(text(item, "TextValue").splitlines())
        return typed or meaning(item, "ConceptCodeSequence") or " ".join(measured)

    def modifies(item: "Dataset") -> bool:
        return text(item, "RelationshipType") == "HAS CONCEPT MOD"

    for item in values(parent, "ContentSequence"):
        name = meaning(item)
        if text(item, "ValueType") == "CONTAINER":
            if inner := list(_lines(item, name)):
                yield from [f"{name}:"] * bool(name) + inner
        elif not modifies(item) and (value := value_of(item)):
            # A code's modifiers, such as its side or that it is absent, belong in its sentence.
            modifiers = filter(
                None, map(value_of, filter(modifies, values(item, "ContentSequence")))
            )
            said = ", ".join([value, *modifiers])
            is_repeated = name.lower() in heading.lower() or (heading and name == "Finding")
            yield said if is_repeated else f"{name}: {said}"
            yield from _lines(item, heading)
