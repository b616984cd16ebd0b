"""The options that several commands share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.errors import QueryError

if TYPE_CHECKING:
    from likecase.archive import Archive

DEFAULT_ARCHIVE = Path("scans.likecase")

ArchiveOption = Annotated[
    Path, typer.Option("--archive", "-a", envvar="LIKECASE_ARCHIVE", help="The archive's folder.")
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        "-w",
        metavar="FILTER",
        help="modality=MR, modality=CT,MR, age=40..60, date>=2024 or description~t1. Repeatable.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
IdOption = Annotated[list[int] | None, typer.Option("--id", help="An image's id. Repeatable.")]


def open_archive(path: Path) -> "Archive":
    """Open an archive that must exist."""
    from likecase.archive import Archive

    return Archive(path, create=False)


def parse_where(filters: Sequence[str] | None) -> dict[str, object] | None:
    from likecase.search.filter_text import parse_filters

    return parse_filters(filters) if filters else None


def parse_numbers(text: str, *, name: str) -> list[float]:
    try:
        return [float(part) for part in re.split(r"[, ]+", text.strip())]
    except ValueError:
        raise QueryError(f"{name} takes numbers with commas between, but got {text}") from None
