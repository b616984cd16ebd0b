from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.console import counted, plain, print_json, print_table
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    JsonOption,
    WhereOption,
    open_archive,
    parse_where,
)
from likecase.errors import QueryError

if TYPE_CHECKING:
    from likecase.audit import Leakage
    from likecase.records import Hit

Text = str | None


def command(
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    where: WhereOption = None,
    exact: Annotated[bool, typer.Option("--exact", help="Only the same pixels.")] = False,
    series: Annotated[bool, typer.Option("--series", help="Group whole series.")] = False,
    across: Annotated[
        Text, typer.Option(metavar="FIELD", help="Report what this field's values share.")
    ] = None,
    label: Annotated[
        Text,
        typer.Option(metavar="FIELD", help="What copies must agree on.  [default: label]"),
    ] = None,
    json: JsonOption = False,
    html: Annotated[Path | None, typer.Option(help="Write a report to this file.")] = None,
) -> None:
    """Find copies, or leakage across a split. Exits with 1 if there is any, and deletes nothing."""
    from likecase.audit import duplicates_report, leakage_report
    from likecase.io.private import write_private
    from likecase.render.plain import hit_json

    if across is None and label is not None:
        raise QueryError("--label goes with --across")
    if across is not None and (series or exact):
        raise QueryError("--across checks every kind of copy, so it takes no --series or --exact")
    if html and not html.parent.is_dir():  # Better now than after a long audit.
        raise QueryError(f"there is no folder {html.parent} for the report")
    with open_archive(archive) as opened:
        if across is None:
            groups = opened.duplicates(where=parse_where(where), near=not exact, series=series)
            found = bool(groups)
            if html:
                write_private(html, duplicates_report(groups))
            if json:
                print_json({"groups": [[hit_json(hit) for hit in group] for group in groups]})
            else:
                _print_groups(groups, "of copies")
        else:
            leakage = opened.leakage(across, where=parse_where(where), label=label)
            found = leakage.found
            if html:
                write_private(html, leakage_report(leakage))
            if json:
                print_json(leakage.as_json())
            else:
                _print_leakage(leakage)
    raise typer.Exit(int(found))


def _print_groups(groups: Sequence[Sequence["Hit"]], what: str, *fields: str) -> None:
    print(plain(f"{counted(len(groups), 'group')} {what}"))
    rows = [
        [
            *(number, hit.id, *(hit.fields.get(name, "") for name in fields), hit.frame, hit.path),
            "; ".join(filter(None, ("exact" * hit.exact, hit.details.get("summary")))),
        ]
        for number, group in enumerate(groups, 1)
        for hit in group
    ]
    if rows:
        print_table(["group", "id", *fields, "frame", "path", ""], rows)


def _print_leakage(leakage: "Leakage") -> None:
    field = leakage.field
    for noun, rows in (("patient", leakage.patients), ("series", leakage.series)):
        if rows or noun == "patient":
            print(plain(f"{counted(len(rows), noun)} shared across {field}"))
        for row in rows:
            issuer = f" ({row.issuer})" if row.issuer else ""
            print(plain(f"  {row.name}{issuer}: {_counts(row.sides)}"))
    _print_groups(leakage.images, f"of copies shared across {field}", field)
    if leakage.label:
        what = f"of copies whose {leakage.label} disagrees"
        _print_groups(leakage.conflicts, what, leakage.label, field)
    for count, lacking in ((leakage.unassigned, field), (leakage.anonymous, "known patient")):
        if count:
            print(plain(f"note: {counted(count, 'image')} with no {lacking}"))
    print(plain(f"{'leakage' if leakage else 'no leakage'} found among {_counts(leakage.sides)}"))


def _counts(sides: dict[str, int]) -> str:
    return ", ".join(f"{count:,} in {side}" for side, count in sides.items())
