"""Recognise a file by its content, and hand it to its reader."""

import re
from importlib import import_module

from likecase.errors import NotAnImageError, ReadError
from likecase.io.entry import Entry, Frame

# Readers are named, not imported, so that a JPEG does not wait for the DICOM library.
# DICOM comes first because its preamble may hold a TIFF header (PS3.10 7.5).
SIGNATURES = [
    ("dicom", rb".{128}DICM"),
    ("zip", rb"PK\x03\x04"),
    ("tar", rb".{257}ustar[\0 ]|BZh[1-9]1AY&SY|\xfd7zXZ\0"),
    ("npy", rb"\x93NUMPY"),
    ("mgh", rb"\0\0\0\x01(\0\0..){4}\0\0\0[\0\x01\x03\x04\x0a]"),
    ("picture", rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|RIFF.{4}WEBP|\0\0\0\x0cjP  "),
    ("tiff", rb"II[*+]\0|MM\0[*+]"),
    ("nifti", rb"[\x5c]\x01\0\0|\0\0\x01[\x5c]|(\x1c\x02\0\0|\0\0\x02\x1c)n[+i]2"),
    ("nrrd", rb"NRRD000"),
    ("metaimage", rb"(?:\w+ *=[^\n]*\n)*?\s*(ObjectType *= *Image|NDims *=)"),
    # No preamble: an early element of group 2 or 8, then a VR or a short length.
    ("dicom", rb"([\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20])([A-Z]{2}|.\0\0\0)|DICM\x02\0"),
]
IMAGE_NAME = re.compile(
    r"(?!\._).*\.(dcm|dicom|ima|nii|nrrd|nhdr|mha|mhd|png|jpe?g|tiff?|zip|tar|tgz|mg[hz]|np[yz])(\.gz)?",
    re.I | re.S,
)
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
CONTAINERS = ("zip", "tar")
VOLUMES = ("nifti", "nrrd", "metaimage", "mgh", "npy")
UNREAD = {
    "a 7-Zip file": rb"7z\xbc\xaf",
    "a RAR file": rb"Rar!\x1a",
    "a Zstandard file": rb"\x28\xb5\x2f\xfd",
}
RAW_DATA = "raw data, read through its header file"
DATA_NAME = re.compile(r".*\.(img|z?raw)(\.gz)?", re.IGNORECASE)


def recognise(entry: Entry) -> str:
    """Return the name of a file's format, or raise a ReadError that says what it is instead."""
    with entry.guard(), entry.open() as stream:
        head = stream.read(1024)
    for name, signature in SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return name
    if IMAGE_NAME.fullmatch(entry.filename):
        content = "content is no known image format" if head else "file is empty"
        raise ReadError(entry.location, f"named like an image, but the {content}")
    if DATA_NAME.fullmatch(entry.filename):
        raise NotAnImageError(entry.location, RAW_DATA)
    for name, signature in UNREAD.items():
        if re.match(signature, head):
            raise NotAnImageError(entry.location, f"{name}, which is not read; unpack it")
    raise not_an_image(entry)


def not_an_image(entry: Entry, reason: str = "not an image") -> NotAnImageError:
    """Return the error for a sound file without pixels. That of a table says how to add it."""
    if entry.filename.lower().endswith(TABLE_SUFFIXES):
        reason = "a table, which is read only if it is named as a source"
    return NotAnImageError(entry.location, reason)


def open_frames(entry: Entry, format_name: str) -> list[Frame]:
    """Parse one file, other than a container, into its frames."""
    reader = import_module(f"likecase.io.{format_name}")
    with entry.guard():
        frames: list[Frame] = reader.frames(entry)
    return frames
