"""Tell which words of an English sentence are affirmed, hedged, denied or only mentioned.

As in NegEx and ConText (Chapman et al. 2001, Harkema et al. 2009), a cue governs the words after
or before it, up to the end of its clause.
"""

import re
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from likecase.language.sentences import Sentence
from likecase.language.words import WORD, stem, stems


class Assertion(IntEnum):
    """What a sentence says of a word. Where several cues govern it, the highest holds."""

    AFFIRMED = 0
    HEDGED = 1
    MENTIONED = 2
    """In the indication, the history or advice, and so not a finding of this study."""
    DENIED = 3


class Word(NamedTuple):
    """An indexed word, with its place in its sentence."""

    stem: str
    start: int
    end: int
    assertion: Assertion
    pause: bool
    """Whether punctuation parts it from the word before."""


SEEN = (
    r"(?:seen|identified|present|visuali[sz]ed|visible|evident|apparent|demonstrated|detected"
    r"|appreciated|noted|observed|found|shown|suspected|confirmed|depicted|reproduced)"
)
ADVERBS = r"(?:(?:\w+ly|now|again|also|been|be|since|well) )*"
CHANGE = r"(?:change[ds]?|increased?|decreased?|progress\w+|improve\w+|growth|worsen\w+|differ\w+)"
EXCLUDED = r"(?:excluded|ruled out)"
NOT = r"(?:not|cannot|can't|\w+n't)"

CUES = {
    # Phrases that look like the cues below, and are none. They are tried first.
    "neutral": (
        rf"(?:no|not|without) (?:(?:significant|appreciable|substantial|interval|\w+ly) )*{CHANGE}"
        r"(?= (?:in|of|since|from|to|compared|is|was)\b|\W*$|,)"
        rf"|not {ADVERBS}{SEEN} (?:previously|before|(?:on|in) (?:the )?(?:prior|previous|earlier))"
        rf"|not (?:previously|(?:as )?well) {SEEN}|not only|no doubt|gram negative"
        r"|(?:with (?:and|or) )?without (?:(?:iv|intravenous|oral) )?(?:contrast|gadolinium)"
        r"|(?:partial|incomplete|near|nearly|almost|some|slight)"
        r"(?:[ -](?:complete|interval|total))* (?:resolution|clearing)"
        r"|(?:high|low|spatial)[ -]resolution"
        rf"|(?:partially|partly|incompletely|nearly|almost|mostly|largely|not) {ADVERBS}"
        r"(?:yet )?(?:resolved|cleared)"
    ),
    "hedge_back": (
        rf"{NOT} {ADVERBS}{EXCLUDED}|(?:difficult|hard|impossible) to exclude(?=\W*$)"
        rf"|(?:is|are|remains?|seems?) {ADVERBS}(?:also |most |more |less )?(?:an? )?"
        r"(?:possible|possibility|probable|likely|suspected|suggested|questioned|favou?red"
        r"|considered|considerations?|equivocal|in the differential)(?=\W*$|,| and | but | given )"
        rf"|(?:may|might|could) {ADVERBS}(?:present|considered|have (?:this|a similar) appearance)"
    ),
    "deny_back": (
        rf"(?:{NOT}|no longer) {ADVERBS}{SEEN}"
        rf"|(?:is|are|was|were|been) {ADVERBS}(?:{EXCLUDED}|absent)"
        rf"|(?:has|have|had|is|are|was|were) {ADVERBS}(?:resolved|cleared|removed|disappeared)"
        rf"|(?:resolved|absent|unlikely|{EXCLUDED})(?=\W*$|,)"
        r"|(?<=[:?-] )(?:none|no|nil|negative|absent)(?: seen| identified)?(?=\W*$|,)"
    ),
    "hedge": (
        rf"(?:{NOT}|unable to|difficult to) {ADVERBS}(?:exclude|rule out)"
        r"|possibl[ey]|probabl[ey]|likely|perhaps|maybe|may|might|could|presum\w+|suspect\w*"
        r"|suspicio\w+|suggest\w*|question\w*|query|equivocal|borderline|favou?r\w*|apparent"
        r"|(?:concern\w*|worrisome) for|differential|consider(?:ations?)?|possibilit\w+|either"
    ),
    "hedge_both": r"versus|vs|and/or",
    "deny": (
        rf"{NOT}(?: {ADVERBS}(?:show|demonstrate|reveal))?|no|neither|nor|never|without|w/o|nil"
        r"|(?:negative|-ve) for|(?:free|clear|absence|lack|resolution|clearing|removal) of"
        r"|resolved|absent|denie[sd]|rather than|unlikely|fail(?:s|ed)? to \w+|rules out|excludes"
    ),
    "mention": (
        r"(?:history|hx) of|h/o|r/o|rule out|to (?:exclude|evaluate|assess|detect)|if|in case of"
        r"|(?:evaluat|assess|screen|correlat|look|monitor|sensitiv)\w* (?:\w+ ){0,2}for"
        r"|(?:evaluation|detection|exclusion) of(?! th)|risk (?:of|for)"
    ),
    "stop": (
        r"but|however|although|though|yet|except|(?:apart|aside) from|other than|besides|whereas"
        r"|despite|otherwise|which|there (?:is|are|has|have|remains?)|shows|demonstrates|reveals"
        r"|(?:following|after|since|status post|s/p)"
    ),
}
CUE = (
    r"\b(?:" + "|".join(f"(?P<{kind}>{cue})" for kind, cue in CUES.items()) + r")\b"
    r"|(?P<query>\?(?= ?\w))"
)
"""It is compiled when it is first used, which every command would otherwise wait for."""
FORWARD = {
    "deny": Assertion.DENIED,
    "mention": Assertion.MENTIONED,
    **dict.fromkeys(("hedge", "hedge_both", "query"), Assertion.HEDGED),
}
BACKWARD = {
    "deny_back": Assertion.DENIED,
    "hedge_back": Assertion.HEDGED,
    "hedge_both": Assertion.HEDGED,
}
JOINT = re.compile(r",|\band\b|\bwith\b|[()]| - ")
"""Where a list goes on, or else a new statement starts."""
NEW_STATEMENT = re.compile(
    r" *(?:and |with )?(?:the|an?|stable|unchanged|persist\w+|residual|redemonstrat\w+|again"
    r"|mild\w*|moderate\w*|severe\w*|marked\w*|minimal\w*|slight\w*|small|tiny|trace|large|only"
    r"|multiple|several|scattered|old|chronic|known|left|right|bilateral|normal|just|\d\w*)\b"
    rf"|[^,]*\b(?:is|are|has|have|remains?|appears?|persists?)\b(?! {ADVERBS}{SEEN})"
)
LIST_ENDS_IN_OR = re.compile(r"(?:(?!\b(?:is|are|no|with)\b).)*\bn?or\b")
ENDED = "removal of", "resolution of", "clearing of"
PAUSE = re.compile(r"[,:()]")
AT_LEAST = [bytes(max(held, level) for held in range(256)) for level in Assertion]
MOST_JOINTS = 40
LONGEST = 2000
"""Characters that a cue can govern. It bounds the work on text that has no full stops."""


