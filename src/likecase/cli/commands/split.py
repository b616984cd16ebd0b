from typing import Annotated

import typer

from likecase.cli.auditing import print_unchecked, showing_progress
from likecase.cli.console import plain, print_json, print_table
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    JsonOption,
    WhereOption,
    open_archive,
    parse_where,
    split_commas,
)
from likecase.errors import QueryError
from likecase.wording import counted


def command(
    shares: Annotated[
        list[str] | None,
        typer.Argument(metavar="SIDE=SHARE", help="By default train=0.8 validation=0.1 test=0.1."),
    ] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    label: Annotated[str, typer.Option(metavar="FIELD", help="The labels to balance.")] = "label",
    field: Annotated[str, typer.Option(help="The field that gets each image's side.")] = "split",
    seed: Annotated[int, typer.Option(help="Another seed gives another split.")] = 0,
    where: WhereOption = None,
    json: JsonOption = False,
) -> None:
    """Split the images, with each patient, probable patient and group of copies on one side."""
    wanted: dict[str, float] = {}
    for text in split_commas(shares):
        side, _, share = text.rpartition("=")
        if side in wanted:
            raise QueryError(f"the side {side} is named twice")
        try:
            wanted[side] = float(share.removesuffix("%"))
        except ValueError:
            raise QueryError(f"write a side and its share as train=0.8, not {text}") from None
    with open_archive(archive) as opened, showing_progress() as on_progress:
        made = opened.split(
            wanted or None,
            label=label,
            field=field,
            where=parse_where(where, opened),
            seed=seed,
            on_progress=on_progress,
        )
    if json:
        print_json(vars(made))
        return
    print_unchecked(made.unchecked)
    total = sum(made.sides.values())
    print_table(
        [made.label or "", *made.sides],
        [
            *([name, *sides.values()] for name, sides in made.labels.items()),
            ["all", *(f"{count} ({count / total:.0%})" for count in made.sides.values())],
        ],
    )
    print(
        plain(
            f"set {made.field} on {counted(total, 'image')}, in {counted(made.groups, 'group')} "
            f"that stay together; the largest has {counted(made.largest, 'image')}"
        )
    )
