"""Read whole series at once, with no more of each slice than matching and auditing need."""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.records import Role
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import IN_ORDER


class Stack(NamedTuple):
    """A series' slices, in the order of `images.in_series`."""

    series: int
    ids: Integers
    positions: Floats
    """In mm, or NaN."""
    instances: tuple[int, ...]
    roles: tuple[Role, ...]
    digests: tuple[bytes | None, ...]
    stored_digests: tuple[bytes | None, ...]


def read_stacks(db: Database, series: Iterable[int]) -> list[Stack]:
    rows = db.execute(
        "SELECT series, id, position, instance, role, digest, stored_digest FROM images"
        f" WHERE series {AMONG} {IN_ORDER}",
        listed(series),
    )
    stacks = []
    for number, slices in groupby(rows, key=itemgetter(0)):
        _, ids, positions, *rest = zip(*slices, strict=True)
        stacks.append(Stack(number, np.array(ids), np.array(positions, float), *rest))
    return stacks
