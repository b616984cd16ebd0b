"""A DICOMDIR, the index of a patient's CD (PS3.3 F.3)."""

import os
from pathlib import Path

from likecase.io.dicom.dataset import open_dataset, values
from likecase.io.entry import Entry
from likecase.io.walk import absolute


def listed_files(path: Path) -> list[Path]:
    """Return the files that a DICOMDIR refers to, whether or not they exist."""
    entry = Entry(path)
    entry.check_exists()
    with entry.guard():
        records = values(open_dataset(entry), "DirectoryRecordSequence")
        names = ("/".join(values(record, "ReferencedFileID")) for record in records)
        files = [Path(entry.sibling(name).path) for name in names if name]
    return list(dict.fromkeys(absolute(_as_mounted(file)) for file in files))


def _as_mounted(file: Path) -> Path:
    """Find a file whose name is in capitals on the disc, and may not be where that is mounted."""
    if os.path.lexists(file) or not os.path.isdir(folder := _as_mounted(file.parent)):
        return file
    names = (
        name
        for name in os.listdir(folder)
        if name.upper().removesuffix(";1").rstrip(".") == file.name.upper()
    )
    return folder / next(names, file.name)
