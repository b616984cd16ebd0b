"""How a long audit says where it is."""

from collections.abc import Callable

OnProgress = Callable[[str, int, int], None]
"""Takes the stage, how much of it is done, and how much there is."""


def silently(stage: str, done: int, total: int) -> None:
    """Tell nobody."""
