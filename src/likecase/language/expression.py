"""Parse what a person types into the search box, and find where a sentence matches it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple, NoReturn

from likecase.errors import QueryError
from likecase.language.assertions import Assertion, Word
from likecase.language.vocabulary import DISEASE, Name, Vocabulary
from likecase.language.words import UNSPACED, WORD, folded, in_context, stem, stems

LONGEST_TEXT, MOST_WORDS, DEEPEST = 1000, 64, 10
NEAR = 3
"""How many other words may lie among those of a listed name, as in "heart is mildly enlarged"."""
SCOPES = {
    "": (Assertion.AFFIRMED, Assertion.HEDGED),
    "certain": (Assertion.AFFIRMED,),
    "denied": (Assertion.DENIED,),
    "indication": (Assertion.MENTIONED,),
    "any": tuple(Assertion),
}
TOKEN = re.compile(
    rf'(?P<scope>(?i:{"|".join(filter(None, SCOPES))})):|"(?P<phrase>[^"]*)"|[(),"]'
    r'|(?<![^\s(])-(?=[^\W\d]|["(])|[^\s(),"]+'
)
OPERATORS = {"and": "AND", ",": "AND", "or": "OR", "not": "NOT", "-": "NOT", "without": "NOT"}
ADJECTIVE = re.compile(r"(?:ed|ic|al|ive|ous|ant)$", re.IGNORECASE)


class Term(NamedTuple):
    """A name with its synonyms, any of which will do."""

    variants: tuple[Name, ...]
    kind: Literal["near", "phrase", "prefix"] = "near"
    phrases: frozenset[Name] = frozenset()
    """The variants that are phrases, whatever the kind."""

    @classmethod
    def named(cls, name: Name, vocabulary: Vocabulary) -> "Term":
        return cls(tuple(vocabulary.variants(name)), phrases=vocabulary.phrases)

    def is_phrase(self, name: Name) -> bool:
        return self.kind == "phrase" or name in self.phrases


@dataclass(frozen=True)
class Statement:
    """Terms that one sentence must all hold."""

    terms: tuple[Term, ...]
    assertions: tuple[Assertion, ...]

    def matched(self, words: Sequence[Word]) -> list[int]:
        """Return the indexes of a sentence's words that match, or none unless all terms do."""
        own = [word.stem if word.assertion in self.assertions else "" for word in words]
        found = [[at for places in _places(term, own) for at in places] for term in self.terms]
        return sorted({at for places in found for at in places}) if all(found) else []


@dataclass(frozen=True)
class Either:
    """Matches if any option does: OR."""

    options: tuple["Expression", ...]


@dataclass(frozen=True)
class Every:
    """Matches if all that is wanted does, and nothing that is unwanted: AND and NOT."""

    wanted: tuple["Expression", ...]
    unwanted: tuple["Expression", ...]


Expression = Statement | Either | Every


def parse(text: str, vocabulary: Vocabulary) -> Expression:
    """Read words, "phrases", prefixes*, OR, AND, NOT, brackets, and scopes such as `denied:`."""
    if not isinstance(text, str):
        raise QueryError(f"the words to search for must be text, not {type(text).__name__}")
    if len(text) > LONGEST_TEXT or len(stems(text)) > MOST_WORDS:
        raise QueryError(
            f"the text is past the limit of {MOST_WORDS} words or {LONGEST_TEXT:,} characters"
        )
    return _Parser(text, vocabulary).whole()


