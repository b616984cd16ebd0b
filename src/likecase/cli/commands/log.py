from dataclasses import asdict
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.console import complain, print_json, print_table
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, JsonOption, open_archive
from likecase.errors import QueryError

if TYPE_CHECKING:
    from likecase.store.access_log import LogEntry

LAST = 100
LISTED = 4


class ActionChoice(StrEnum):
    SEARCH = "search"
    VIEW = "view"
    EXPORT = "export"
    CHANGE = "change"
    ERASE = "erase"
    SIGN_IN = "sign-in"
    REFUSE = "refuse"
    FAIL = "fail"


def command(
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    user: Annotated[str | None, typer.Option(help="Only what this user did.")] = None,
    patient: Annotated[str | None, typer.Option(help="Only what concerns this patient.")] = None,
    action: Annotated[
        ActionChoice | None, typer.Option(help=f"Only one of: {', '.join(ActionChoice)}.")
    ] = None,
    day: Annotated[str | None, typer.Option("--date", help="One day, as 2025-03-14.")] = None,
    since: Annotated[str | None, typer.Option(help="From this day or time on.")] = None,
    until: Annotated[str | None, typer.Option(help="Up to this day or time.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"The last so many.  [default: {LAST} if nothing else is given]"),
    ] = None,
    json: JsonOption = False,
) -> None:
    """List who searched, viewed, exported, changed or erased what, and who was refused."""
    if day and (since or until):
        raise QueryError("give --date, or --since and --until, but not both")
    start, end = _moment(day or since), _moment(day or until, whole_day=True)
    is_cut = not any((user, patient, action, start, end, limit))
    with open_archive(archive) as opened:
        found = opened.catalog.log.entries(
            user=user,
            patient=patient,
            action=action.value if action else None,
            since=start,
            until=end,
            limit=LAST if is_cut else limit,
        )
        entries = list(found)
    if json:
        print_json([asdict(each) | {"time": each.time.isoformat()} for each in entries])
    elif entries:
        print_table(
            ["time", "user", "from", "action", "what", "patients", "images"], map(_row, entries)
        )
    else:
        print("no entries")
    if is_cut and len(entries) == LAST:
        complain(f"these are the last {LAST}; --since or --limit gives more")


def _moment(text: str | None, *, whole_day: bool = False) -> datetime | None:
    """Read a day or a time, which is local unless it says otherwise. A whole day gives its end."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
        is_day = len(text) <= len(date.min.isoformat())
        return (moment + timedelta(days=whole_day and is_day)).astimezone()
    except (ValueError, OverflowError):
        raise QueryError(f"write a date as 2025-03-14 or 2025-03-14T09:30, not {text}") from None


def _row(entry: "LogEntry") -> list[str]:
    times = f" ({entry.times:,} times)" * (entry.times > 1)
    runs = [str(first) if first == last else f"{first}-{last}" for first, last in entry.images]
    return [
        f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}",
        entry.user or "-",
        entry.address or "-",
        entry.action,
        f"{entry.what}{times}{f', {entry.detail}' if entry.detail else ''}",
        _some(entry.patients),
        _some(runs),
    ]


def _some(items: list[str]) -> str:
    more = f" and {len(items) - LISTED:,} more" * (len(items) > LISTED)
    return ",".join(items[:LISTED]) + more
