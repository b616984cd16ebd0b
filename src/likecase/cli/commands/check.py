from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.console import plain, print_json
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, JsonOption, open_archive
from likecase.wording import counted


def command(
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    moved: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="OLD NEW", help="Originals that were in OLD are now in NEW."),
    ] = None,
    backup: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Then copy the archive to a new folder, even while in use."
        ),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Verify an archive and repair its indexes.

    Exits with 1 if originals are missing or changed, and with 2 if the catalog is damaged.
    """
    with open_archive(archive) as opened:
        found = opened.check(moved=moved)
        copy = opened.backup(backup) if backup and not found.damage else None
    if json:
        print_json(asdict(found) | {"ok": found.ok, "backup": copy})
    else:
        lines = [f"re-pointed {counted(found.moved, 'file')}"] if moved and not found.damage else []
        for word, items in (
            ("damaged", found.damage),
            ("repaired", found.repaired),
            ("missing", found.missing),
            ("changed", found.changed),
        ):
            lines += [f"{word}: {item}" for item in items]
        if found.missing:
            missing = counted(len(found.missing), "file")
            lines.append(f"{missing} missing; if a folder has moved, give --moved OLD NEW")
        if found.changed:
            lines.append(f"{counted(len(found.changed), 'file')} changed; add them again")
        if found.displaced:
            lines.append(
                f"kept for the work on them, though their files have changed: images "
                f"{', '.join(map(str, found.displaced))}; `likecase remove --id` deletes one"
            )
        if found.outdated:
            outdated = counted(found.outdated, "image")
            lines.append(f"due: `likecase reencode`, to describe {outdated} by today's rules")
        if found.damage:
            lines.append("the catalog is damaged, and was left as it is; restore a backup")
        else:
            lines.append(f"the catalog is sound, and holds {counted(found.images, 'image')}")
        if copy:
            lines.append(f"backed up to {copy}")
        print("\n".join(map(plain, lines)))
    if not found.ok:
        raise typer.Exit(2 if found.damage else 1)
