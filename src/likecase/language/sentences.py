"""Cut a report into sentences, and tell which section each belongs to."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

ReportSection = Literal["indication", "preamble", "findings", "impression"]
"""The preamble holds the technique, comparisons and advice: all that is neither asked nor found."""

HEADINGS: dict[ReportSection, str] = {
    "indication": (
        r"(?:(?:clinical|patient|relevant|medical|past) )*(?:indications?|history|hx)"
        r"(?: (?:for|of) (?:the )?\w+|(?: and | ?/ ?)\w+)?"
        r"|clinical(?: (?:information|info|details|data|question|statement|context|notes?))?"
        r"|reasons?(?: for (?:the )?\w+)?|question|(?:chief )?complaint|(?:signs and )?symptoms"
        r"|request|(?:referring|admitting|provisional) diagnosis"
    ),
    "preamble": (
        r"comparisons?(?: stud\w+| exam\w*)?|(?:prior|previous) (?:stud\w+|exam\w*|findings)"
        r"|technique|protocol|exam(?:ination)?|(?:current )?procedure(?: descriptions?)?"
        r"|recommendations?"
    ),
    "findings": r"findings?|report|results?|observations?|description|comments?",
    "impression": (
        r"(?:findings(?: and | ?/ ?)|final )?(?:impressions?|conclusions?|diagnosis)"
        r"|summary|opinion|interpretation|assessment|addendum"
    ),
}
_NAMES = "|".join(f"(?P<{section}>{names})" for section, names in HEADINGS.items())
HEADING = rf"(?i)(?:{_NAMES})[ \t*]*(?::|(?P<bare>(?=\r?\n)|(?= - )))"
HEADING_START = re.compile(r"[A-Z](?<!\w.)|(?:^|[\n.:?;])[ \t*#]*[a-z]")
"""A heading starts with a capital, or else where a line or a sentence does."""
END = re.compile(
    r"[.!?;。\n](?:(?<=[;。\n])|(?<=\w\?)\?*(?=\s)|(?<=[.!])"
    r"(?<!\bvs\.)(?<!\bDr\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bapprox\.)[.!]*(?=\s|[A-Z][a-z]))"
)
ANY_LETTER = re.compile(r"[^\W\d_]")
CONTINUED = re.compile(r"(?:,|\b(?:no|not|of|or|nor|and|for|without|to|the|any|is|are))$", re.I)
WRAPPED = 50
"""A line of this many characters may have been broken for its length."""


class Sentence(NamedTuple):
    text: str
    """With single spaces for its line breaks."""
    section: ReportSection


def sentences(report: str) -> list[Sentence]:
    """Return a report's sentences, without its headings. Text under none counts as findings."""
    headings = list(_headings(report))
    sections: list[ReportSection] = [next(s for s in HEADINGS if found[s]) for found in headings]
    starts = [found.start() for found in headings] + [len(report)]
    found = [Sentence(text, "findings") for text, _ in _split(report[: starts[0]])]
    for number, (heading, section) in enumerate(zip(headings, sections, strict=True)):
        parts = list(_split(report[heading.end() : starts[number + 1]]))
        own = len(parts)
        if section in ("indication", "preamble") and "findings" not in sections[number:]:
            # The findings may follow without a heading: on the next line, or else at once.
            breaks = [at for at, (_, ends_line) in enumerate(parts[:-1], 1) if ends_line]
            own = breaks[0] if breaks else own if sections[number + 1 :] else 1
        found += [Sentence(text, section) for text, _ in parts[:own]]
        found += [Sentence(text, "findings") for text, _ in parts[own:]]
    return found


def _headings(report: str) -> Iterator[re.Match[str]]:
    """Yield the headings. One without a colon must have a capital, and start its line."""
    end = 0
    for start in HEADING_START.finditer(report):
        if (at := start.end() - 1) >= end and (found := re.compile(HEADING).match(report, at)):
            starts_line = report[max(at - 8, 0) : at].rstrip(" \t*#")[-1:] in ("", "\n")
            if found["bare"] is None or (starts_line and report[at].isupper()):
                end = found.end()
                yield found


def _split(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each sentence, and whether a line ends with it."""
    if not text:
        return
    lines = [" ".join(line.split()) for line in text.splitlines()]
    joined = "".join(
        line + (" " if _runs_on(line, following) else "\n")
        for line, following in pairwise([*lines, ""])
    )
    start = 0
    for end in END.finditer(joined):
        sentence = joined[start : end.end()].strip()
        start = end.end()
        if ANY_LETTER.search(sentence):
            yield sentence, "\n" in joined[start - 1 : start + 1]


def _runs_on(line: str, following: str) -> bool:
    """Tell whether a line break falls inside a sentence."""
    if not (line and following) or re.match(r"[-*•]|\d+[.)] |[\w /]{1,30}:", following):
        return False
    if CONTINUED.search(line[-9:]) and not re.search(r": no$", line[-4:], re.IGNORECASE):
        return True
    if following[0].islower():
        return len(line) >= WRAPPED or not line[0].islower()
    return len(line) >= WRAPPED and (following[:3].isupper() or following[0].isdigit())
