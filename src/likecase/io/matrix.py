"""One row for each image, with its fields and its vector, as CSV or Parquet."""

import csv
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from likecase.arrays import Floats
from likecase.io.cells import guard_cell
from likecase.io.private import owner_only
from likecase.records import Fields

Kinds = dict[str, set[type]]
"""The types that each field's values have."""


class Batch(NamedTuple):
    """Some rows of the matrix."""

    keys: list[Fields]
    """Each image's id, path and frame."""
    fields: list[Fields]
    vectors: Floats


def write_csv_matrix(path: Path, batches: Iterable[Batch], kinds: Kinds, *, encoding: str) -> None:
    """Write a row for each image, with a column for each dimension of its vector."""
    with open(path, "w", encoding=encoding, newline="", opener=owner_only) as file:
        writer = csv.writer(file)
        for index, (keys, fields, vectors) in enumerate(batches):
            if index == 0:
                axes = [f"vector_{axis}" for axis in range(vectors.shape[1])]
                writer.writerow(map(guard_cell, [*keys[0], *_names(kinds, *keys[0], *axes), *axes]))
            # Nine digits tell any two 32-bit numbers apart.
            digits = ",".join(["%.9g"] * vectors.shape[1])
            for key, own, vector in zip(keys, fields, vectors.tolist(), strict=True):
                cells = map(guard_cell, [*key.values(), *(own.get(name, "") for name in kinds)])
                writer.writerow([*cells, *(digits % tuple(vector)).split(",")])


def write_parquet_matrix(path: Path, batches: Iterable[Batch], kinds: Kinds) -> None:
    """Write a row for each image, with its vector as one column of lists."""
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter

    types = {int: arrow.int64(), float: arrow.float64(), str: arrow.string()}
    widest = {name: max(kind, key=list(types).index) for name, kind in kinds.items()}
    with ExitStack() as stack:
        file, writer = stack.enter_context(open(path, "wb", opener=owner_only)), None
        for keys, fields, vectors in batches:
            columns = {name: arrow.array([key[name] for key in keys]) for name in keys[0]}
            for column, name in zip(_names(kinds, *keys[0], "vector"), kinds, strict=True):
                values = [widest[name](own[name]) if name in own else None for own in fields]
                columns[column] = arrow.array(values, types[widest[name]])
            flat = vectors.ravel()
            columns["vector"] = arrow.FixedSizeListArray.from_arrays(flat, vectors.shape[1])
            table = arrow.table(columns)
            writer = writer or stack.enter_context(ParquetWriter(file, table.schema))
            writer.write_table(table)


def _names(kinds: Kinds, *taken: str) -> list[str]:
    """Return the fields' columns: one whose name is taken gets a prefix."""
    names = []
    for field in kinds:
        name = field
        while name in taken or (name != field and name in kinds):
            name = f"field_{name}"
        names.append(name)
    return names
