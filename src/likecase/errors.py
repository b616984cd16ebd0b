"""The exceptions that likecase raises on purpose."""

from pathlib import Path
from typing import Literal

from likecase.locations import is_url

ErrorCode = Literal["unknown_id", "unknown_patient", "no_regions", "no_metric"]
"""Names a cause that a program can offer a way around, whatever the message's wording."""


class LikecaseError(Exception):
    """Base of every error that names its cause and needs no traceback."""

    def __init__(self, *args: object, code: ErrorCode | None = None) -> None:
        super().__init__(*args)
        self.code = code


class ReadError(LikecaseError):
    """A file gives no image: it is missing, damaged, too large or something else."""

    def __init__(self, path: str | Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path: Path | str = path if is_url(path) else Path(path)
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class NotAnImageError(ReadError):
    """A file is sound, but holds no picture."""


class ContoursError(NotAnImageError):
    """A file holds outlines for other images, and no pixels."""


class UnavailableError(ReadError):
    """A file could not be opened, for a reason that may pass."""


class DecoderError(UnavailableError):
    """The process that was decoding a file crashed or hung."""


class ArchiveError(LikecaseError):
    """An archive cannot be opened or written."""


class EncoderError(LikecaseError):
    """The encoder's weights are missing or wrong."""


class QueryError(LikecaseError, ValueError):
    """A query, filter or option makes no sense for this archive."""


class MaskError(QueryError):
    """A mask or a box is empty, or does not fit its image."""
