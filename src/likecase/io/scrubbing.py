"""Take known names and a birth date out of typed text, in any script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby, permutations

HAN_AND_HANGUL = "\u3005-\u3007\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
UNSPACED = f"{HAN_AND_HANGUL}\u3041-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Scripts with no breaks between words: those two, kana, Thai, Lao, Burmese and Khmer."""
SPACED_LETTER = rf"[^\W\d_{UNSPACED}]"
LONGEST_WHOLE_WORD = 4
"""Shorter names are only taken as whole words: "Li" must not cost "liver" its start."""

_LARGE = str.maketrans("ぁぃぅぇぉっゃゅょゎ", "あいうえおつやゆよわ")
KANA = _LARGE | {code: chr(code - 0x60).translate(_LARGE) for code in range(0x30A1, 0x30F7)}
"""To large hiragana. One name is typed in either syllabary, and old systems have no small kana."""
ERAS = {"大正|民[國国]|T": 1911, "昭和|S": 1925, "平成|H": 1988, "令和|R": 2018}
"""The year before each Japanese or Taiwanese era's first."""


def scrub_text(text: str, names: Iterable[str], born: date | None = None) -> str:
    """Replace each part of the names, and the birth date, by `*`.

    Text that holds none comes back as it is. Other text comes back in NFKC, in which full-width
    and half-width characters are the ordinary ones.
    """
    plain = unicodedata.normalize("NFKC", text)
    patterns = {pattern for name in names for pattern in _name_patterns(name)}
    folded = plain.translate(KANA)
    secret: set[int] = set()
    for pattern in (*patterns, *(_date_patterns(born) if born else ())):
        for found in re.finditer(pattern, folded, re.IGNORECASE):
            secret.update(range(*found.span()))
    if not secret:
        return text
    runs = groupby(range(len(plain)), secret.__contains__)
    return "".join("*" if hidden else "".join(plain[at] for at in run) for hidden, run in runs)


def _name_patterns(name: str) -> Iterator[str]:
    # "=" parts the alphabetic, ideographic and phonetic spellings (PS3.5 6.2.1.2).
    for spelling in unicodedata.normalize("NFKC", name).translate(KANA).split("="):
        parts = [(kind, "".join(run)) for kind, run in groupby(spelling, _script) if kind]
        for kind, part in parts:
            if kind == "unspaced":
                yield r"\s?".join(part)
            elif len(part) > LONGEST_WHOLE_WORD:
                yield part
            elif len(part) > 1:
                yield f"(?<!{SPACED_LETTER}){part}(?!{SPACED_LETTER})"
        # A name in pinyin is often run together, as in "LiNa".
        if len(spaced := [part for kind, part in parts if kind == "spaced" and part[1:]]) > 1:
            joined = "|".join(first + second for first, second in permutations(spaced[:4], 2))
            yield f"(?<!{SPACED_LETTER})(?:{joined})(?!{SPACED_LETTER})"
        if len(parts) == 1 and re.fullmatch(f"[{HAN_AND_HANGUL}]{{2,}}", whole := parts[0][1]):
            # Nothing says where the family name ends, so take it in each usual place.
            cuts = (1,) if len(whole) == 2 else (1, 2) if len(whole) == 3 else (2, 3)
            yield from (whole[:cut] for cut in cuts)
            yield from (whole[cut:] for cut in cuts if len(whole[cut:]) > 1 or len(whole) == 2)


def _script(character: str) -> str | None:
    """Return "spaced" or "unspaced" for a letter or its mark, and None for anything else."""
    if unicodedata.category(character)[0] not in "LM":
        return None
    return "unspaced" if re.match(f"[{UNSPACED}]", character) else "spaced"


def _date_patterns(born: date) -> Iterator[str]:
    years = [f"(?:{born.year // 100})?{born:%y}"]
    years += [f"(?:{era}) ?0?{born.year - last}" for era, last in ERAS.items() if born.year > last]
    year, month, day = (
        f"(?:{'|'.join(years)})[年년]?",
        f"0?{born.month}[月월]?",
        f"0?{born.day}[日일]?",
    )
    for order in ((year, month, day), (day, month, year), (month, day, year)):
        yield r"[-./]? ?".join(order)
