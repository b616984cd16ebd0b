import shlex
from typing import Annotated

import typer

from likecase.cli.console import complain, plain
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption
from likecase.wording import counted


def command(
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    patients: Annotated[int, typer.Option(min=1, help="They take twelve classes in turn.")] = 60,
    slices: Annotated[int, typer.Option(min=1, help="Slices in each series.")] = 6,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other patients.")] = 0,
) -> None:
    """Build an archive of simulated CT and MR, with classes, lesion outlines and regions."""
    from likecase.archive import Archive
    from likecase.evaluation.demo import build_demo

    with Archive(archive) as opened:
        complain(f"simulating and indexing {counted(patients * slices, 'image')}...")
        folder = build_demo(opened, patients=patients, slices=slices, seed=seed)
        info, example = opened.info(), max(opened.ids()[: slices + slices // 2 + 1])
    print(plain(f"{info.path}: {counted(info.images, 'SIMULATED image')}, of no real person"))
    print(plain(f"their files are in {folder}"))
    print("try:")
    where = "" if archive == DEFAULT_ARCHIVE else f" --archive {shlex.quote(str(archive))}"
    for arguments in (
        "serve",
        f"search {example} --other-patients",
        f"search {example} --other-patients --method shape",
        "evaluate class -k 3 --html report.html",
    ):
        print(plain(f"  likecase {arguments}{where}"))