@lru_cache(2**14)
def read(sentence: Sentence) -> tuple[Word, ...]:
    """Return a sentence's indexed words, each with what the sentence asserts of it."""
    text = sentence.text
    if sentence.section in ("indication", "preamble"):
        levels = bytearray([Assertion.MENTIONED]) * len(text)
    else:
        # One letter has a lower case of two, which would shift every position after it.
        plain = text.replace("İ", "I").lower().replace("\u2019", "'")
        parts = (plain[start : start + LONGEST] for start in range(0, len(plain), LONGEST))
        levels = bytearray().join(map(_levels, parts))
    words, last = [], 0
    spans = (found.span() for found in WORD.finditer(text) if stem(found[0]))
    for own, (start, end) in zip(stems(text), spans, strict=True):
        pause = PAUSE.search(text, last, start) is not None
        words.append(Word(own, start, end, Assertion(levels[start]), pause))
        last = end
    return tuple(words)


def _levels(text: str) -> bytearray:
    """Return the `Assertion` of each character."""
    levels = bytearray([text.endswith("?")]) * len(text)
    cues = list(re.finditer(CUE, text))
    stops = [cue for cue in cues if cue.lastgroup == "stop"]

    def govern(start: int, end: int, level: Assertion) -> None:
        levels[start:end] = levels[start:end].translate(AT_LEAST[level])

    for cue in cues:
        kind = cue.lastgroup or ""
        if kind in FORWARD:
            end = next((stop.start() for stop in stops if stop.start() >= cue.end()), len(text))
            govern(cue.start(), _scope_end(text, cue.end(), end), FORWARD[kind])
        if kind in BACKWARD:
            before = (stop.end() for stop in reversed(stops) if stop.end() <= cue.start())
            govern(_scope_start(text, next(before, 0), cue.start()), cue.end(), BACKWARD[kind])
    return levels


def _scope_end(text: str, start: int, end: int) -> int:
    """Follow a list, as in "no mass, large effusion or fracture", up to a new statement."""
    for joint in islice(JOINT.finditer(text, start, end), MOST_JOINTS):
        rest = text[joint.end() : end]
        if joint[0] == ")" and "(" not in text[start : joint.start()]:
            return joint.start()
        if joint[0] in "()" or not text[start : joint.start()].strip():
            continue
        if joint[0] == ",":
            listed = LIST_ENDS_IN_OR.match(rest) is not None
        else:  # What is taken out or clears up is often named with its side or its size.
            listed = joint[0] == "and" and text[:start].endswith(ENDED) and rest[1:4] != "the"
        if not listed and NEW_STATEMENT.match(rest):
            return joint.start()
    return end


def _scope_start(text: str, start: int, end: int) -> int:
    """Go back over a list, as in "a mass, cyst or stone is not seen", to its first item."""
    listed = False
    for joint in list(JOINT.finditer(text, start, end))[:-MOST_JOINTS:-1]:
        rest = text[joint.end() : end]
        if joint[0] == ")" or not re.search(r"\w", rest) or (joint[0] == "(" and ")" in rest):
            continue
        has_verb = re.search(
            r"\b(?:is|are|has|have|persists?|remains?)\b", text[start : joint.start()]
        )
        listed = listed or bool(re.search(r"\bn?or\b", rest))
        if joint[0] == "and":
            listed = bool(re.search(r"\b(?:are|have|were)\b", text[joint.end() : end + 5]))
        if has_verb or not listed or joint[0] in ("with", "("):
            return joint.end()
    return start
