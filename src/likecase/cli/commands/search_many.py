from pathlib import Path
from typing import Annotated, Any

import typer

from likecase.cli.console import complain, csv_output, print_json
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    open_archive,
    parse_where,
    with_search_flags,
)
from likecase.errors import LikecaseError


@with_search_flags()
def command(
    queries: Annotated[
        Path, typer.Argument(help="A folder of queries, or a case table with a row for each.")
    ],
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    *,
    options: dict[str, Any],
    json: Annotated[bool, typer.Option("--json", help="Print a line of JSON a query.")] = False,
) -> None:
    """Search with each file of a folder, or each row of a table, and print the hits as CSV.

    Exits with 1 if a query failed. The others are still answered.
    """
    from likecase.render.plain import hit_json, write_rows
    from likecase.render.tables import hit_row
    from likecase.search.many import answer_each
    from likecase.search.options import Options
    from likecase.search.query_lists import is_no_query, listed_queries

    asked, failed, rows = listed_queries(queries), 0, []
    with open_archive(archive) as opened:
        options["where"] = parse_where(options["where"], opened)
        answers = answer_each(opened.context, asked, Options(**options))
        for query, answer in zip(asked, answers, strict=True):
            name = {"query": str(query.image), "query_frame": query.frame}
            if isinstance(answer, LikecaseError):
                if not is_no_query(queries, answer):
                    failed += 1
                    complain(f"failed {query.image}: {getattr(answer, 'reason', answer)}")
            elif json:
                print_json(name | {"method": answer.method, "hits": [*map(hit_json, answer)]})
            else:
                rows += [name | hit_row(rank, hit) for rank, hit in enumerate(answer, 1)]
    if not json:
        write_rows(rows, csv_output(), always=["query"])
    raise typer.Exit(int(failed > 0))
