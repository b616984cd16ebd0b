"""Decide which shard a file belongs to, so that a patient's files end up together."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from likecase.errors import DecoderError, ReadError, UnavailableError
from likecase.ingest.numbered_pictures import MOST_PICTURES
from likecase.io.entry import Entry, opaque_key
from likecase.io.remote import is_pacs
from likecase.io.walk import split_number
from likecase.locations import is_url, parent_of
from likecase.patient_ids import PatientId
from likecase.records import Location
from likecase.workers.jobs import Job
from likecase.workers.pool import WorkerPool


class ShardKey(NamedTuple):
    """What a file's own header says about the shard that it belongs to."""

    key: str | None = None
    """Its patient's id, or else the key of its study."""
    is_picture: bool = False


def shard_of(job: Job, owner: ShardKey, count: int, *, as_series: bool | None) -> int:
    """Return the number of a file's shard. It is the same on every machine, and in every run.

    The header comes before a table, since a SEG or an SR has only its header to find its images by.
    """
    stated = (row.case.fields.get("patient") for row in reversed(job.rows))
    key = owner.key or next(filter(None, stated), None)
    if key is None:
        is_slice = owner.is_picture and _may_be_slice(job.location, as_series)
        key = str(parent_of(job.location) if is_slice else job.location)
    return int(opaque_key(key), 16) % count


def shard_key_of(workers: WorkerPool, location: Location) -> ShardKey | ReadError:
    """Read a file's shard key. Return an error only if trying again later may succeed."""
    if is_url(location) and is_pacs(location):  # Its header would cost a download.
        return ShardKey(location.partition("/series/")[0])
    try:
        return workers.call(_read_shard_key, location, about=location)
    except ReadError as error:
        may_pass = isinstance(error, UnavailableError) and not isinstance(error, DecoderError)
        return error if may_pass else ShardKey()  # Its shard will say what is wrong with it.


def _read_shard_key(location: Location) -> ShardKey:
    from likecase.io.dicom.dataset import open_dataset, text, uid_key
    from likecase.io.formats import CONTAINERS, recognise
    from likecase.io.parts import open_parts

    entry = Entry(location)
    entry.check_exists()
    kind = recognise(entry)
    if kind == "dicom":
        with entry.guard():
            dataset = open_dataset(entry)
            patient = PatientId.of({"patient": text(dataset, "PatientID")})
            study = uid_key(dataset, "StudyInstanceUID") or uid_key(dataset, "SeriesInstanceUID")
        return ShardKey(patient.identifier if patient else study)
    if kind in CONTAINERS:
        with open_parts(entry) as (parts, _):
            patients = filter(None, (PatientId.of(part.header.fields) for part in parts))
            return ShardKey(next((patient.identifier for patient in patients), None))
    return ShardKey(is_picture=kind in ("picture", "tiff"))


def _may_be_slice(location: Location, as_series: bool | None) -> bool:
    """Tell whether a picture may make a series with the others in its folder."""
    if as_series is False or not split_number(os.path.basename(location)):
        return False
    return bool(as_series) or not isinstance(location, Path) or _is_small(location.parent)


@lru_cache(64)
def _is_small(folder: Path) -> bool:
    try:
        return len(os.listdir(folder)) <= MOST_PICTURES
    except OSError:
        return False
