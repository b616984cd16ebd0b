from typing import Annotated

import typer

from likecase.cli.console import counted
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    IdOption,
    WhereOption,
    open_archive,
    parse_where,
)


def command(
    paths: Annotated[list[str] | None, typer.Argument(help="Files, folders or URLs.")] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    id: IdOption = None,
    where: WhereOption = None,
) -> None:
    """Erase images from the archive, never the originals. Exits with 1 if none matched."""

    targets: list[str | int] = [*(paths or ()), *(id or ())]
    with open_archive(archive) as opened:
        removed = opened.remove(targets or None, where=parse_where(where))
        print(f"removed {counted(removed, 'image')}; the archive holds {len(opened):,}")
    if not removed:
        raise typer.Exit(1)
