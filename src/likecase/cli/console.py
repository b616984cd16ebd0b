"""Print to a terminal. Text from files never becomes markup or a control sequence."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, TextIO, cast

from likecase.wording import counted

if TYPE_CHECKING:
    from rich.progress import Progress

    from likecase.records import Problem

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""With the line separators, and the marks that reverse the text after them."""
LISTED = 8


def plain(value: object) -> str:
    """Return a value as text, with control characters spelt out."""
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], str(value))


def complain(message: str) -> None:
    """Print to standard error."""
    print(plain(message), file=sys.stderr)


def csv_output() -> TextIO:
    """Return standard output, for whole rows. A terminal gets control characters spelt out."""
    if not sys.stdout.isatty():
        return sys.stdout
    return cast("TextIO", SimpleNamespace(write=lambda row: print(plain(row.removesuffix("\n")))))


def print_json(value: object) -> None:
    print(json.dumps(value, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, one row a line and nothing cut short, so that it can be piped."""
    cells = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_problems(word: str, problems: Sequence["Problem"], *, all_of_them: bool) -> None:
    """Print why files were left out: those with one reason together, or one file's reasons."""
    times = Counter(problem.path for problem in problems)
    groups: dict[tuple[bool, object], list[object]] = {}
    for path, reason in problems:
        several = times[path] > 1
        groups.setdefault((several, path if several else reason), []).append(
            reason if several else path
        )
    for (several, shared), items in groups.items():
        count = counted(len(items), "part" if several else "file")
        print(plain(f"{word} {count}{' of' if several else ':'} {shared}"))
        for item in items if all_of_them else items[:LISTED]:
            print(plain(f"  {item}"))
        if not all_of_them and len(items) > LISTED:
            print(f"  and {len(items) - LISTED:,} more; --verbose lists them")


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """Show a bar on standard error, if that is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), "{task.description}", TimeRemainingColumn()
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    ) as bar:
        yield bar


@contextmanager
def counting(description: str = "") -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar, and yield an `on_progress(done, total)` that moves it."""
    with progress_bar() as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
