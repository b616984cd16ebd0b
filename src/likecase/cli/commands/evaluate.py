from pathlib import Path
from typing import Annotated, Any

import typer

from likecase.cli.console import print_json, print_table, progress_bar
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    JsonOption,
    WhereOption,
    open_archive,
    parse_numbers,
    parse_where,
)

Text = str | None


def command(
    field: Annotated[str, typer.Argument(help="A hit is relevant if it shares this.")] = "label",
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    method: Annotated[Text, typer.Option(help="image, region, locate, mean or shape.")] = None,
    k: Annotated[int, typer.Option("-k", "--k", help="For precision and recall.")] = 10,
    per: Annotated[str, typer.Option(help="One hit for each image, series or patient.")] = "series",
    where: WhereOption = None,
    fold: Annotated[Text, typer.Option(help="Each value of this field queries the rest.")] = None,
    group: Annotated[Text, typer.Option(help="A field whose values count as patients.")] = None,
    series_as_patient: Annotated[
        bool, typer.Option("--series-as-patient", help="Allow images of unknown patients.")
    ] = False,
    outlines: Annotated[
        bool | None, typer.Option("--outlines/--whole", help="Ask with outlines, or whole images.")
    ] = None,
    queries: Annotated[int, typer.Option(help="Ask with a sample of at most so many.")] = 1000,
    depth: Annotated[int, typer.Option(help="Follow each ranking this far, for mAP.")] = 5000,
    learned: Annotated[Text, typer.Option(help="Learn this field, without each query.")] = None,
    clusters: Annotated[int | None, typer.Option(help="For mean: how many clusters.")] = None,
    single_cluster: Annotated[
        bool, typer.Option("--single-cluster", help="For mean: the nearest cluster alone.")
    ] = False,
    weights: Annotated[Text, typer.Option(help="For shape: eight weights, with commas.")] = None,
    narrow: Annotated[
        bool, typer.Option("--narrow", help="For shape: narrow by the suggested class.")
    ] = False,
    json: JsonOption = False,
    html: Annotated[Path | None, typer.Option(help="Write a report to this file.")] = None,
) -> None:
    """Measure precision, recall, mAP and latency, leaving out each query's patient."""
    from likecase.evaluation import Protocol, evaluate

    protocol = Protocol(
        field,
        fold=fold,
        group=group,
        series_as_patient=series_as_patient,
        outlines=outlines,
        queries=queries,
        depth=depth,
    )
    options: Any = {
        "method": method,
        "k": k,
        "per": per,
        "where": parse_where(where),
        "learned": learned,
        "clusters": clusters,
        "single_cluster": single_cluster,
        "weights": weights and parse_numbers(weights, name="--weights"),
        "narrow": narrow,
    }
    with open_archive(archive) as opened:
        with progress_bar() as bar:
            task = bar.add_task("searching", total=None)
            found = evaluate(
                opened,
                protocol,
                on_progress=lambda done, total: bar.update(task, completed=done, total=total),
                **options,
            )
        if json:
            print_json(found.as_json())
        else:
            first, *rest = found.summary().items()
            print_table(first, rest)
        if html:
            from likecase.evaluation.report import html_report
            from likecase.io.private import write_private

            write_private(html, html_report(opened, found))
