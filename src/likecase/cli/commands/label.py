from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.console import plain
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    IdOption,
    WhereOption,
    open_archive,
    parse_where,
    targets_of,
)
from likecase.errors import QueryError
from likecase.wording import counted


def command(
    paths: Annotated[list[str] | None, typer.Argument(help="Files or folders to label.")] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    id: IdOption = None,
    where: WhereOption = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A field. No value takes it back."),
    ] = None,
    class_name: Annotated[
        str | None, typer.Option("--class", help="A class, such as head/brain/tumor.")
    ] = None,
    region: Annotated[int | None, typer.Option(help="Give the class to this region.")] = None,
    hierarchy: Annotated[Path | None, typer.Option(help="Load your own classes.")] = None,
) -> None:
    """Set classes and fields. With nothing to set, list the classes and their codes."""
    from likecase.io.cells import typed_field

    fields: dict[str, object] = {}
    for text in values or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise QueryError(f"--set takes NAME=VALUE, but got {text}")
        fields[name] = typed_field(name, value)
    targets = targets_of(paths, id)
    with open_archive(archive) as opened:
        if hierarchy:
            opened.load_hierarchy(hierarchy)
        if class_name:
            opened.hierarchy.code(class_name)
        if region is not None:
            if class_name is None or fields:
                raise QueryError("a region takes --class, and no other field")
            opened.label_region(region, class_name)
            print("labelled 1 region")
        elif fields or class_name is not None:
            if not (targets or where):
                raise QueryError("say what to label: a path, --id or --where")
            fields |= {} if class_name is None else {"class": class_name}
            count = opened.label(targets, fields, where=parse_where(where, opened))
            print(f"labelled {counted(count, 'image')}")
            if not count:
                raise typer.Exit(1)
        else:
            for name in (classes := opened.hierarchy):
                print(classes.code(name), plain(name))
