"""What a reader is asked to do, and what it answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from likecase.arrays import Bytes
from likecase.records import Case, Encoding, Extract, Location

Kind = Literal["skipped", "failed", "unavailable", "outlines"]
"""Why a file gave no image. What was unavailable is tried again by the next `add`."""


class Row(NamedTuple):
    case: Case
    columns: frozenset[str]
    """All the fields of its table, so that a cell that has been emptied clears its field."""


@dataclass(frozen=True, eq=False)
class Job:
    """One source to read."""

    location: Location
    stamp: str
    size: int
    """In bytes; it weighs the progress bar."""
    named: bool = False
    """Whether the user pointed at it. Then it is indexed even if it looks like a mask."""
    frames: frozenset[int] | None = None
    done: frozenset[str] = frozenset()
    """Members of a zip that an interrupted run has committed."""
    rows: tuple[Row, ...] = ()


@dataclass(eq=False)
class Seen:
    """One image. Its picture is traded for its encoding on the way to the catalog."""

    member: str
    page: int
    frame: int
    frames: int
    extract: Extract
    picture: Bytes | None
    encoding: Encoding | None = None


class LeftOut(NamedTuple):
    """A file or member that gives no image, whatever has been seen of it."""

    kind: Kind
    member: str
    reason: str


@dataclass(frozen=True)
class Finished:
    """The last message of every job."""

    members: dict[str, range] = field(default_factory=dict)
    """The frames of each member that holds scans."""
    companions: dict[str, str] = field(default_factory=dict)


Message = Seen | LeftOut | Finished


def location_in(source: Location, member: str) -> Location:
    if not member:
        return source
    return source / member.lstrip("/") if isinstance(source, Path) else f"{source}/{member}"
