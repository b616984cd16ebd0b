"""Add vectors that were made elsewhere."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from operator import index

import numpy as np
from numpy.typing import ArrayLike

from likecase.arrays import Floats
from likecase.errors import QueryError
from likecase.features.image.encoder import EXTERNAL, as_unit
from likecase.ingest.admission import ERASED, stated_id
from likecase.io.entry import opaque_key
from likecase.records import Fields, Header, Problem, Report, Value
from likecase.store.catalog import Catalog
from likecase.store.descriptors import EncoderRecord
from likecase.store.fields import GIVEN, field_name, field_value
from likecase.store.filing import FramePlace, NewImage

BATCH = 20_000
LAST_FRAME = 2**31 - 1
Columns = Mapping[str, Sequence[object]]


def add_vectors(catalog: Catalog, vectors: ArrayLike, columns: Columns) -> Report:
    """Add vectors with their fields. All is checked first, so bad input adds nothing."""
    matrix = _matrix(vectors)
    if isinstance(columns, Sequence):
        raise QueryError("the fields must map names to lists: {'path': paths, 'site': sites}")
    given = {
        str(name).strip().lower(): _listed(name, columns[name], len(matrix)) for name in columns
    }
    if len(given) < len(list(columns)):
        raise QueryError(f"two of the fields {list(columns)} differ only in case or spaces")
    if "path" not in given:
        raise QueryError("add_vectors needs a path for each vector: {'path': paths}")
    keys = _keys(given.pop("path"), given.pop("frame", None))
    values = {field_name(name): _values(name, column) for name, column in given.items()}

    def own_fields(row: int) -> Fields:
        return {name: value for name in values if (value := values[name][row]) is not None}

    report = Report()
    for start in range(0, len(matrix), BATCH):
        batch = as_unit(matrix[start : start + BATCH])
        fields = list(map(own_fields, range(start, start + len(batch))))
        with catalog.write():
            catalog.descriptors.claim(EncoderRecord(EXTERNAL, matrix.shape[1], "<f4"))
            own = keys[start : start + BATCH]
            if catalog.exclusions.any():
                out = [catalog.exclusions.of_patient([stated_id(each)]) for each in fields]
                report.skipped += [Problem(path, ERASED) for path, _ in compress(own, out)]
                stay = [erasure is None for erasure in out]
                batch, own, fields = batch[stay], [*compress(own, stay)], [*compress(fields, stay)]
            report.added += _store(catalog, batch, own, fields) if own else 0
    report.unchanged = len(matrix) - report.added - len(report.skipped)
    catalog.maintain()
    return report


def _store(
    catalog: Catalog, vectors: Floats, keys: list[tuple[str, int]], fields: list[Fields]
) -> int:
    """Return how many are new. One that replaces another takes over its labels and notes.

    A vector has no pixels to be known by, so the caller's path and frame say which it is.
    """
    sources = catalog.sources.register(path for path, _ in keys)
    places = [(source, frame) for source, (_, frame) in zip(sources, keys, strict=True)]
    held = catalog.images.at_frames(places)
    stored = catalog.image_vectors.fetch([image.id for image in held.values()])
    held_vectors = dict(zip(held, stored, strict=True))
    new: list[NewImage] = []
    rows, replaced = [], {}
    for row, (place, own) in enumerate(zip(places, fields, strict=True)):
        layers = {GIVEN: own}
        if former := held.get(place):
            same_vector = np.array_equal(held_vectors[place], vectors[row])
            if same_vector and former.layers.get(GIVEN, {}) == own:
                continue
            layers = former.layers | layers
            replaced[len(new)] = former.id
        named = ("series", own.get("patient"), own.get("issuer"), own.get("series"))
        series = opaque_key(*named) if "series" in own else opaque_key(keys[row][0])
        source, frame = place
        header = Header(own, series=series, instance=frame)
        new.append(NewImage(FramePlace(source, "", frame, frame, 0), header, layers))
        rows.append(row)
    ids = catalog.filing.insert(new)
    catalog.descriptors.put(
        "image", ((i, bytes(vectors[r])) for i, r in zip(ids, rows, strict=True))
    )
    for place_in_new, former_id in replaced.items():
        catalog.edits.hand_on(former_id, ids[place_in_new])
    catalog.filing.delete(list(replaced.values()))
    return len(ids)


def _matrix(vectors: ArrayLike) -> Floats:
    try:
        matrix = np.asarray(vectors)
    except ValueError:
        raise QueryError("vectors must all have the same number of dimensions") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.shape[1]:
        raise QueryError(
            "vectors must be numbers of shape (count, dimensions), "
            f"but are {matrix.dtype} of shape {matrix.shape}"
        )
    if matrix.dtype.kind != "f":
        matrix = matrix.astype(np.float32)
    for start in range(0, len(matrix), BATCH):
        as_unit(matrix[start : start + BATCH], first=start)
    return matrix


def _listed(name: str, column: Sequence[object], count: int) -> list[object]:
    if isinstance(column, str | bytes) or not hasattr(column, "__len__") or len(column) != count:
        raise QueryError(f"there are {count} vectors, so {name} must be a list of {count} values")
    plain = isinstance(column, np.ndarray) and column.dtype.kind in "biufU"
    return np.asarray(column).tolist() if plain else list(column)


def _values(name: str, column: list[object]) -> list[Value | None]:
    return [field_value(name, value) for value in column]


def _keys(paths: list[object], frames: list[object] | None) -> list[tuple[str, int]]:
    """Return each vector's path and frame. Without frames, a path's vectors count from 0."""
    met: dict[str, int] = {}
    keys = []
    for row, given in enumerate(paths):
        try:
            path = os.fsdecode(os.fsencode(given))  # type: ignore[arg-type]
            frame = met.get(path, 0) if frames is None else index(frames[row])  # type: ignore[arg-type]
        except (TypeError, UnicodeError) as error:
            raise QueryError(f"vector {row} needs a path and a whole frame: {error}") from None
        if not path or not 0 <= frame <= LAST_FRAME:
            raise QueryError(f"vector {row} has the path {path!r} and the frame {frame}")
        met[path] = frame + 1
        keys.append((path, frame))
    if frames is not None and len(set(keys)) < len(keys):
        [((path, frame), _)] = Counter(keys).most_common(1)
        raise QueryError(f"frame {frame} of {path} is given more than once")
    return keys
