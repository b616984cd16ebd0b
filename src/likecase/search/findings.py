"""Find what the hits' reports affirm far more often than the rest of the archive's do."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from likecase.language.assertions import read
from likecase.language.expression import SCOPES, Statement, Term
from likecase.language.sentences import sentences
from likecase.language.snippets import best_match
from likecase.language.vocabulary import DISEASE, Name, Vocabulary, common_words
from likecase.language.words import stems
from likecase.records import REPORT, Hit
from likecase.store.catalog import Catalog

FEWEST_CASES = 2
FAR_COMMONER = 2.0
CHANCE = 0.01
"""The most likely that so many hits may say it by chance: Fisher's exact test, one-sided."""
CANDIDATES, MOST_FINDINGS = 60, 8
NOUNLIKE = re.compile(r"[^\W\d]{4,}(?<![^a]ly)(?<!ally)")
"""A word that is neither short nor an adverb."""


@dataclass(frozen=True)
class Finding:
    """Something that the hits' reports say far more often than the archive's."""

    name: str
    cases: int
    """How many of the hits' cases affirm it, surely or not."""
    of: int
    """How many of the hits' cases have a report."""
    in_archive: float
    """The share of all reported cases that affirm it."""
    sentences: dict[int, str]
    """For a hit of each such case, by its id, the sentence with the finding in square brackets."""

    def __str__(self) -> str:
        return f"{self.name}: {self.cases} of {self.of}, against {self.in_archive:.1%} overall"


def common_findings(catalog: Catalog, hits: Sequence[Hit]) -> list[Finding]:
    """Return the findings, the least likely to be chance first. Each case counts once."""
    with catalog.read():
        keys = catalog.cases.keys([hit.id for hit in hits])
        firsts = {keys[h.id]: h for h in reversed(hits) if REPORT in h.fields and h.id in keys}
        reports = {hit.id: str(hit.fields[REPORT]) for hit in reversed(firsts.values())}
        if len(reports) < FEWEST_CASES:
            return []
        terms, counts = catalog.reports.case_counts()
        total, tested = int(counts.sum()), []
        for name, statement, is_listed in _candidates(catalog.reports.vocabulary, reports):
            matches = {i: best_match(report, statement) for i, report in reports.items()}
            said = {image: match.snippet for image, match in matches.items() if match}
            overall = int(
                counts[terms.searchsorted(catalog.reports.matching(statement).terms)].sum()
            )
            elsewhere = (overall - len(said)) / max(total - len(reports), 1)
            if len(said) >= max(FAR_COMMONER * elsewhere * len(reports), FEWEST_CASES):
                chance = _chance(len(said), len(reports), max(overall, len(said)), total)
                finding = Finding(name, len(said), len(reports), overall / total, said)
                # Among so many ordinary words, some always stand out by chance.
                if chance <= CHANCE / (1 if is_listed else CANDIDATES):
                    tested.append((is_listed, chance, finding))
    return _distinct(tested)


def _candidates(
    vocabulary: Vocabulary, reports: dict[int, str]
) -> Iterator[tuple[str, Statement, bool]]:
    """Yield the names that most reports affirm, and whether each is known to be a finding."""
    holders: dict[Name, set[int]] = defaultdict(set)
    shown: dict[Name, tuple[str, bool]] = {}
    for image, report in reports.items():
        for name, spelt, is_listed in _names(vocabulary, report):
            holders[name].add(image)
            shown.setdefault(name, (spelt, is_listed))
    ranked = sorted(holders, key=lambda name: (not shown[name][1], -len(holders[name]), name))
    for name in [name for name in ranked if len(holders[name]) >= FEWEST_CASES][:CANDIDATES]:
        term = Term.named(name, vocabulary)
        yield shown[name][0], Statement((term,), SCOPES[""]), shown[name][1]


def _names(vocabulary: Vocabulary, report: str) -> Iterator[tuple[Name, str, bool]]:
    """Yield the listed findings that a report affirms, and its uncommon words and their pairs."""
    common = common_words()
    for sentence in sentences(report):
        for affirmed, run in groupby(read(sentence), lambda word: word.assertion in SCOPES[""]):
            words = list(run) if affirmed else []
            own = [word.stem for word in words]
            uncommon = []
            for span in vocabulary.names_in(own):
                name, word = tuple(own[span.start : span.stop]), words[span.start]
                spelt = sentence.text[word.start : word.end].lower()
                if listed := vocabulary.findings.get(name):
                    yield stems(listed), listed, True
                elif NOUNLIKE.fullmatch(spelt) and not (name[0] in common or name in vocabulary):
                    uncommon.append((span.start, word))
                    yield name, spelt, bool(DISEASE.search(spelt))
            for (at, first), (later, second) in pairwise(uncommon):
                if later == at + 1 and not second.pause:
                    pair = sentence.text[first.start : second.end].lower()
                    yield (first.stem, second.stem), pair, False


def _chance(among_hits: int, hits: int, overall: int, total: int) -> float:
    """Return the upper tail of the hypergeometric distribution."""

    def ways(count: int, chosen: int) -> float:
        if not 0 <= chosen <= count:
            return -math.inf
        return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)

    return sum(
        math.exp(ways(overall, count) + ways(total - overall, hits - count) - ways(total, hits))
        for count in range(among_hits, hits + 1)
    )


def _distinct(tested: list[tuple[bool, float, Finding]]) -> list[Finding]:
    """Leave out words that only ever stand in the sentences of a better or a longer finding."""
    kept: list[tuple[float, Finding]] = []
    covered: set[tuple[int, str]] = set()
    unmarked = str.maketrans("", "", "[]")
    for is_listed, chance, finding in sorted(
        tested, key=lambda t: (not t[0], t[1], -len(t[2].name))
    ):
        own = {(image, text.translate(unmarked)) for image, text in finding.sentences.items()}
        repeats = any(finding.name in other.name.split() for _, other in kept)
        if (is_listed and not repeats) or len(own - covered) >= FEWEST_CASES:
            kept.append((chance, finding))
            covered |= own
    return [finding for _, finding in sorted(kept, key=lambda each: each[0])][:MOST_FINDINGS]
