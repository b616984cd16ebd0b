"""Synonyms and abbreviations: the starter list, and the lines that a user adds to it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice, product

from likecase.errors import QueryError
from likecase.language.words import stems

Name = tuple[str, ...]
"""The stems of a word, or of several that name one thing."""

DISEASE = re.compile(r".{3}(?:itis|osis|oses|omas?|megaly|ectasis|pathy|iasis|a?emia|cele)$", re.I)
"""Endings that make a word a finding, though it is not listed."""
MOST_VARIANTS = 64


class Vocabulary:
    """Names by their meanings. `synonyms.txt` shows the form of the text."""

    def __init__(self, *texts: str) -> None:
        self._finds: dict[Name, dict[Name, None]] = defaultdict(dict)
        self.findings: dict[Name, str] = {}
        """The name to show, for each name of a finding."""
        self.phrases: frozenset[Name] = frozenset()
        """The names whose words must stand together, in their order."""
        for text in texts:
            self._read(text)
        self._longest = max(map(len, self._finds), default=1)

    def __contains__(self, name: Name) -> bool:
        return name in self._finds

    def variants(self, name: Name) -> list[Name]:
        """Return all that a search for a name finds, itself first."""
        found = dict.fromkeys([name, *self._finds.get(name, ())])
        for each in list(found):
            choices = [[(word,), *self._finds.get((word,), ())] for word in each]
            for parts in islice(product(*choices), MOST_VARIANTS) if len(each) > 1 else ():
                found[tuple(word for part in parts for word in part)] = None
        return list(found)

    def names_in(self, words: Sequence[str]) -> Iterator[range]:
        """Cut a run of stems into the longest listed names, and single words."""
        start = 0
        while start < len(words):
            ends = range(min(start + self._longest, len(words)), start + 1, -1)
            end = next((e for e in ends if tuple(words[start:e]) in self._finds), start + 1)
            yield range(start, end)
            start = end

    def _read(self, text: str) -> None:
        are_findings = True
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if line in ("[findings]", "[words]"):
                are_findings = line == "[findings]"
            elif line and not line.startswith("#"):
                same, _, kinds = line.partition(">")
                names, narrower = ([stems(n) for n in part.split(",")] for part in (same, kinds))
                if not all(names) or ">" in kinds:
                    raise QueryError(
                        f"line {number} of the synonyms must be names with commas between, and "
                        f"perhaps kinds of them after >, but is {line[:60]!r}"
                    )
                self.phrases |= set(map(stems, re.findall('"(.+?)"', line)))
                # A name that is listed already brings its synonyms along.
                shown = next((self.findings[n] for n in names if n in self.findings), None)
                found = [*names, *filter(None, narrower)]
                found += [each for name in names for each in self._finds.get(name, ())]
                names += [name for name, own in self.findings.items() if own == shown]
                for name in names:
                    self._finds[name].update(dict.fromkeys(found))
                    if are_findings:
                        self.findings[name] = shown or same.split(",")[0].strip()


def starter() -> str:
    """Return the synonyms that come with likecase."""
    return files("likecase.language").joinpath("synonyms.txt").read_text(encoding="utf-8")


@cache
def common_words() -> frozenset[str]:
    """Return the stems of the words that reports are full of, and that name no finding."""
    return frozenset(stems(files("likecase.language").joinpath("common.txt").read_text("utf-8")))


@lru_cache(8)
def vocabulary(own: str = "") -> Vocabulary:
    """Return the starter with a user's own lines."""
    return Vocabulary(starter(), own)
