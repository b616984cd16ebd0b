from typing import Annotated, Any

import typer

from likecase.cli.console import counting, plain, print_json, print_table
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    HtmlOption,
    JsonOption,
    open_archive,
    parse_where,
    with_search_flags,
)
from likecase.errors import QueryError

Text = str | None


@with_search_flags(evaluating=True)
def command(
    field: Annotated[str, typer.Argument(help="A hit is relevant if it shares this.")] = "label",
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    *,
    options: dict[str, Any],
    fold: Annotated[Text, typer.Option(help="Each value of this field queries the rest.")] = None,
    group: Annotated[Text, typer.Option(help="A field whose values count as patients.")] = None,
    series_as_patient: Annotated[
        bool, typer.Option("--series-as-patient", help="Allow images of unknown patients.")
    ] = False,
    outlines: Annotated[
        bool | None, typer.Option("--outlines/--whole", help="Ask with outlines, or whole images.")
    ] = None,
    series: Annotated[bool, typer.Option("--series", help="Ask with whole series.")] = False,
    teachers: Annotated[
        float, typer.Option(help="For locate: the share of patients whose outlines teach.")
    ] = 0,
    queries: Annotated[int, typer.Option(help="Ask with a sample of at most so many.")] = 1000,
    depth: Annotated[int, typer.Option(help="Follow each ranking this far, for mAP.")] = 5000,
    compare: Annotated[
        Text, typer.Option(metavar="ENCODER", help="Set this encoder beside the archive's own.")
    ] = None,
    json: JsonOption = False,
    html: HtmlOption = None,
) -> None:
    """Measure precision, recall, mAP and latency, leaving out each query's patient.

    Precision and recall are taken at -k. With --learned, the metric is fitted without each query.
    """
    from likecase.evaluation import Protocol, compare_encoders, evaluate

    if compare and html:
        raise QueryError("--compare writes no --html; use --json")
    protocol = Protocol(
        field,
        fold=fold,
        group=group,
        series_as_patient=series_as_patient,
        outlines=outlines,
        series=series,
        teachers=teachers,
        queries=queries,
        depth=depth,
    )
    with open_archive(archive) as opened:
        options["where"] = parse_where(options["where"], opened)
        if compare:
            with counting() as on_progress:
                both = compare_encoders(
                    opened, compare, protocol, on_progress=on_progress, **options
                )
            if json:
                print_json(both.as_json())
            else:
                header, *rows = both.table()
                print_table(header, rows)
                print(plain(both.verdict()))
            return
        with counting() as on_progress:
            found = evaluate(opened, protocol, on_progress=on_progress, **options)
        if json:
            print_json(found.as_json())
        else:
            first, *rest = found.summary().items()
            print_table(first, rest)
        if html:
            from likecase.evaluation.report import html_report
            from likecase.io.private import write_private

            write_private(html, html_report(opened, found))
