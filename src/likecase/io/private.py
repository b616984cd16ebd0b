"""Write files that show patients, so that only their owner can read them."""

import os
from pathlib import Path


def privately(name: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(name, flags, 0o600)


def write_private(path: Path, text: str) -> None:
    with open(path, "w", encoding="utf-8", opener=privately) as file:
        file.write(text)
