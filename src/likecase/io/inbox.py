"""The folder in an archive that holds the objects which came over the DICOM network."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeGuard

from likecase.io.entry import opaque_key
from likecase.io.remote.query import LEVELS, split_address
from likecase.locations import INBOX_NAME
from likecase.patient_ids import PatientId
from likecase.records import Location

DRAFT = ".draft"
NAME = re.compile(r"[0-9a-f]{20}\.dcm")


class ReceivedHeader(NamedTuple):
    """What the start of a received file says."""

    patient: PatientId | None
    is_image: bool
    """Or else it is a report or outlines."""


class Inbox:
    """A folder for each study and a file for each instance, named by opaque keys of their UIDs."""

    def __init__(self, archive: Path) -> None:
        self.folder = archive / INBOX_NAME

    def place_of(self, study: str, instance: str, *others: object) -> Path:
        """Return where an instance is kept. `others` set it apart from one with the same UIDs."""
        return self.folder / opaque_key(study) / f"{opaque_key(instance, *others)}.dcm"

    def holds(self, location: Location) -> TypeGuard[Path]:
        """Tell whether a location is that of a received file."""
        return isinstance(location, Path) and location.parent.parent == self.folder

    def twin_of(self, location: Location) -> Path | None:
        """Return where the instance at a DICOMweb address is kept, if it is received as well."""
        uids = split_address(location)[1] if isinstance(location, str) else ()
        return self.place_of(uids[0], uids[2]) if len(uids) == len(LEVELS) else None

    def files(self, *, below: Path | None = None, drafts: bool = False) -> Iterator[Path]:
        """Yield every file, or those `below` one study's folder."""
        for study in [below.name] if below and below != self.folder else _names(self.folder):
            for name in _names(self.folder / study):
                if NAME.fullmatch(name) or (drafts and name.endswith(DRAFT)):
                    yield self.folder / study / name

    def write(self, path: Path, content: bytes) -> None:
        """Put a file in its place, whole or not at all, and return once it is on the disk."""
        for folder in (self.folder, path.parent):
            folder.mkdir(0o700, exist_ok=True)
        handle, draft = tempfile.mkstemp(DRAFT, dir=path.parent)
        try:
            with open(handle, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(handle)
            os.replace(draft, path)
        except BaseException:
            Path(draft).unlink(missing_ok=True)
            raise
        self.flush(path)

    def flush(self, path: Path) -> None:
        """Make a file's name outlast a power cut. Another thread may have made its folders."""
        for folder in path.parents[:3] if os.name == "posix" else ():
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)

    def delete(self, path: Path) -> None:
        """Delete a file, and its study's folder if that is then empty."""
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()


def read_received_header(path: Path) -> ReceivedHeader | None:
    """Read a received file's patient and kind; None if it is gone or cut short."""
    import pydicom

    from likecase.io.dicom.fields import object_fields

    with suppress(Exception):
        dataset = pydicom.dcmread(path, stop_before_pixels=True)
        fields = object_fields(dataset)
        return ReceivedHeader(
            PatientId.of(fields), "Rows" in dataset and fields.get("modality") != "SEG"
        )
    return None


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
