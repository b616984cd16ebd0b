"""Find the cases in an imaging archive that look like the one in front of you."""

from importlib import import_module
from typing import TYPE_CHECKING

from likecase.errors import (
    ArchiveError,
    EncoderError,
    LikecaseError,
    MaskError,
    QueryError,
    ReadError,
)

if TYPE_CHECKING:
    from likecase.archive import Archive
    from likecase.io.reader import read
    from likecase.records import Hit, Image, Query, Region, Report

__all__ = [
    "Archive",
    "ArchiveError",
    "EncoderError",
    "Hit",
    "Image",
    "LikecaseError",
    "MaskError",
    "Query",
    "QueryError",
    "ReadError",
    "Region",
    "Report",
    "read",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that `likecase --help` loads no numerical library."""
    if name not in __all__:
        raise AttributeError(f"module 'likecase' has no attribute {name!r}")
    module = {"Archive": "archive", "read": "io.reader"}.get(name, "records")
    return getattr(import_module(f"likecase.{module}"), name)
