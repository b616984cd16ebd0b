from typing import Annotated

import typer

from likecase.cli.console import counted
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    IdOption,
    WhereOption,
    open_archive,
    open_shards,
    parse_where,
)
from likecase.federation.manifest import is_sharded


def command(
    paths: Annotated[list[str] | None, typer.Argument(help="Files, folders or URLs.")] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    id: IdOption = None,
    where: WhereOption = None,
    ray: Annotated[str | None, typer.Option(help="The Ray cluster that the shards are on.")] = None,
) -> None:
    """Erase images from the archive, never the originals. Exits with 1 if none matched."""
    from likecase.upkeep.remove import patients_named

    targets: list[str | int] = [*(paths or ()), *(id or ())]
    wanted = parse_where(where)
    with open_shards(archive, ray) if is_sharded(archive) else open_archive(archive) as opened:
        removed, total = opened.remove(targets or None, where=wanted), len(opened)
    print(f"removed {counted(removed, 'image')}; the archive holds {total:,}")
    if patients := 0 if targets else len(patients_named(wanted or {})):
        print(f"{counted(patients, 'patient')} will stay out until `likecase readmit`")
    if not removed:
        raise typer.Exit(1)
