"""Add vectors that were made elsewhere."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from operator import index

import numpy as np
from numpy.typing import ArrayLike

from likecase.arrays import Floats
from likecase.errors import QueryError
from likecase.features.encoder import EXTERNAL, as_unit
from likecase.io.entry import opaque_key
from likecase.records import Encoding, Fields, Header, Report
from likecase.store import fields, images, sources
from likecase.store.catalog import Catalog

BATCH = 20_000
Columns = Mapping[str, Sequence[object]]


def add_vectors(catalog: Catalog, vectors: ArrayLike, columns: Columns) -> Report:
    """Check everything first, so that bad input adds nothing."""
    matrix = np.asarray(vectors)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.shape[1]:
        raise QueryError(
            "vectors must be numbers of shape (count, dimensions), "
            f"but are {matrix.dtype} of shape {matrix.shape}"
        )
    for start in range(0, len(matrix), BATCH):
        as_unit(matrix[start : start + BATCH], first=start)
    given = {
        str(name).strip().lower(): _listed(name, columns[name], len(matrix)) for name in columns
    }
    if "path" not in given:
        raise QueryError("add_vectors needs a path for each vector: {'path': paths}")
    keys = _keys(given.pop("path"), given.pop("frame", None))
    values = {
        fields.field_name(name): [fields.field_value(name, value) for value in column]
        for name, column in given.items()
    }

    def new_images(start: int, batch: Floats) -> Iterator[images.NewImage]:
        for row, vector in enumerate(batch, start):
            path, frame = keys[row]
            own: Fields = {n: v for n in values if (v := values[n][row]) is not None}
            series = ("series", own.get("patient"), own["series"]) if "series" in own else (path,)
            header = Header(series=opaque_key(*series), instance=frame)
            place = sources.source_id(db, path), "", frame, frame, 1
            yield images.NewImage(*place, header, {"header": own}, Encoding(vector))

    db = catalog.db
    for start in range(0, len(matrix), BATCH):
        with db.write():
            catalog.claim(EXTERNAL, dimensions=matrix.shape[1], vector_type="<f4")
            known = db.value("SELECT max(id) FROM sources") or 0
            new = list(new_images(start, as_unit(matrix[start : start + BATCH])))
            _replace_older(catalog, [image for image in new if image.source <= known])
            images.insert(db, new)
    catalog.maintain()
    return Report(added=len(matrix))


def _listed(name: str, column: Sequence[object], count: int) -> list[object]:
    if isinstance(column, str) or not hasattr(column, "__len__") or len(column) != count:
        raise QueryError(f"there are {count} vectors, so {name} must be a list of {count} values")
    return list(column)


def _keys(paths: list[object], frames: list[object] | None) -> list[tuple[str, int]]:
    """Return each vector's path and frame. Without frames, a path's vectors count from 0."""
    met: Counter[str] = Counter()
    keys = []
    for row, given in enumerate(paths):
        try:
            path = os.fsdecode(given)  # type: ignore[arg-type]
            frame = met[path] if frames is None else index(frames[row])  # type: ignore[arg-type]
        except TypeError as error:
            raise QueryError(f"vector {row} needs a path and a whole frame: {error}") from None
        met[path] += 1
        keys.append((path, frame))
    if frames is not None and len(set(keys)) < len(keys):
        [((path, frame), _)] = Counter(keys).most_common(1)
        raise QueryError(f"frame {frame} of {path} is given more than once")
    return keys


def _replace_older(catalog: Catalog, new: list[images.NewImage]) -> None:
    """Delete the vectors that these take the place of, and hand their labels on."""
    db, sql = catalog.db, "SELECT id FROM images WHERE source = ? AND member = '' AND page = ?"
    older = {old: image for image in new if (old := db.value(sql, image.source, image.page))}
    for old, layers in fields.layers_of(db, list(older)).items():
        older[old].layers["label"] = layers.get("label", {})
    images.delete(db, list(older))
