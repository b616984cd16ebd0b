from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.console import plain
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    WhereOption,
    open_archive,
    parse_where,
)


def command(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    where: WhereOption = None,
    parquet: Annotated[
        bool, typer.Option("--parquet", help="Write fields and vectors as Parquet, not CSV.")
    ] = False,
) -> None:
    """Write fields, vectors and masks, with a case table that `add` reads back."""
    with open_archive(archive) as opened:
        table = opened.export(folder, where=parse_where(where, opened), parquet=parquet)
    print(plain(f"exported to {table.parent}; its case table is {table.name}"))
