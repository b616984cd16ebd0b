"""Tell the log what the present request has shown, and what it asked for."""

from collections.abc import Iterable
from functools import cache
from itertools import groupby

from likecase.language.vocabulary import starter
from likecase.language.words import WORD, stem, stems
from likecase.records import ID_FIELDS, MEASUREMENTS, REPORT
from likecase.render.anonymous import CODES, FINDINGS, NUMBERS
from likecase.store.access_log import current_activity

KNOWN_FIELDS = {*FINDINGS, *CODES, *NUMBERS, *ID_FIELDS, *MEASUREMENTS, REPORT, "date"}
LEFT_OUT = "…"


def note_images(images: Iterable[int]) -> None:
    """Note stored images that a request shows, or asks about."""
    if activity := current_activity.get():
        activity.images.update(images)


def note_export(images: Iterable[int], *, identified: bool) -> None:
    """Note the images of a file, and whether it has more than the fields that are safe."""
    note_images(images)
    if activity := current_activity.get():
        fields = "fields that may identify" if identified else "safe fields only"
        activity.detail = "; ".join(filter(None, (activity.detail, fields)))


def note_search(subject: str | None, text: str | None, fields: Iterable[str]) -> None:
    """Note what a search was made with, in words that come with likecase alone.

    Anything else that a user typed may name a patient, even one who was erased before.
    """
    if activity := current_activity.get():
        typed = WORD.findall(text or "")
        words = [word.lower() if stem(word) in _listed_words() else LEFT_OUT for word in typed]
        names = sorted({name if name in KNOWN_FIELDS else LEFT_OUT for name in fields})
        said = " ".join(word for word, _ in groupby(words))
        parts = {"with": subject, "words": said, "filters": ", ".join(names)}
        activity.detail = "; ".join(f"{name}: {part}" for name, part in parts.items() if part)


@cache
def _listed_words() -> frozenset[str]:
    lines = (line for line in starter().splitlines() if not line.startswith("#"))
    return frozenset(word for line in lines for word in stems(line) if word.isalpha())
