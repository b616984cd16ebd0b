import sys
from pathlib import Path
from textwrap import indent, shorten
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.console import plain
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    open_archive,
    parse_numbers,
    split_commas,
)
from likecase.errors import QueryError
from likecase.wording import counted

if TYPE_CHECKING:
    from likecase.publishing.review import TeachingSet

Names = list[str] | None
Ids = list[int] | None


def command(
    collection: Annotated[str, typer.Argument(help="A collection's name or id.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    include: Annotated[Names, typer.Option(help="Fields to send besides the safe ones.")] = None,
    exclude: Annotated[Names, typer.Option(help="Safe fields to leave out.")] = None,
    blank: Annotated[
        Names, typer.Option(metavar="ID:X0,Y0,X1,Y1", help="Blank a box in this image's series.")
    ] = None,
    passed: Annotated[
        Ids, typer.Option("--pass", help="You saw no identifying text in this image's series.")
    ] = None,
    hold: Annotated[Ids, typer.Option(help="Take back this series' pass and its boxes.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would leave, and store nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask in a terminal.")] = False,
) -> None:
    """Write a teaching set that opens in a browser, and holds no id, date, path or UID."""
    from likecase.publishing.review import Decision, review

    decisions = [Decision(image, [], False) for image in hold or ()]
    decisions += [Decision(*each) for each in _boxes(blank or []).items()]
    decisions += [Decision(image, passed=True) for image in passed or ()]
    picked, unpicked, written = split_commas(include), split_commas(exclude), 0

    def confirm(teaching: "TeachingSet") -> bool:
        nonlocal written
        _print_review(teaching)
        going = sum(bool(case.going) for case in teaching.cases)
        if going and (yes or not sys.stdin.isatty() or typer.confirm("Write this?")):
            written = going
        return bool(written)

    with open_archive(archive) as opened:
        if not opened.collections.all():
            raise QueryError(
                "this archive has no collections; make one with `likecase collect`, or in the page"
            )
        if dry_run:
            teaching = review(
                opened.catalog, opened.workers, collection, picked, unpicked, decisions
            )
            _print_review(teaching)
        else:
            for each in decisions:
                opened.clear_burned_in(each.image, blank=each.blank, passed=each.passed)
            teaching = opened.publish(
                collection, folder, include=picked, exclude=unpicked, confirm=confirm
            )
    wrote = f"wrote {counted(written, 'case')}; open {folder / 'index.html'}"
    print(plain(wrote) if written else "nothing was written")
    if teaching.held:
        raise typer.Exit(1)


def _boxes(blanks: list[str]) -> dict[int, list[list[float]]]:
    """Read what `--blank` was given, by image."""
    boxes: dict[int, list[list[float]]] = {}
    for text in blanks:
        image, colon, corners = text.partition(":")
        if not (colon and image.isdecimal()):
            raise QueryError(
                f"--blank takes an image's id and a box, like 7:0,0,512,40, not {text}"
            )
        boxes.setdefault(int(image), []).append(parse_numbers(corners, name="--blank"))
    return boxes


def _print_review(teaching: "TeachingSet") -> None:
    going = [case for case in teaching.cases if case.going]
    print(plain(f'"{teaching.title}" will hold {counted(len(going), "case")}'))
    for number, case in enumerate(going, 1):
        images = [image for series in case.going for image in series.images]
        saved = ", ".join(str(series.start) for series in case.going)
        parts = counted(len(images), "image"), counted(len(case.marks), "mark")
        print(f"case {number} (image {saved}): {', '.join(parts)}")
        labels = {"region_label": ", ".join(dict.fromkeys(filter(None, case.marks.values())))}
        for name, value in (case.fields | labels).items():
            if lines := "\n".join(map(plain, str(value).splitlines())):
                print(f"  {plain(name)}: {indent(lines, '    ').lstrip()}")
    if teaching.kept:
        print("left out, unless you --include them:")
    for field in teaching.kept:
        print(plain(f"  {field.name}, such as: {shorten(field.examples[0], 60, placeholder='…')}"))
    for series in teaching.held:
        print(plain(f"HELD BACK, the series of image {series.suspect}: {series.held}"))
        if series.readable:
            boxes = [",".join(map(str, box)) for box in (*series.blanked, *series.text)]
            flags = " ".join(f"--blank {series.suspect}:{box}" for box in boxes or ["X0,Y0,X1,Y1"])
            print(f"  look at it, then give --pass {series.suspect}, or {flags}")
    if going:
        print("A face, a tattoo or a rare condition may still identify a person.")
