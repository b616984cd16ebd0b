"""How studies reach a server by themselves."""

from dataclasses import dataclass

from likecase.dicomnet.settings import ReceiverSettings

SYNC_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class ArrivalSettings:
    """How often a server syncs, what it asks a PACS for, and whether it receives."""

    every: float = SYNC_SECONDS
    """Seconds between looks at the sources; with 0, only at the start and when asked."""
    modality: str | None = None
    dates: tuple[str | None, str | None] | None = None
    """These two narrow what each PACS is asked for."""
    reception: ReceiverSettings | None = None
