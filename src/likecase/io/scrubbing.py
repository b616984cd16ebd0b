"""Take known names and a birth date out of typed text, in any script."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby, permutations

HAN_AND_HANGUL = re.compile(
    "[\u3005-\u3007\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af]+"
)
OTHER_UNSPACED = re.compile("[\u3041-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
"""Kana, Thai, Lao, Burmese and Khmer. Like those two, they have no breaks between words."""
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
    folded = plain.translate(KANA)
    patterns = [pattern for name in names for pattern in _name_patterns(name)]
    patterns += [(pattern, False) for pattern in (_date_patterns(born) if born else ())]
    secret: set[int] = set()
    for pattern, whole_word in patterns:
        for found in re.finditer(pattern, folded, re.IGNORECASE):
            neighbours = folded[: found.start()][-1:] + folded[found.end() :][:1]
            if not (whole_word and "spaced" in map(_script, neighbours)):
                secret.update(range(*found.span()))
    if not secret:
        return text
    runs = groupby(range(len(plain)), secret.__contains__)
    return "".join("*" if hidden else "".join(plain[at] for at in run) for hidden, run in runs)


def _name_patterns(name: str) -> Iterator[tuple[str, bool]]:
    """Yield the pattern of each part of a name, and whether it counts only as a whole word."""
    # "=" parts the alphabetic, ideographic and phonetic spellings (PS3.5 6.2.1.2).
    for spelling in unicodedata.normalize("NFKC", name).translate(KANA).split("="):
        parts = [(script, "".join(run)) for script, run in groupby(spelling, _script) if script]
        words = [part for script, part in parts if script == "spaced" and len(part) > 1]
        yield from ((word, len(word) <= LONGEST_WHOLE_WORD) for word in words)
        # A short name in pinyin is often run together, as in "LiNa".
        yield from ((first + second, True) for first, second in permutations(words[:3], 2))
        yield from ((r"\s?".join(part), False) for script, part in parts if script == "unspaced")
        if len(parts) == 1 and HAN_AND_HANGUL.fullmatch(whole := parts[0][1]):
            yield from ((part, False) for part in _likely_parts(whole))


def _likely_parts(whole: str) -> list[str]:
    """Cut a Chinese, Japanese or Korean name at each place where a family name often ends."""
    if len(whole) <= 2:
        return list(whole)
    cuts = (1, 2) if len(whole) == 3 else (2, 3)
    return [whole[:cut] for cut in cuts] + [whole[cut:] for cut in cuts if len(whole) - cut > 1]


def _script(character: str) -> str | None:
    """Return "spaced" or "unspaced" for a letter or its mark, and None for anything else."""
    if unicodedata.category(character)[0] not in "LM":
        return None
    unspaced = HAN_AND_HANGUL.match(character) or OTHER_UNSPACED.match(character)
    return "unspaced" if unspaced else "spaced"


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
