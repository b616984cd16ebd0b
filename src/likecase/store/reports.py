"""The full-text index of reports, in FTS5, and the ranking of its matches.

A row is one sentence, so that words can be required to share one. Its rowid holds the report's
term and all that ranking needs, so a search reads nothing but FTS5's lists of rowids.
"""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, contains
from likecase.language.assertions import Assertion, read
from likecase.language.expression import NEAR, Either, Expression, Statement, Term, parse
from likecase.language.sentences import Sentence, sentences
from likecase.language.vocabulary import Vocabulary, vocabulary
from likecase.records import REPORT, Value
from likecase.store.database import AMONG, BATCH, Database, listed

REVISION = f"1 {unicodedata.unidata_version}"
"""Raise it when `language` reads a report otherwise. The index keeps no text, and a row can only
be deleted by giving the same words again, so an index of another revision is built anew."""
INDEXED_BY, UNMERGED, CHANGES = "reports indexed by", "reports unmerged", "report changes"
"""Settings: the revision, whether rows were deleted since the last merge, and a counter."""

# A rowid's bits, from the lowest: length (3), impression (1), hedged (1), row (15), term.
LENGTH, IMPRESSION, HEDGED, ROW_SHIFT, TERM_SHIFT = 0b111, 1 << 3, 1 << 4, 5, 20
MOST_ROWS = 1 << (TERM_SHIFT - ROW_SHIFT)
PREFIXES = {
    Assertion.AFFIRMED: "",
    Assertion.HEDGED: "",
    Assertion.MENTIONED: "#",
    Assertion.DENIED: "!",
}
"""Most mentions of a finding deny it. As other tokens, they cost a search for it nothing."""
GAP = " _" * NEAR
WEIGHTS = np.array(
    [(2 if bits & IMPRESSION else 1) / (0.5 + (bits & LENGTH) / 6) for bits in range(HEDGED)]
)
"""What a sentence counts, by its lowest bits: more in the impression, and less if it is long."""
SATURATION = 1.2
"""BM25's k1."""


class ReportMatches(NamedTuple):
    """The reports that match, by their terms, which ascend."""

    terms: Integers
    scores: Floats
    hedged: Booleans

    @property
    def distances(self) -> Floats:
        """Under 0.5 for a report that is sure, and from there to 1 for one that hedges."""
        return np.asarray(0.5 * self.hedged + 0.5 / (1 + self.scores))

    def where(self, kept: Booleans) -> "ReportMatches":
        return ReportMatches(self.terms[kept], self.scores[kept], self.hedged[kept])


