"""What a reader is asked to do, and what it answers."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from likecase.arrays import Bytes
from likecase.records import Encoding, Extract, Location, TableRow

SkipKind = Literal["skipped", "failed", "unavailable", "unreachable", "outlines"]
"""Why a file gave no image."""
TRANSIENT = ("unavailable", "unreachable")
"""The kinds that the next `add` tries again. With the second, the whole server is down."""


class JobRow(NamedTuple):
    """A row of a case table, and the table that it is in."""

    case: TableRow
    table: Location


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
    rows: tuple[JobRow, ...] = ()
    source: Location | None = None
    """What the user named, and that led to it."""
    content: bytes | None = field(default=None, repr=False)
    """Its bytes, if they came with the rest of its series."""


@dataclass(eq=False)
class DecodedImage:
    """One image. Its picture is traded for its encoding on the way to the catalog."""

    member: str
    page: int
    frame: int
    frames: int
    extract: Extract
    picture: Bytes | None
    spots: bytes = b""
    alone: bool = False
    """Whether it is a radiograph or a photograph, and not one slice of many."""
    encoding: Encoding | None = None


class LeftOut(NamedTuple):
    """A file or member that gives no image. Any images that it has given so far are void."""

    kind: SkipKind
    member: str
    reason: str


@dataclass(frozen=True)
class Finished:
    """The last message of every job."""

    members: dict[str, range] = field(default_factory=dict)
    """The frames of each member that holds scans."""
    companions: dict[str, str] = field(default_factory=dict)


Message = DecodedImage | LeftOut | Finished
