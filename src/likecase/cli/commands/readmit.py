from typing import Annotated

import typer

from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, open_archive, open_shards
from likecase.federation.manifest import is_sharded


def command(
    patient: Annotated[str, typer.Argument(help="Any id that the patient had.")],
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    issuer: Annotated[str | None, typer.Option(help="Only this issuer's patient.")] = None,
    ray: Annotated[str | None, typer.Option(help="The Ray cluster that the shards are on.")] = None,
) -> None:
    """Let an erased patient be added again. Exits with 1 if nobody with that id is kept out."""
    with open_shards(archive, ray) if is_sharded(archive) else open_archive(archive) as opened:
        found = opened.readmit(patient, issuer=issuer)
    if not found:
        print("no erased patient has that id")
        raise typer.Exit(1)
    print("readmitted; the next add or sync brings their images in")
