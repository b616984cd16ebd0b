from typing import Annotated

import typer

from likecase.cli.auditing import print_audit, showing_progress
from likecase.cli.console import csv_output, print_json
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    CsvOption,
    HtmlOption,
    JsonOption,
    WhereOption,
    one_format,
    open_archive,
    parse_where,
)


def command(
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    label: Annotated[str, typer.Option(metavar="FIELD", help="The labels to check.")] = "label",
    across: Annotated[
        str | None,
        typer.Option(
            metavar="FIELD", help="The split to check. Then only leakage fails the audit."
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="With --across, let any finding fail the audit.")
    ] = False,
    where: WhereOption = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List every finding.")] = False,
    json: JsonOption = False,
    csv: CsvOption = False,
    html: HtmlOption = None,
) -> None:
    """Find copies, leakage, wrong labels, outliers, and blank or unreadable images.

    Exits with 1 if anything was found, or else with 3 if something could not be checked. Nothing
    is deleted.
    """
    from likecase.audit.report import audit_report
    from likecase.io.private import write_private
    from likecase.render.plain import write_rows

    one_format(json=json, csv=csv)
    with open_archive(archive) as opened:
        with showing_progress() as on_progress:
            audit = opened.audit(
                label, across, where=parse_where(where, opened), on_progress=on_progress
            )
        if html:
            write_private(html, audit_report(opened.catalog, audit))
    if json:
        print_json(audit.as_json())
    elif csv:
        write_rows(list(audit.rows()), csv_output(), always=["finding", "kind", "summary"])
    else:
        print_audit(audit, all_of_it=verbose)
    judged = audit if strict or across is None or audit.leakage is None else audit.leakage
    raise typer.Exit(judged.status)
