from typing import Annotated

import typer

from likecase.cli.console import plain, print_table
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    IdOption,
    WhereOption,
    open_archive,
    parse_where,
)
from likecase.errors import QueryError
from likecase.wording import counted


def command(
    name: Annotated[
        str | None, typer.Argument(help="The collection. It is made if need be.")
    ] = None,
    paths: Annotated[list[str] | None, typer.Argument(help="Files or folders.")] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    id: IdOption = None,
    where: WhereOption = None,
    note: Annotated[str | None, typer.Option(help="A note for each case.")] = None,
) -> None:
    """Save cases to a collection, for `publish`. Without a name, list the collections.

    It saves one image of each study that passes, or exactly those given by --id. With no path, id
    or filter, it saves every study. Exits with 1 if nothing matched.
    """
    from likecase.search.named_cases import case_images

    if name is None and (id or where or note):
        raise QueryError("name the collection to save these cases to")
    with open_archive(archive) as opened:
        collections = opened.collections
        if name is None:
            print_table(["collection", "cases"], ([c.name, c.size] for c in collections.all()))
            return
        images = case_images(opened.catalog, paths or [], id or [], parse_where(where, opened))
        if not images:
            print("no image matched, so nothing was saved")
            raise typer.Exit(1)
        collections.save_all(number := collections.create(name).id, images, note)
        held, saved = collections.get(number), counted(len(images), "case")
    print(plain(f'saved {saved} to "{held.name}", which holds {held.size:,}'))
