from typing import Annotated

import typer

from likecase.cli.console import counting, print_problems
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    IdOption,
    WhereOption,
    open_archive,
    parse_where,
    targets_of,
)
from likecase.wording import counted


def command(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Files or folders.  [default: all]")
    ] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    id: IdOption = None,
    where: WhereOption = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="List every file left out.")] = False,
) -> None:
    """Find automatic regions, for the shape method. Exits with 1 if any file failed."""
    with open_archive(archive) as opened, counting("segmenting") as on_progress:
        targets = targets_of(paths, id)
        report = opened.segment(targets, where=parse_where(where, opened), on_progress=on_progress)
    print_problems("skipped", report.skipped, all_of_them=verbose)
    print_problems("FAILED", report.failed, all_of_them=verbose)
    print(
        f"found {counted(report.regions, 'region')} in {counted(report.added, 'image')}; "
        f"left {report.unchanged:,} that were segmented before"
    )
    if report.failed:
        raise typer.Exit(1)
