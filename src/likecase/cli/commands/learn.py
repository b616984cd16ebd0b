from typing import Annotated

import typer

from likecase.cli.console import plain, print_json
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    JsonOption,
    WhereOption,
    open_archive,
    parse_where,
)
from likecase.errors import QueryError


def command(
    field: Annotated[str, typer.Argument(help="The field whose values are the classes.")],
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    where: WhereOption = None,
    forget: Annotated[bool, typer.Option("--forget", help="Delete the metric instead.")] = False,
    json: JsonOption = False,
) -> None:
    """Fit a metric to a field's labels, for search --learned, and report what it gains."""
    if forget and (where or json):
        raise QueryError("--forget takes neither --where nor --json")
    with open_archive(archive) as opened:
        if forget:
            opened.forget_learned(field)
            print(plain(f"forgot the metric for {field}; the labels stay"))
            return
        learned = opened.learn(field, where=parse_where(where, opened))
    if json:
        print_json(learned.as_json())
    else:
        print(*map(plain, str(learned).split("\n")), sep="\n")
