"""Tell other processes that images are being added, or were when an `add` was stopped."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Literal

from filelock import FileLock, Timeout

from likecase.store.catalog import Catalog

MARKS = "adding-*.lock"


@contextmanager
def adding(catalog: Catalog) -> Iterator[None]:
    """Hold a lock file while images are added. It stays behind if the work ends half done."""
    mark, before = catalog.folder / MARKS.replace("*", token_hex(8)), catalog.images.last_id
    try:
        with FileLock(mark, mode=0o600):
            yield
    except BaseException:
        if catalog.images.last_id == before:
            mark.unlink(missing_ok=True)
        else:
            mark.touch(0o600)
        raise
    for each in catalog.folder.glob(MARKS):
        if not _is_held(each):
            each.unlink(missing_ok=True)


def unfinished_add(catalog: Catalog) -> Literal["running", "stopped"] | None:
    """Tell whether an add is running, or the last one was stopped before its end."""
    held = [not catalog.read_only and _is_held(mark) for mark in catalog.folder.glob(MARKS)]
    return "running" if any(held) else "stopped" if held else None


def _is_held(mark: Path) -> bool:
    try:
        with FileLock(mark, timeout=0, mode=0o600):
            return False
    except Timeout:
        return True
