"""Write files that show patients, so that only their owner can read them."""

import os
from pathlib import Path


def write_private(path: Path, text: str) -> None:
    with open(
        path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)
    ) as file:
        file.write(text)
