"""Write files that show patients, so that only their owner can read them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from likecase.errors import QueryError


def owner_only(name: str, flags: int) -> int:
    """Open a file that only its owner can read. Pass this to `open` as its `opener`."""
    return os.open(name, flags, 0o600)


def refuse_if_used(folder: Path, purpose: str) -> None:
    """Raise QueryError unless a folder is new or empty."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise QueryError(f"{folder} is in use; {purpose} needs a new or empty folder")


@contextmanager
def fresh_folder(folder: Path, purpose: str) -> Iterator[None]:
    """Make a folder, or take an empty one, and empty it again if filling it fails."""
    refuse_if_used(folder, purpose)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for each in folder.iterdir():
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        raise


def write_private(path: Path, text: str) -> None:
    with open(path, "w", encoding="utf-8", opener=owner_only) as file:
        file.write(text)
