from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.console import plain
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, open_archive


def command(
    file: Annotated[
        Path | None, typer.Argument(help="Your own: one meaning a line, with commas between.")
    ] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
) -> None:
    """Load your own synonyms for searching by words. Without a file, list all that are in use."""
    from likecase.language.vocabulary import starter

    with open_archive(archive) as opened:
        if file:
            opened.load_synonyms(file)
        own = opened.synonyms
    listed = own if file else starter() + (own and f"\n# This archive's own\n[findings]\n{own}")
    print("\n".join(map(plain, listed.splitlines())))
