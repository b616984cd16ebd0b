from typing import Annotated

import typer

from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    IdOption,
    RayOption,
    WhereOption,
    open_archive_or_shards,
    parse_where,
    targets_of,
)
from likecase.wording import counted


def command(
    paths: Annotated[list[str] | None, typer.Argument(help="Files, folders or URLs.")] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    id: IdOption = None,
    where: WhereOption = None,
    ray: RayOption = None,
) -> None:
    """Erase images from the archive, never the originals. Exits with 1 if none matched."""
    from likecase.upkeep.remove import patients_named

    targets = targets_of(paths, id)
    with open_archive_or_shards(archive, ray) as opened:
        wanted = parse_where(where, opened)
        removed, total = opened.remove(targets, where=wanted), len(opened)
    print(f"removed {counted(removed, 'image')}; the archive holds {total:,}")
    if patients := 0 if targets else len(patients_named(wanted or {})):
        print(f"{counted(patients, 'patient')} will stay out until `likecase readmit`")
    if not removed:
        raise typer.Exit(1)
