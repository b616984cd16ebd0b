from typing import Annotated

import typer

from likecase.cli.console import counting, plain, print_json, print_problems
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, JsonOption, open_archive
from likecase.wording import counted


def command(
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    encoder: Annotated[str | None, typer.Option(help="Change to this encoder.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="List every missing file.")] = False,
    json: JsonOption = False,
) -> None:
    """Describe the images again, by today's rules or with another encoder. Run again to resume.

    Ids, labels, regions and collections stay. Exits with 1 if an original could not be read.
    """
    with open_archive(archive) as opened, counting("re-encoding") as on_progress:
        done = opened.reencode(encoder, on_progress=on_progress)
    if json:
        print_json(vars(done) | {"missing": [each._asdict() for each in done.missing]})
    else:
        print_problems("could not read", done.missing, all_of_them=verbose)
        news = f"re-encoded {counted(done.images, 'image')}" if done.images else "nothing changed"
        print(plain(f"{news}; the encoder is {done.encoder or 'not chosen yet'}"))
    if done.missing:
        raise typer.Exit(1)
