from typing import Annotated

import typer

from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    RayOption,
    open_archive_or_shards,
)


def command(
    patient: Annotated[str, typer.Argument(help="Any id that the patient had.")],
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    issuer: Annotated[str | None, typer.Option(help="Only this issuer's patient.")] = None,
    ray: RayOption = None,
) -> None:
    """Let an erased patient be added again. Exits with 1 if nobody with that id is kept out."""
    with open_archive_or_shards(archive, ray) as opened:
        found = opened.readmit(patient, issuer=issuer)
    if not found:
        print("no erased patient has that id")
        raise typer.Exit(1)
    print("readmitted; the next add or sync brings their images in")
