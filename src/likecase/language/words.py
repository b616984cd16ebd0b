"""Cut text into words, and bring their spellings and endings to one stem."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

UNSPACED = "\u0e00-\u0eff\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
"""Scripts without breaks between words. Each of their characters is indexed as a word."""
LETTER = rf"[^\W_{UNSPACED}]"
MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0970-\u0dff"
WORD = re.compile(rf"(?i:non-)?{LETTER}(?:{LETTER}|[{MARKS}])*(?:['\u2019]s\b)?|[{UNSPACED}]")
UNINDEXED = frozenset({"the", "of", "is", "are", "was", "were", "an", "in", "at", "there"})

SPELLINGS = [
    (re.compile(british), american)
    for british, american in (
        (r"[ao]e(?=..)", "e"),  # haemorrhage, oedema
        (r"(?<=pn)oea", "ea"),
        (r"(?<=...)our", "or"),
        (r"(?<=..[tb])re(s?)$", r"er\1"),  # centre, fibres
        (r"(?<=....)is(e[ds]?|ing|ations?)$", r"iz\1"),
        (r"^disk", "disc"),
        (r"^leuc", "leuk"),
        (r"^grey", "gray"),
        (r"^artef", "artif"),
        (r"coele", "cele"),
    )
]
PLURALS = (
    *(("ies", "y"), ("oraces", "orax"), ("pices", "pex"), ("tices", "tex"), ("ices", "ix")),
    *(("ae", "a"), ("omata", "oma"), ("amina", "amen"), ("sses", "ss"), ("uses", "us")),
    *(("ss", "ss"), ("us", "us"), ("is", "is"), ("i", "us"), ("s", "")),
)
ENDINGS = (
    *(("ification", "if"), ("ified", "if"), ("ific", "if"), ("ify", "if")),
    *(("osis", "os"), ("otic", "os"), ("asis", "as"), ("asia", "as"), ("tatic", "tas")),
    *(("ematous", "ema"), ("emic", "emia"), ("ophic", "ophy"), ("agic", "ag"), ("itic", "itis")),
    *(("ation", "at"), ("ative", "at"), ("ction", "ct"), ("ctive", "ct"), ("stion", "st")),
    *(("osity", "ous"), ("ement", ""), ("ing", ""), ("ed", ""), ("e", ""), ("um", "a")),
)
"""Lighter than Porter's rules, which part "metastasis" from "metastases" and "emboli" from
"embolus", but join "organ" with "organizing"."""
SHORTEST_STEM = 3
FALSE_FRIENDS = {
    **dict.fromkeys([("mass", "effect"), ("mass", "index"), ("strok", "volum")], 0),
    **dict.fromkeys([("lateral", "mass"), ("muscl", "mass"), ("cystic", "fibros")], 1),
    **dict.fromkeys([("subcutaneous", "emphysema"), ("surgical", "emphysema")], 1),
}
"""Pairs of stems that do not name the finding in them, with the place of that word."""


def folded(word: str) -> str:
    """Return a word in lower case and American spelling, without accents or a possessive."""
    plain = unicodedata.normalize("NFKD", word).casefold().replace("æ", "ae").replace("œ", "oe")
    plain = unicodedata.normalize("NFC", re.sub(r"['\u2019]s$|[\u0300-\u036f]", "", plain))
    plain = re.sub(r"[^a-z0-9\x80-\U0010ffff]|\s", "", plain)
    for british, american in SPELLINGS:
        plain = british.sub(american, plain)
    return plain


@lru_cache(2**16)
def stem(word: str) -> str:
    """Return what a word shares with its other forms, or "" for one that is not indexed."""
    plain = folded(word)
    if plain in UNINDEXED:
        return ""
    if not plain.isalpha():
        return plain
    for rules in (PLURALS, ENDINGS):
        for ending, replacement in rules:
            shorter = plain.removesuffix(ending) + replacement
            if plain.endswith(ending) and len(shorter) >= SHORTEST_STEM:
                plain = shorter
                break
    return re.sub(r"(?<=..)([lnprt])\1$", r"\1", plain)  # scarring, swelling


def stems(text: str) -> tuple[str, ...]:
    """Return the stems of a text's indexed words, in order."""
    return tuple(in_context([own for own in map(stem, WORD.findall(text)) if own]))


def in_context(run: list[str]) -> list[str]:
    """Give the word of each of `FALSE_FRIENDS` that misleads a stem of its own."""
    found = list(run)
    for at, pair in enumerate(pairwise(run)):
        if (misleading := FALSE_FRIENDS.get(pair)) is not None:
            found[at + misleading] = "".join(pair)
    return found


def has_word(text: str, word: str) -> bool:
    """Tell whether a word occurs with no letter or digit beside it. A last `*` is any ending."""
    return _whole_word(word).search(text) is not None


@lru_cache(256)
def _whole_word(word: str) -> re.Pattern[str]:
    start = word.removesuffix("*")
    before = f"(?<!{LETTER})" if re.match(LETTER, start) else ""
    after = f"(?!{LETTER})" if re.match(LETTER, word[-1:]) else ""
    return re.compile(before + re.escape(start) + after)
