from dataclasses import asdict
from typing import Annotated

import typer

from likecase.cli.console import print_json, print_table
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    IdOption,
    JsonOption,
    open_archive,
    targets_of,
)


def command(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Files or folders.  [default: all]")
    ] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    id: IdOption = None,
    user: Annotated[str | None, typer.Option(help="Only this user's edits.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many edits.")] = 20,
    undo: Annotated[int | None, typer.Option(help="Take back the edit with this number.")] = None,
    json: JsonOption = False,
) -> None:
    """List who changed labels, regions and notes, the latest first, or undo one of those edits."""
    targets = targets_of(paths, id)
    with open_archive(archive) as opened:
        if undo is None:
            edits = opened.history(targets, user=user, limit=limit)
        else:
            edits = [opened.undo(undo)]
    if json:
        print_json([asdict(e) | {"changes": [c._asdict() for c in e.changes]} for e in edits])
    elif not edits:
        print("no edits")
    else:
        rows = (
            [e.id, f"{e.time.astimezone():%Y-%m-%d %H:%M}", e.user, e.summary, "undone" * e.undone]
            for e in edits
        )
        print_table(["edit", "time", "user", "what", ""], rows)
