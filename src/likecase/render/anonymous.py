"""Decide what an export without identifiers may hold, and strip hits down to that."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from likecase.io.cells import typed
from likecase.io.scrubbing import scrub_text
from likecase.records import Fields, Hit, Value

FINDINGS = (
    *("label", "class", "diagnosis", "finding", "pathology", "histology", "category"),
    *("grade", "stage", "malignancy", "birads"),
)
CODES = (
    *("modality", "body_part", "laterality", "view", "plane", "sex", "role"),
    *("sequence", "kernel", "manufacturer", "split", "fold"),
)
NUMBERS = (
    *("age", "slice_thickness", "echo_time", "repetition_time", "field_strength", "kvp"),
    *("rows", "columns"),
)
NOTE = "collection_note"
"""The name under which a saved case's note is listed, picked and written."""
COLLECTION_NAME = "collection_name"
"""The same for a collection's own name, which is the title of its sheet."""
UNLISTED = "not known to be safe"

OLDEST_AGE = 89
"""Greater ages are rare enough to single a person out (45 CFR 164.514(b)(2)(i)(C))."""
LARGEST_NUMBER = 99_999
MOST_DIGITS, MOST_WORDS, MOST_BYTES = 3, 6, 64
"""In a finding or a code, such as C71.9 or "invasive ductal carcinoma"."""
SHORT_ID = 3
"""An id of up to so many characters is only looked for as a whole word."""
EXAMPLES = 3

MONTH = (
    "(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    "(r?uary|ch|il|e|y|ust|t|t?ember|ober)?(?![a-z])"
)
DATE_OR_GREAT_AGE = re.compile(
    rf"{MONTH}\W*\d|\d\w*\W*{MONTH}|(?<![a-z])\d+/\d|\d[月월]|(9\d|1[01]\d)\W?(y|[歳岁歲세])",
    re.IGNORECASE,
)
ID_FIELD = re.compile(r"patient|subject|accession|mrn|(^|[\W_])u?id$")
NAME_FIELD = re.compile(r"(patient|first|last|sur|given|family|full|^)[\W_]?name$|^patient$")


@dataclass(frozen=True)
class ExportField:
    """A field of the exported hits, and whether it goes out unasked."""

    name: str
    withheld: str | None
    """Why it stays unless it is picked. None if it is safe."""
    examples: list[str]


def review_fields(hits: Sequence[Hit]) -> list[ExportField]:
    """Judge each field of some hits: the safe ones first.

    A field is safe if it is on the allow-list and every value looks as such a field's should,
    since a table may put anything in any column. One doubtful value withholds the whole field.
    """
    rows = [fields_with_note(hit) for hit in hits]
    doubts: dict[str, str | None] = {}
    for row in rows:
        doubts |= {name: _doubt(name, row) for name in row if not doubts.get(name)}
    reviewed = []
    for name in dict.fromkeys([*FINDINGS, *CODES, *NUMBERS, *doubts]):
        values = dict.fromkeys(str(_exported(name, row[name])) for row in rows if name in row)
        if values:
            reviewed.append(ExportField(name, doubts[name], list(values)[:EXAMPLES]))
    return sorted(reviewed, key=lambda field: field.withheld is not None)


def chosen_fields(safe: Iterable[str], include: Iterable[str], exclude: Iterable[str]) -> set[str]:
    """Return the names of the fields that go out, given those that a person picked or unpicked."""
    picked, unpicked = ({name.strip().lower() for name in names} for names in (include, exclude))
    return picked.union(safe) - unpicked


def anonymise(hit: Hit, names: Collection[str]) -> Hit:
    """Return a hit with its picture, its geometry and the named fields, and no other text."""
    return Hit(
        hit.id,
        "",
        hit.frame,
        {name: _exported(name, value) for name, value in hit.fields.items() if name in names},
        distance=hit.distance,
        exact=hit.exact,
        weak=hit.weak,
        archive=hit.archive,
        box=hit.box,
        region=hit.region and replace(hit.region, label=None),
        size_mm=hit.size_mm,
        heat=hit.heat,
        details={"note": hit.details.get("note")} if NOTE in names else {},
        shape=hit.shape,
        affine=hit.affine,
        spacing=hit.spacing,
        # A dose report or a screen save is a picture of text, with the patient's name in it.
        thumbnail=None if hit.fields.get("role") == "screen" else hit.thumbnail,
    )


def fields_with_note(hit: Hit) -> Fields:
    """Return a hit's fields, and its note in a collection as one more."""
    return hit.fields | {NOTE: note} if (note := hit.details.get("note")) else hit.fields


def _exported(name: str, value: Value) -> Value:
    """Give an age in whole years, since one in days tells a birthday."""
    if name != "age" or isinstance(age := typed(str(value)), str):
        return value
    return int(age) if int(age) <= OLDEST_AGE else f"{OLDEST_AGE + 1} or over"


def _doubt(name: str, row: Fields) -> str | None:
    """Return why a field's value may identify its patient, or None."""
    text = unicodedata.normalize("NFKC", str(row[name]))
    if name in NUMBERS:
        plausible = not isinstance(number := typed(text), str) and 0 <= number <= LARGEST_NUMBER
        return None if plausible else "a value is not a measurement"
    if name not in (*FINDINGS, *CODES):
        return UNLISTED
    if _repeats_identity(text, row):
        return "a value repeats an id or a name"
    if sum(map(str.isdigit, text)) > MOST_DIGITS or DATE_OR_GREAT_AGE.search(text):
        return "a value may be a date, an id or an age"
    if len(text.split()) > MOST_WORDS or len(text.encode()) > MOST_BYTES or set(text) & {*"\n@。"}:
        return "a value is free text"
    return None


def _repeats_identity(text: str, row: Fields) -> bool:
    folded = text.casefold()
    ids = [str(value).casefold() for name, value in row.items() if ID_FIELD.search(name)]
    # An id such as "glioma_12" is no name, and must not cost the label "glioma".
    names = [
        value
        for name, value in row.items()
        if NAME_FIELD.search(name) and isinstance(value, str) and not re.search(r"\d", value)
    ]
    return scrub_text(text, names) != text or any(
        len(each) > SHORT_ID or re.search(rf"(?<![a-z0-9]){re.escape(each)}(?![a-z0-9])", folded)
        for each in ids
        if each in folded
    )
