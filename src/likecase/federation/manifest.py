"""The folder that stands for a set of shards: where each one is, and their encoder."""

import json
import os
from pathlib import Path
from typing import NamedTuple, Self

from likecase.errors import ArchiveError

FILE = "shards.json"
QUERIES = "queries"
"""An archive without images, which pins the encoder, and describes queries with it."""
FORMAT = 1
LABEL = "likecase-disk"
"""A node with this label offers a disk that lasts. The value names it, whatever its address."""


class ShardLocation(NamedTuple):
    """Where a shard is."""

    disk: str
    """The label of the node that holds it."""
    folder: str


class Manifest(NamedTuple):
    """It is written once: a patient's shard depends on how many there are."""

    shards: list[ShardLocation]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            said = json.loads((folder / FILE).read_bytes())
            if said["format"] != FORMAT:
                raise ArchiveError(f"{folder} was made by a newer version of likecase")
            return cls([ShardLocation(**each) for each in said["shards"]])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ArchiveError(f"{folder / FILE} cannot be read: {error}") from error

    def write(self, folder: Path) -> None:
        said = {"format": FORMAT, "shards": [place._asdict() for place in self.shards]}
        with (folder / FILE).open("x") as file:
            json.dump(said, file, indent=1)
            file.flush()
            os.fsync(file)


def is_sharded(folder: str | os.PathLike[str]) -> bool:
    return os.path.isfile(Path(folder, FILE))
