"""Print to a terminal. Text from files never becomes markup or a control sequence."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

    from likecase.records import Problem

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
LISTED = 8


def plain(value: object) -> str:
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], str(value))


def complain(message: str) -> None:
    print(plain(message), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, one row a line and nothing cut short, so that it can be piped."""
    cells = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def print_problems(word: str, problems: Sequence["Problem"], *, all_of_them: bool) -> None:
    """Print why files were left out, those with one reason together."""
    by_reason: dict[str, list[Problem]] = {}
    for problem in problems:
        by_reason.setdefault(problem.reason, []).append(problem)
    for reason, alike in by_reason.items():
        print(plain(f"{word} {counted(len(alike), 'file')}: {reason}"))
        for problem in alike if all_of_them else alike[:LISTED]:
            print(plain(f"  {problem.path}"))
        if not all_of_them and len(alike) > LISTED:
            print(f"  and {len(alike) - LISTED:,} more; --verbose lists them")


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar on standard error, with a task's description as its rate."""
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