class Reports:
    """Indexes and searches reports. Each is known by its term, so equal texts are one report."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def __len__(self) -> int:
        return int(self._db.setting("reports") or 0)

    def any(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM terms WHERE name = ? LIMIT 1", REPORT))

    def ever(self) -> bool:
        """Tell whether the archive has had a report, though all may have been removed."""
        return bool(self._db.setting(CHANGES))

    # Synonyms

    @property
    def synonyms(self) -> str:
        """The lines that a user has added to the starter."""
        return str(self._db.setting("synonyms") or "")

    def set_synonyms(self, text: str) -> None:
        Vocabulary(text)
        with self._db.write():
            self._db.set("synonyms", text)

    @property
    def vocabulary(self) -> Vocabulary:
        return vocabulary(self.synonyms)

    def parse(self, text: str) -> Expression:
        return parse(text, self.vocabulary)

    # Searching

    def matching(
        self, expression: Expression, one_in: Mapping[Statement, float] = {}
    ) -> ReportMatches:
        """Return the reports that match. Scores are BM25's, with sentences counted by weight.

        `one_in` says how rare statements are in a larger collection: one report in so many.
        """
        if isinstance(expression, Statement):
            return self._stating(expression, one_in.get(expression))
        if isinstance(expression, Either):
            return _joined([self.matching(e, one_in) for e in expression.options], every=False)
        found = _joined([self.matching(each, one_in) for each in expression.wanted], every=True)
        for unwanted in expression.unwanted:
            found = found.where(~contains(self.matching(unwanted).terms, found.terms))
        return found

    def images_of(self, terms: Integers) -> tuple[Integers, Integers]:
        """Return the term and the id of each image that has one of these reports, by term."""
        sql = f"SELECT term, image FROM postings WHERE term {AMONG}"
        return self._db.pairs(sql, listed(terms))

    def case_counts(self) -> tuple[Integers, Integers]:
        """Return the term of every report, ascending, and how many cases have each."""
        sql = (
            "SELECT id, CASE images WHEN 1 THEN 1 ELSE"
            " (SELECT count(DISTINCT coalesce(study, -series)) FROM postings"
            " JOIN images ON images.id = image JOIN series ON series.id = series"
            " WHERE term = terms.id) END FROM terms WHERE name = ?"
        )
        return self._db.cached("report cases", lambda: self._db.pairs(sql, REPORT), until=CHANGES)

    def _stating(self, statement: Statement, one_in: float | None) -> ReportMatches:
        db, wanted = self._db, statement.assertions
        query = " OR ".join(
            "(" + " AND ".join(_query(term, prefix) for term in statement.terms) + ")"
            for prefix in dict.fromkeys(PREFIXES[each] for each in wanted)
        )
        rows = db.ids("SELECT rowid FROM sentences WHERE sentences MATCH ?", query)
        if Assertion.HEDGED not in wanted:
            rows = rows[rows & HEDGED == 0]
        if not len(rows):
            return ReportMatches(rows, np.zeros(0), np.zeros(0, bool))
        terms, hedged = rows >> TERM_SHIFT, rows & HEDGED > 0
        starts = np.flatnonzero(np.r_[True, terms[1:] != terms[:-1]])
        only_hedged = np.logical_and.reduceat(hedged, starts)
        weights = WEIGHTS[rows & (HEDGED - 1)]
        sure = np.add.reduceat(weights * ~hedged, starts)
        weight = np.where(only_hedged, np.add.reduceat(weights, starts), sure)
        rarity = math.log1p(one_in or len(self) / len(starts))
        return ReportMatches(terms[starts], rarity * weight / (weight + SATURATION), only_hedged)

    # Keeping the index. Call these inside a write, after the terms have changed.

    def change(
        self, *, new: Sequence[tuple[int, Value]] = (), gone: Sequence[tuple[int, Value]] = ()
    ) -> None:
        """Enter and delete reports, each as (term, text)."""
        db = self._db
        db.count(CHANGES)
        if not self.is_current():
            self.rebuild()
            return
        if gone:
            sql = "INSERT INTO sentences (sentences, rowid, words) VALUES ('delete', ?, ?)"
            db.execute_many(sql, _rows(sorted(gone)))
            db.set(UNMERGED, 1)
        db.execute_many("INSERT INTO sentences (rowid, words) VALUES (?, ?)", _rows(sorted(new)))
        db.count("reports", len(new) - len(gone))

    def is_current(self) -> bool:
        return bool(self._db.setting(INDEXED_BY) == REVISION)

    def rebuild(self) -> None:
        db, after = self._db, 0
        db.execute("INSERT INTO sentences (sentences) VALUES ('delete-all')")
        for name, value in ((INDEXED_BY, REVISION), (UNMERGED, 0), ("reports", 0)):
            db.set(name, value)
        sql = "SELECT id, value FROM terms WHERE id > ? AND +name = ? ORDER BY id LIMIT ?"
        while batch := db.execute(sql, after, REPORT, BATCH).fetchall():
            self.change(new=batch)
            after = batch[-1][0]

    def purge(self) -> None:
        """Drop the words of deleted reports, which FTS5 keeps until its segments are merged."""
        if self._db.setting(UNMERGED):
            self._db.execute("INSERT INTO sentences (sentences) VALUES ('optimize')")
            self._db.set(UNMERGED, 0)

    def agrees(self) -> bool:
        """Tell whether the index is of this revision, and has as many reports as there are."""
        count = self._db.value("SELECT count(*) FROM terms WHERE name = ?", REPORT)
        return count == len(self) and (self.is_current() or not count)


def _rows(reports: Iterable[tuple[int, Value]]) -> Iterator[tuple[int, str]]:
    for term, text in reports:
        rows = [row for sentence in sentences(str(text)) for row in _rows_of(sentence)]
        for number, (bits, words) in enumerate(list(dict.fromkeys(rows))[:MOST_ROWS]):
            yield term << TERM_SHIFT | number << ROW_SHIFT | bits, words


@lru_cache(2**14)
def _rows_of(sentence: Sentence) -> list[tuple[int, str]]:
    """Return a row without the hedged words, and one with them if there are any."""
    words = read(sentence)
    bits = min(len(words) // 4, LENGTH) | IMPRESSION * (sentence.section == "impression")

    def spelt(*left_out: Assertion) -> str:
        return "".join(
            GAP * word.pause
            + (" _" if word.assertion in left_out else f" {PREFIXES[word.assertion]}{word.stem}")
            for word in words
        )

    sure, whole = spelt(Assertion.HEDGED), spelt()
    return [(bits, sure)] + [(bits | HEDGED, whole)] * (whole != sure)


def _query(term: Term, prefix: str) -> str:
    """Spell a term for FTS5. Stems hold no quotation mark."""

    def spelt(name: tuple[str, ...]) -> str:
        words = [f'"{prefix}{word}"' for word in name]
        if len(words) > 1 and not term.is_phrase(name):
            return f"NEAR({' '.join(words)}, {NEAR + len(words) - 2})"
        return " + ".join(words) + "*" * (term.kind == "prefix")

    # Where one word will do, a longer name that holds it adds nothing but work.
    single = {name[0] for name in term.variants if len(name) == 1}
    needed = (name for name in term.variants if len(name) == 1 or single.isdisjoint(name))
    return "(" + " OR ".join(map(spelt, needed)) + ")"


def _joined(parts: Sequence[ReportMatches], *, every: bool) -> ReportMatches:
    """Return the reports that are in every part, or in any, with their scores added."""
    terms = reduce(np.union1d, (part.terms for part in parts))
    scores, present, sure = np.zeros((3, len(terms)))
    for part in parts:
        at = terms.searchsorted(part.terms)
        scores[at] += part.scores
        present[at] += 1
        sure[at] += ~part.hedged
    needed = len(parts) if every else 1
    return ReportMatches(terms, scores, sure < needed).where(present >= needed)
