from typing import Annotated

import typer

from likecase.cli.console import counted, print_problems, progress_bar
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    IdOption,
    WhereOption,
    open_archive,
    parse_where,
)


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
    targets: list[str | int] = [*(paths or ()), *(id or ())]
    with open_archive(archive) as opened, progress_bar() as bar:
        task = bar.add_task("segmenting", total=None)
        report = opened.segment(
            targets or None,
            where=parse_where(where),
            on_progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    print_problems("skipped", report.skipped, all_of_them=verbose)
    print_problems("FAILED", report.failed, all_of_them=verbose)
    print(
        f"found {counted(report.regions, 'region')} in {counted(report.added, 'image')}; "
        f"left {report.unchanged:,} that were segmented before"
    )
    if report.failed:
        raise typer.Exit(1)
