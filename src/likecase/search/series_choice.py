"""Find the series in a query's folder or zip, and choose one of them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from likecase.errors import QueryError
from likecase.io.entry import opaque_key
from likecase.io.walk import split_number
from likecase.records import Image, ImageDescriptors
from likecase.search.probe import Probe, SearchContext, Subject
from likecase.store.images import StoredImage
from likecase.wording import counted

ALL = "all"
NAMED = 12
"""How many series an error lists."""
TELLING = ("modality", "description", "plane", "date")


class SeriesChoice(NamedTuple):
    """One of the series in a query."""

    number: int
    """From 1, in the order of `likecase.read`."""
    description: str
    indices: list[int]
    is_scan: bool
    """False for a localiser, a dose screen or a mask."""

    def __str__(self) -> str:
        return f"{self.number}: {self.description} ({counted(len(self.indices), 'image')})"


def series_in(subjects: Sequence[Subject]) -> list[SeriesChoice]:
    """Group images into series. Loose pictures are one if they are plainly consecutive slices."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, each in enumerate(subjects):
        groups[each.header.series if isinstance(each, Image) else each.series].append(index)
    loose: dict[Hashable, list[Image]] = defaultdict(list)
    keys: dict[Hashable, list[Hashable]] = defaultdict(list)
    for key, (index, *others) in groups.items():
        if not others and isinstance(image := subjects[index], Image) and _is_picture(image):
            kind: Hashable = image.pixels.shape[:2], _family(image)
            loose[kind].append(image)
            keys[kind].append(key)
    for kind, pictures in loose.items():
        if _are_consecutive(pictures):
            groups[keys[kind][0]] += [groups.pop(key)[0] for key in keys[kind][1:]]
    return [
        SeriesChoice(
            number,
            _description(subjects[indices[0]]),
            indices,
            any(_role(subjects[index]) == "scan" for index in indices),
        )
        for number, indices in enumerate(groups.values(), 1)
    ]


def only_series(probes: Sequence[Probe]) -> list[int]:
    """Return the slices of the one series of scans; a scanner's folder holds other things too."""
    found = series_in([probe.subject for probe in probes])
    if len(found) > 1:  # Only its pixels tell that an image is blank.
        found = [s for s in found if any(probes[i].role == "scan" for i in s.indices)] or found
    if len(found) > 1:
        raise QueryError(f"the query holds {len(found):,} series; {_advice(found)}")
    return found[0].indices


def as_pick(text: str) -> int | str:
    """Read what was typed for `Query.pick`."""
    return int(text) if text.isdecimal() else text


def picked(
    context: SearchContext, subjects: Sequence[Subject], pick: int | str
) -> Sequence[Subject]:
    """Return the series that has this number, or these words in its description."""
    if isinstance(pick, str) and pick.strip().casefold() == ALL:
        return as_one_series(_with_pixels(context, subjects))
    found = series_in(subjects)
    if isinstance(pick, Integral) and not isinstance(pick, bool):
        chosen = [each for each in found if each.number == pick]
    elif isinstance(pick, str) and (words := pick.casefold().split()):
        chosen = [s for s in found if all(word in s.description.casefold() for word in words)]
        # "T1" must be able to name the series "T1" beside "T1 with contrast".
        whole = [s for s in chosen if " ".join(words) in s.description.casefold().split(", ")]
        chosen = whole or chosen
    else:
        raise QueryError(f"pick must be a series' number or words, but is {pick!r}")
    if len(chosen) != 1:
        count = len(chosen) or "none"
        raise QueryError(f"{pick!r} fits {count} of the query's series; {_advice(chosen or found)}")
    return [subjects[index] for index in chosen[0].indices]


def as_one_series(images: Sequence[Image]) -> list[Image]:
    """Return loose pictures as the slices of one series, less any masks among them."""
    if not all(map(_is_picture, images)):
        raise QueryError(
            f"pick={ALL!r} joins plain pictures, but the query has DICOM files or volumes"
        )
    scans = [image for image in images if image.header.role != "mask"] or images
    key = opaque_key(ALL, scans[0].header.series)
    return [replace(image, header=replace(image.header, series=key)) for image in scans]


def _with_pixels(context: SearchContext, subjects: Sequence[Subject]) -> list[Image]:
    from likecase.workers.originals import read_originals

    stored = [each for each in subjects if isinstance(each, StoredImage)]
    images = [each for each in subjects if isinstance(each, Image)]
    if len(stored) + len(images) < len(subjects):
        raise QueryError(f"pick={ALL!r} joins plain pictures, but the query has no pixels")
    return [*images, *read_originals(context.workers, stored)]


def _advice(found: Sequence[SeriesChoice]) -> str:
    listed = [str(each) for each in found[:NAMED]]
    listed += [f"and {len(found) - NAMED:,} more"] * (len(found) > NAMED)
    advice = (
        f"pick one by its number or its words, with --pick or Query(..., pick={found[0].number})"
    )
    if len(found) > 1 and all(len(each.indices) == 1 for each in found):
        advice += f", or pick {ALL} if they are the slices of one scan"
    return f"{advice}. {'; '.join(listed)}"


def _are_consecutive(pictures: Sequence[Image]) -> bool:
    from likecase.features.display import show
    from likecase.features.series.continuity import are_consecutive

    return are_consecutive(map(show, pictures))


def _is_picture(image: Image) -> bool:
    return image.affine is None and image.header.uid is None and image.header.study is None


def _family(image: Image) -> Hashable:
    """Return what a numbered file's name shares with its fellows. A zip's members have its name."""
    path = Path(str(image.path))
    numbered = split_number(path.name)
    is_mask = image.header.role == "mask"
    return path.parent, numbered[0] if numbered else path.name, is_mask


def _role(subject: Subject) -> str:
    return subject.header.role if isinstance(subject, Image) else subject.role


def _description(subject: Subject) -> str:
    if isinstance(subject, ImageDescriptors):
        return "a described series"
    fields = subject.fields
    told = [str(fields[name]) for name in TELLING if name in fields]
    if "description" not in fields and subject.path:
        told.insert(0, Path(subject.path).name)
    return ", ".join(told + [_role(subject)] * (_role(subject) != "scan")) or "no description"