def sought(expression: Expression) -> Iterator[Statement]:
    """Yield the statements that a match may hold, and not those that rule one out."""
    if isinstance(expression, Statement):
        yield expression
    else:
        for part in expression.options if isinstance(expression, Either) else expression.wanted:
            yield from sought(part)


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._text, self._vocabulary = text, vocabulary
        straight = re.sub("[\u201c\u201d\u201e]", '"', text)
        self._tokens = [found[0] for found in TOKEN.finditer(straight)][::-1]

    def whole(self) -> Expression:
        if '"' in self._tokens:
            self._refuse("a quotation mark is not closed")
        expression = self._either("", 0)
        if self._tokens:
            self._refuse("a bracket is closed that was not opened")
        return expression

    def _refuse(self, why: str) -> NoReturn:
        raise QueryError(f"cannot search for {self._text!r}: {why}")

    def _next(self) -> str:
        token = self._tokens[-1] if self._tokens else ""
        return OPERATORS.get(token.lower(), token)

    def _either(self, scope: str, depth: int) -> Expression:
        options = [self._every(scope, depth)]
        while self._next() == "OR":
            self._tokens.pop()
            # In "no mass or cyst", the denial holds for both.
            last = options[-1]
            denied = isinstance(last, Statement) and last.assertions == SCOPES["denied"]
            options.append(self._every("denied" if denied else scope, depth))
        return options[0] if len(options) == 1 else Either(tuple(options))

    def _every(self, scope: str, depth: int) -> Expression:
        wanted: list[Expression] = []
        unwanted: list[Expression] = []
        while self._next() not in ("", "OR", ")"):
            if self._next() == "AND":
                self._tokens.pop()
            elif self._next() == "NOT":
                self._tokens.pop()
                if not (parts := self._operand(scope, depth)):
                    self._refuse("NOT needs a word after it")
                unwanted.append(parts[0] if len(parts) == 1 else Every(tuple(parts), ()))
            else:
                wanted += self._operand(scope, depth)
        if not wanted:
            advice = "; for reports that deny it, write no in its place" if unwanted else ""
            self._refuse(
                ("NOT needs words before it" if unwanted else "a word is missing") + advice
            )
        return Every(tuple(wanted), tuple(unwanted)) if wanted[1:] or unwanted else wanted[0]

    def _operand(self, scope: str, depth: int) -> list[Expression]:
        if named := _scope_of(self._next()):
            scope = named
            self._tokens.pop()
        if self._next() != "(":
            return list(self._statements(scope))
        if depth == DEEPEST:
            self._refuse(f"brackets are nested past the limit of {DEEPEST}")
        self._tokens.pop()
        inner = self._either(scope, depth + 1)
        if not self._tokens:
            self._refuse("a bracket is not closed")
        self._tokens.pop()
        return [inner]

    def _statements(self, scope: str) -> Iterator[Statement]:
        """Read a run of words. They share a sentence, up to where a second finding is named."""
        terms: list[Term] = []
        has_finding = False
        for term, is_finding in self._terms():
            if is_finding and has_finding:
                yield Statement(tuple(terms), SCOPES[scope])
                terms = []
            if term.kind == "phrase" and term.variants[0][0] == "no":  # As in "no effusion".
                scope = "denied"
            terms.append(term)
            has_finding = has_finding or is_finding
        if terms:
            yield Statement(tuple(terms), SCOPES[scope])

    def _terms(self) -> Iterator[tuple[Term, bool]]:
        """Yield each term of a run of words, and whether it names a finding."""
        words: list[str] = []
        while self._next() not in ("", "(", ")", *OPERATORS.values()):
            if _scope_of(token := self._next()):
                break
            self._tokens.pop()
            own = [word for word in WORD.findall(token) if stem(word)]
            if own and (token[0] == '"' or re.search(f"[{UNSPACED}]", token)):
                yield from self._named(words)
                words = []
                yield Term((stems(token),), "phrase"), self._is_finding(own)
            elif own and token.endswith("*"):
                yield from self._named([*words, *own[:-1]])
                words = []
                yield Term(((folded(own[-1]),), (stem(own[-1]),)), "prefix"), False
            else:
                words += own
        yield from self._named(words)

    def _named(self, words: list[str]) -> Iterator[tuple[Term, bool]]:
        own = in_context(list(map(stem, words)))
        for span in self._vocabulary.names_in(own):
            term = Term.named(tuple(own[span.start : span.stop]), self._vocabulary)
            yield term, self._is_finding(words[span.start : span.stop])

    def _is_finding(self, words: list[str]) -> bool:
        """Tell whether some words name a finding.

        An adjective, as in "calcified nodule", belongs to the word that follows.
        """
        listed = stems(" ".join(words)) in self._vocabulary.findings
        return bool(listed or DISEASE.search(words[-1])) and not ADJECTIVE.search(words[-1])


def _scope_of(token: str) -> str:
    name = "denied" if token.lower() == "no" else token.lower()[:-1] * token.endswith(":")
    return name if name in SCOPES else ""


def _places(term: Term, words: Sequence[str]) -> Iterator[Sequence[int]]:
    """Yield the indexes of each occurrence of a term among stems."""
    for name in term.variants:
        if term.kind == "prefix":
            yield from ([at] for at, word in enumerate(words) if word.startswith(name[0]))
        elif name[0] not in words:
            continue
        elif term.is_phrase(name):
            spans = (range(at, at + len(name)) for at in range(len(words)))
            yield from (span for span in spans if tuple(words[span.start : span.stop]) == name)
        else:
            reach = len(name) + NEAR
            for first in (at for at, word in enumerate(words) if word in name):
                window = range(first, min(first + reach, len(words)))
                nearest = [[at for at in window if words[at] == word][:1] for word in name]
                yield from product(*nearest)
