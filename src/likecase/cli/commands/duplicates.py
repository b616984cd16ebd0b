from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.auditing import print_audit
from likecase.cli.console import print_json, print_table
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    HtmlOption,
    JsonOption,
    WhereOption,
    open_archive,
    parse_where,
)
from likecase.errors import QueryError
from likecase.wording import counted

if TYPE_CHECKING:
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
    html: HtmlOption = None,
) -> None:
    """Find copies, or leakage across a split. Nothing is deleted.

    Exits with 1 if there is any, or else with 3 if leakage cannot be ruled out.
    """
    from likecase.audit.report import audit_report, duplicates_report
    from likecase.audit.run import audit
    from likecase.io.private import write_private
    from likecase.render.plain import hit_json

    if across is None and label is not None:
        raise QueryError("--label goes with --across")
    if across is not None and (series or exact):
        raise QueryError("--across checks every kind of copy, so it takes no --series or --exact")
    with open_archive(archive) as opened:
        if across is None:
            groups = opened.duplicates(
                where=parse_where(where, opened), near=not exact, series=series
            )
            if html:
                write_private(html, duplicates_report(groups))
            if json:
                print_json({"groups": [[hit_json(hit) for hit in group] for group in groups]})
            else:
                _print_groups(groups)
            raise typer.Exit(int(bool(groups)))
        chosen = parse_where(where, opened)
        leaks = audit(opened.catalog, label or "label", across, chosen, only_leakage=True)
        if html:
            write_private(html, audit_report(opened.catalog, leaks))
    if json and leaks.leakage is not None:
        print_json(leaks.leakage.as_json())
    else:
        print_audit(leaks, all_of_it=True)
    raise typer.Exit(leaks.status)


def _print_groups(groups: Sequence[Sequence["Hit"]]) -> None:
    print(f"{counted(len(groups), 'group')} of copies")
    rows = [
        [
            *(number, hit.id, hit.frame, hit.path),
            "; ".join(filter(None, ("exact" * hit.exact, hit.details.get("summary")))),
        ]
        for number, group in enumerate(groups, 1)
        for hit in group
    ]
    if rows:
        print_table(["group", "id", "frame", "path", ""], rows)
