"""Take ids, dates, paths, UIDs and names out of text that a person has chosen to publish."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath

from likecase.io.identifying import Identifying
from likecase.io.scrubbing import scrub_text
from likecase.language.words import LETTER
from likecase.render.anonymous import MONTH, NAME_FIELD
from likecase.store.images import StoredImage

IDENTIFIER_FIELD = re.compile(
    r"^(patient|subject|issuer|series|study)$|accession|mrn|birth|(patient|subject|study|case)[\W_]?"
    r"(id|no|num\w*)$|uid$|(^|[\W_])(id|dob|ssn|date|path|file|filename|url|phone|email|address)($|[\W_])"
)
"""The names of fields that are identifiers, which cannot be picked."""
SHORTEST_ID = 3
"""A shorter one cannot be told from a size or a grade."""

DAY, YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
NOT_A_SIZE = r"(?![\d%]| ?(?:mm|cm|ml|cc|mg|ms|hu|m?gy|mbq)\b)"
PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<!\S)\S{0,200}(?:://|@|\\)\S*",  # URLs, e-mail addresses and Windows paths
        r"(?<![\w/])[~.]{0,2}/[^\s/]+/\S*",
        r"(?<!\S)\S{1,200}\.(?:dcm|ima|nii|gz|nrrd|mh[ad]|png|jpe?g|tiff?|zip|txt|csv|xlsx?|pdf)\b",
        r"(?<![\d.])\d+(?:\.\d+){3,}",  # UIDs
        r"(?<![\d./-])(?:\d{4}|[0-3]?\d)([-/.])[0-3]?\d\1(?:\d{4}|\d\d?)(?:T[\d:]+)?" + NOT_A_SIZE,
        rf"(?<!\d)(?:{DAY}[-/. ]*(?:of )?{MONTH}\.?(?:[-/, ]+(?:{YEAR}|\d\d\b)|{YEAR})?)",
        rf"{MONTH}[-/. ]*(?:{YEAR}|{DAY}(?:,? ?{YEAR})?){NOT_A_SIZE}",
        r"\b(?:january|february|march|april|june|july|august|september|october|november|december)\b",
        r"(?:(?<=\bon )|(?<=\bdated )|(?<=\bfrom )|(?<=\bsince ))[0-3]?\d/[0-3]?\d\b",
        r"(?:\d{1,4} ?[年년] ?)?\d{1,2} ?[月월](?: ?\d{1,2} ?[日일])?",
        r"(?<!\d)(?:\d{3}[-. ]\d{3,4}[-. ]\d{4}|\d{3}-\d\d-\d{4}|\(\d{3}\) ?\d{3}[-. ]\d{4})",
        r"(?<![a-z\d.])(?:[a-z]{1,8}-?)?\d{5,}[a-z\d]*",  # Any other id
        rf"(?<![\d.])(?:[01]?\d/)?{YEAR}(?:[-/][01]?\d)?{NOT_A_SIZE}",
        r"(?<![\d.])(?:9\d|1[01]\d)(?=\W?(?:years?|yrs?|y/?o|y\b|[歳岁歲세]))",
        r"(?:(?<=\bage )|(?<=\baged )|(?<=\bage: ))(?:9\d|1[01]\d)\b",
        r"\b(?-i:(?:Dr|DR|Mr|Mrs|MRS|Ms|Miss|Prof)\.? (?:[A-Z]\. ?)*[A-Z][\w'-]+)"
        r"(?-i: [A-Z][a-z'-]+)?",
    )
]


def is_identifier(field: str) -> bool:
    """Tell by its name whether a field is an id, a date, a path or a person's name."""
    return bool(IDENTIFIER_FIELD.search(field) or NAME_FIELD.search(field))


class Redactor:
    """Removes from text the known identifiers of some images, and all that looks like one."""

    def __init__(
        self, images: Iterable[StoredImage], headers: Iterable[Identifying], ids: Iterable[str]
    ) -> None:
        self._headers = set(headers)
        self._names: set[str] = set()
        known = {*ids, *(each for header in self._headers for each in header.ids)}
        for image in images:
            path = PurePath(image.path, image.member)
            numbered = (part for part in (*path.parts[-3:], path.stem) if re.search(r"\d\d", part))
            known |= {str(image.path), *numbered}
            # A table may have hidden the header's id behind one of its own.
            for name, value in (cell for own in image.layers.values() for cell in own.items()):
                if NAME_FIELD.search(name) and not re.search(r"\d", str(value)):
                    self._names.add(str(value))
                elif is_identifier(name):
                    known.add(str(value))
        spelt = (unicodedata.normalize("NFKC", each) for each in known if len(each) >= SHORTEST_ID)
        patterns = (
            re.escape(each) if len(each) > SHORTEST_ID else rf"(?<!\d){re.escape(each)}(?!{LETTER})"
            for each in sorted(spelt, key=len, reverse=True)
        )
        self._known = re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)

    def redact(self, text: str) -> str:
        """Replace each identifier by `*`."""
        text = self._known.sub("*", unicodedata.normalize("NFKC", text))
        for pattern in PATTERNS:
            text = pattern.sub("*", text)
        for header in self._headers:
            text = header.scrub(text)
        return re.sub(r"\*(?:[ ,^]*\*)+", "*", scrub_text(text, self._names))
