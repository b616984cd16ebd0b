import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likecase.cli.console import plain, print_json, print_problems, progress_bar
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, JsonOption, open_shards
from likecase.errors import QueryError
from likecase.federation.manifest import is_sharded
from likecase.wording import counted

if TYPE_CHECKING:
    from likecase.ingest.pipeline import Progress


def command(
    sources: Annotated[
        list[str], typer.Argument(help="Files, folders, zips, tars, case tables or PACS.")
    ],
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    encoder: Annotated[str | None, typer.Option(help="The encoder of a new archive.")] = None,
    pattern: Annotated[
        str | None, typer.Option(help='Take fields from paths, as in "{split}/{label}/*".')
    ] = None,
    modality: Annotated[str | None, typer.Option(help="From a PACS, only this modality.")] = None,
    since: Annotated[str | None, typer.Option(help="From a PACS, studies from this date.")] = None,
    until: Annotated[str | None, typer.Option(help="From a PACS, studies up to this date.")] = None,
    accession: Annotated[str | None, typer.Option(help="From a PACS, only this study.")] = None,
    sync: Annotated[
        bool, typer.Option("--sync", help="Also drop what a PACS has deleted, as serve does.")
    ] = False,
    as_series: Annotated[
        bool | None,
        typer.Option("--as-series/--apart", help="Whether numbered pictures are a scan's slices."),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(help="The Ray cluster to encode on, or that the shards are on.")
    ] = None,
    shards: Annotated[
        int | None, typer.Option(help="Make a set of so many shards on the Ray cluster.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="List every file left out.")] = False,
    json: JsonOption = False,
) -> None:
    """Index scans. Run again, it reads only what is new. Exits with 1 if any file failed."""
    from likecase.archive import Archive
    from likecase.ingest.discover import parse_sources

    started = time.monotonic()
    dates = (since, until) if since or until else None
    options: dict[str, Any] = {"pattern": pattern, "modality": modality, "dates": dates}
    options["as_series"] = as_series
    if shards is not None or is_sharded(archive):
        if sync or accession:
            raise QueryError("shards take neither --sync nor --accession")
        with (
            open_shards(archive, ray, count=shards, encoder=encoder) as sharded,
            _showing_progress() as show,
        ):
            report, total = sharded.add(*sources, **options, on_progress=show), sharded.count()
    else:
        parse_sources(sources, modality, dates, accession)  # Before an archive is created for it.
        options |= {"accession": accession, "sync": sync, "ray": ray}
        with Archive(archive, encoder=encoder) as opened, _showing_progress() as show:
            report, total = opened.add(*sources, **options, on_progress=show), len(opened)
    if json:
        problems = {"skipped": report.skipped, "failed": report.failed}
        named = {kind: [each._asdict() for each in problems[kind]] for kind in problems}
        print_json(asdict(report) | named)
    else:
        for layout in report.recognised:
            print(f"recognised {layout}")
        print_problems("skipped", report.skipped, all_of_them=verbose)
        print_problems("FAILED", report.failed, all_of_them=verbose)
        regions = f" and {counted(report.regions, 'region')}" if report.regions else ""
        regions += f", and found {report.moved:,} that had moved," if report.moved else ""
        for hint in report.hints:
            print(plain(f"hint: {hint}"))
        if report.reports:
            print(f"gave {counted(report.reports, 'report')} to their studies")
        if report.updated:
            print(f"set fields on {counted(report.updated, 'image')}")
        if report.joined:
            print(f"joined {counted(report.joined, 'row')} to images")
        skipped, failed = ({path for path, _ in each} for each in (report.skipped, report.failed))
        seconds = time.monotonic() - started
        print(
            f"added {counted(report.added, 'image')}{regions} in {seconds:.1f} s; "
            f"files: {report.unchanged:,} unchanged, {len(skipped):,} skipped, "
            f"{len(failed):,} failed; the archive holds {counted(total, 'image')}"
        )
    if report.failed:
        raise typer.Exit(1)


@contextmanager
def _showing_progress() -> Iterator[Callable[["Progress"], None]]:
    with progress_bar() as bar:
        task = bar.add_task("listing", total=None)
        started = time.monotonic()

        def show(progress: "Progress") -> None:
            nonlocal started
            if progress.listing:
                started = time.monotonic()
                bar.update(task, description=f"listed {counted(progress.files, 'file')}")
            else:
                rate = progress.images / max(time.monotonic() - started, 1e-3)
                text = f"{counted(progress.images, 'image')}, {rate:.0f} a second"
                bar.update(task, total=progress.total, completed=progress.done, description=text)

        yield show
