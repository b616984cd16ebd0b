"""Pick the line of a report that a hit shows."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from likecase.language.assertions import Assertion, Word, read
from likecase.language.expression import Expression, sought
from likecase.language.sentences import Sentence, sentences

LONGEST = 160
"""Characters, beyond which a sentence is cut around its match."""
LEAD = 50
MOST_SENTENCES = 3
UNMARKED = str.maketrans("[]", "()")


class SnippetMatch(NamedTuple):
    snippet: str
    """With each match in square brackets. The report's own become round ones."""
    assertion: Assertion


def best_match(report: str, expression: Expression) -> SnippetMatch | None:
    """Return the surest sentence for each thing that is sought, the impression's if it has one."""
    parts = sentences(report)
    marked: dict[int, set[int]] = {}
    levels = []
    for statement in sought(expression):
        found = [
            (max(read(sentence)[at].assertion for at in places), sentence.section, number, places)
            for number, sentence in enumerate(parts)
            if (places := statement.matched(read(sentence)))
        ]
        if found:
            level, _, number, places = min(found, key=lambda f: (f[0], f[1] != "impression"))
            marked.setdefault(number, set()).update(places)
            levels.append(level)
    if not marked:
        return None
    shown = [mark(parts[number], sorted(marked[number])) for number in sorted(marked)]
    return SnippetMatch(" … ".join(shown[:MOST_SENTENCES]), max(levels))


def headline(report: str) -> str:
    """Return the start of a report's impression, or else of its findings."""
    parts = sentences(report)
    for sections in (("impression",), ("findings",), ("indication", "preamble")):
        if text := " ".join(part.text for part in parts if part.section in sections):
            return _cut(text.translate(UNMARKED), LONGEST)
    return ""


def mark(sentence: Sentence, places: Sequence[int]) -> str:
    """Return a sentence with some of its words in square brackets, given their indexes."""
    text, words = sentence.text.translate(UNMARKED), read(sentence)
    runs: list[list[Word]] = [
        [words[at] for _, at in run]
        for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    ]
    first = runs[0][0].start
    start = text.find(" ", first - LEAD, first) + 1 if len(text) > LONGEST and first > LEAD else 0
    start = max(start, first - LEAD) if len(text) > LONGEST else 0
    shown, last = "…" * bool(start), start
    for run in runs:
        if run[0].start - start > 2 * LONGEST:
            break
        shown += f"{text[last : run[0].start]}[{text[run[0].start : run[-1].end]}]"
        last = run[-1].end
    return shown + _cut(text[last:], max(LONGEST - len(shown), LEAD))


def _cut(text: str, length: int) -> str:
    return (
        text if len(text) <= length else (text[:length].rpartition(" ")[0] or text[:length]) + "…"
    )
