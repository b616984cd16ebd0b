"""Make one series of a folder of numbered pictures, if they are the slices of one scan.

Data sets number their unrelated pictures too, and a series counts as one patient's. So unless the
user says so, pictures are joined only if all of their folder is plainly one run of slices.
"""

import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import islice

import numpy as np

from likecase.arrays import batches
from likecase.io.entry import opaque_key
from likecase.io.walk import split_number
from likecase.records import Location, Problem, Report
from likecase.regions.lesions import link_lesions
from likecase.store.catalog import Catalog
from likecase.store.pictures import APART, JOINED, StoredPicture

MOST_PICTURES = 5000
"""A folder with more is a data set, and is not looked into."""
BATCH = 32

Run = list[tuple[int, StoredPicture]]
"""Pictures of one size whose names differ in a number alone, with that number, in order."""


def join_numbered(
    catalog: Catalog,
    sources: Sequence[Location],
    report: Report,
    *,
    after: int,
    as_series: bool | None,
) -> None:
    """Join numbered slices into series, in the folders with pictures newer than the id `after`.

    With `as_series`, the pictures in `sources` are joined, or set apart, whatever they show.
    """
    with catalog.read():
        told_of = () if as_series is None else sources
        named = catalog.images.of_sources(
            s for each in told_of for s in catalog.sources.under(each)
        )
        folders = dict.fromkeys(catalog.pictures.folders(after=after, among=named))
    told = set(named.tolist())
    changed: dict[int, tuple[str, int]] = {}
    for folder in folders:
        with catalog.read():
            most = None if len(named) else MOST_PICTURES + 1
            pictures = list(islice(catalog.pictures.in_folder(folder), most))
            for run in _runs(pictures) if len(pictures) != most else ():
                if own := [each for each in run if each[1].id in told]:
                    changed |= _as_told(catalog, own, report) if as_series else _apart(own)
                else:
                    changed |= _as_seen(catalog, run)
    if as_series and sources and not any(key.startswith(JOINED) for key, _ in changed.values()):
        reason = "as_series found no numbered pictures of one size and patient to join"
        report.failed += [] if report.failed else [Problem(sources[0], reason)]
    held = catalog.pictures.places(list(changed))
    if changed := {image: place for image, place in changed.items() if held.get(image) != place}:
        with catalog.write():
            catalog.filing.place_pictures(changed)
        link_lesions(catalog)


def _runs(pictures: Sequence[StoredPicture]) -> list[Run]:
    runs: dict[Hashable, Run] = defaultdict(list)
    for picture in pictures:
        if numbered := split_number(os.path.basename(picture.name)):
            runs[numbered[0], picture.size].append((numbered[1], picture))
    return [sorted(run) for run in runs.values()]


def _as_told(catalog: Catalog, run: Run, report: Report) -> dict[int, tuple[str, int]]:
    """Join a run because the user said so. Return each picture's series key and number."""
    if _patients(catalog, run) > 1:
        reason = "its pictures are those of different patients, so they were not made one series"
        report.failed.append(Problem(os.path.dirname(run[0][1].name), reason))
        return {}
    return _joined(run) if len(run) > 1 else {}


def _as_seen(catalog: Catalog, run: Run) -> dict[int, tuple[str, int]]:
    """Join a run if its thumbnails show consecutive slices; part it if its patients differ."""
    from likecase.features.extract import thumbnail_picture
    from likecase.features.series.continuity import FEWEST, are_consecutive

    keys = [picture.series_key for _, picture in run]
    if _patients(catalog, run) > 1:
        return _apart([each for each in run if each[1].series_key.startswith(JOINED)])
    if any(key.startswith(APART) for key in keys) or len(set(keys)) == 1:
        return {}
    pictures = (
        thumbnail_picture(jpeg)
        for ids in batches([picture.id for _, picture in run], BATCH)
        for jpeg in map(catalog.images.thumbnails(ids).__getitem__, ids)
    )
    evenly_numbered = len(set(np.diff([number for number, _ in run]))) == 1
    return (
        _joined(run) if len(run) >= FEWEST and evenly_numbered and are_consecutive(pictures) else {}
    )


def _patients(catalog: Catalog, run: Run) -> int:
    """Count the patients that tables and labels give a run's pictures."""
    known = {picture.identity: picture.id for _, picture in run if picture.identity}
    return len({image.patient_key for image in catalog.images.fetch(list(known.values()))})


def _joined(run: Run) -> dict[int, tuple[str, int]]:
    keys = (picture.series_key for _, picture in run if picture.series_key.startswith(JOINED))
    key = next(keys, JOINED + opaque_key(run[0][1].id))
    return {picture.id: (key, number) for number, picture in run}


def _apart(run: Run) -> dict[int, tuple[str, int]]:
    return {picture.id: (APART + opaque_key(picture.id), 0) for _, picture in run}
