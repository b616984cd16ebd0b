"""An image's fields: their values, their origins, and the record that each is stored on.

Fields come in layers, one for each origin. A label hides a table's cell, which hides a header's
tag. A study or a series stores the fields that all of its images share, and an image the rest.
"""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import date
from functools import lru_cache, reduce
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from likecase.errors import QueryError
from likecase.records import ID_FIELDS, REPORT, Fields, Value
from likecase.store.database import AMONG, Database, listed

Layers = dict[str, Fields]
"""Fields by origin: HEADER, GIVEN, a `table_origin` or LABEL."""
Cells = dict[tuple[str, str], Value]
"""The same, by (origin, name)."""

HEADER, GIVEN, LABEL = "header", "given", "label"
"""GIVEN is what a program passed to `add_vectors`."""
STUDY = "study"
"""The origin of a report that an image has only because its study has it."""
DISPUTED = "disputed_"
"""Begins the name of a field that holds the values between which a table's rows disagree."""
RESERVED = {"", "path", "frame", "mask", "mask_label"}
PATIENT_FIELDS = {"patient", "issuer", "sex"}
_DECODER = json.JSONDecoder()
STUDY_FIELDS = {"accession", "age", "date", "report", "study_description"}


def field_name(name: str) -> str:
    """Return a field's name as it is stored."""
    stored = str(name).strip().lower()
    if stored in RESERVED:
        raise QueryError(f"a field cannot be called {name!r}")
    return stored


def field_value(name: str, value: object) -> Value | None:
    """Return a Python or NumPy scalar as it is stored. None, NaN and "" are no value."""
    if type(value) is str and value.isascii():  # The commonest case, among millions of cells.
        return value or None
    if isinstance(value, np.generic):
        value = str(value) if isinstance(value, np.datetime64) else value.item()
    if value is None or value == "" or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return fold(value) if name in ID_FIELDS or abs(value) >= 2**63 else value
    if isinstance(value, str | date):
        return str(value).encode(errors="replace").decode()
    raise QueryError(f"{name} must be text, a number or a date, not {type(value).__name__}")


def fold(value: Value) -> str:
    """Return the spelling under which values count as equal."""
    whole = isinstance(value, float) and value.is_integer()
    return normalize("NFKC", str(int(value) if whole else value)).casefold()


def table_origin(file: int, rank: int = 0) -> str:
    """Name the layer of a table's cells. Where tables disagree, the higher rank shows."""
    return f"table {rank} {file}"


def report_origin(key: str) -> str:
    """Name the layer of an SR or a text file, given a key that all of its versions share."""
    return f"{REPORT} 0 0 {key}"


@lru_cache(4096)
def precedence(origin: str) -> tuple[int, int, int]:
    """Return a key that sorts the layers that hide others last: (kind, rank, table)."""
    kind, rank, file = f"{origin} 0 0".split()[:3]
    return [HEADER, REPORT, GIVEN, "table", LABEL, STUDY].index(kind), int(rank), int(file)


def tables_in(layers: Layers) -> set[int]:
    """Return the annotation files that gave any of these fields."""
    return {precedence(origin)[2] for origin in layers} - {0}


def merged(layers: Layers) -> Fields:
    """Return the fields that show."""
    shown: Fields = {}
    for origin in sorted(layers, key=precedence) if len(layers) > 1 else layers:
        shown.update(layers[origin])
    return shown


def with_table(layers: Layers, file: int, values: Fields, *, gone: Collection[int] = ()) -> Layers:
    """Put `values` in the place of what one table gave. A cell that is new or changed shows.

    A table that is `gone` loses the cells that this one repeats, since it has probably moved.
    """
    own: Cells = {}
    others: Cells = {}
    for (origin, name), value in _cells(layers).items():
        giver, repeated = precedence(origin)[2], _is_same(values.get(name), value)
        if giver == file and repeated:
            own[origin, name] = value
        elif giver != file and not (repeated and giver in gone):
            others[origin, name] = value
    for name in [name for name in values if not any(name == held for _, held in own)]:
        rivals = [precedence(origin) for origin, other in others if other == name]
        rank = max((rank + 1 for _, rank, table in rivals if table), default=0)
        own[table_origin(file, rank), name] = values[name]
    return _layers(others | own)


def own_reports(layers: Layers) -> dict[str, Value]:
    """Return the reports that an image was given itself, by origin."""
    return {o: fields[REPORT] for o, fields in layers.items() if REPORT in fields and o != STUDY}


def with_study_report(images: Mapping[int, Layers]) -> dict[int, Layers]:
    """Give a study's report to all of its images. Return those whose layers change.

    It is the report of the highest origin. Several files, such as an addendum, are joined. An image
    keeps its own where that ranks as high, as when each row of a table has another.
    """
    own = {image: own_reports(layers) for image, layers in images.items()}
    given = [(precedence(o)[0], o, text) for each in own.values() for o, text in each.items()]
    top = max((kind for kind, _, _ in given), default=0)
    best = [(origin, text) for kind, origin, text in given if kind == top]
    from_files = top == precedence(REPORT)[0]
    text: Value | None = max(best, key=lambda each: precedence(each[0]))[1] if best else None
    if from_files:
        text = "\n\n".join(dict.fromkeys(str(each) for _, each in best))
    changed = {}
    for image, layers in images.items():
        rest = {origin: fields for origin, fields in layers.items() if origin != STUDY}
        keeps = not from_files and any(precedence(origin)[0] == top for origin in own[image])
        if text is not None and not keeps and merged(rest).get(REPORT) != text:
            rest[STUDY] = {REPORT: text}
        if rest != layers:
            changed[image] = rest
    return changed


def joined(stored: str) -> Layers:
    """Return an image's layers, given a JSON list of what each of its records stores."""
    layers: Layers = {}
    for record in filter(None, _DECODER.raw_decode(stored)[0]):
        for origin, fields in record.items():
            layers[origin] = layers[origin] | fields if origin in layers else fields
    return layers


def split_patient(layers: Layers) -> tuple[Layers, Layers]:
    """Return the fields of an image's patient, if any layer names one, and the rest."""
    own: Layers = {}
    rest: Layers = {}
    named = False
    for origin, fields in layers.items():
        named = named or "patient" in fields
        if PATIENT_FIELDS.isdisjoint(fields):
            rest[origin] = fields
        else:
            rest[origin] = others = dict(fields)
            own[origin] = {name: others.pop(name) for name in fields if name in PATIENT_FIELDS}
    return (own, rest) if named else ({}, layers)


class Filed(NamedTuple):
    """An image's records, and its fields other than the patient's."""

    series: int
    study: int | None
    layers: Layers


def share_fields(db: Database, images: Mapping[int, Filed]) -> dict[int, str]:
    """Store on studies and series what all their images share. Return the rest, as JSON.

    The other images of those records go on showing the same fields.
    """
    cells = {image: _cells(filed.layers) for image, filed in images.items()}
    studies, series = defaultdict(list), defaultdict(list)
    for image, filed in images.items():
        series[filed.series].append(image)
        if filed.study is not None:
            studies[filed.study].append(image)
    in_studies = {images[i].series for members in studies.values() for i in members}
    for table, groups in (("studies", studies), ("series", series)):
        others = OTHERS[table]
        populated = f"EXISTS (SELECT 1 FROM images WHERE {others.replace('?', 'record.id')})"
        sql = f"SELECT id, fields FROM {table} record WHERE id {AMONG} AND {populated}"
        stored, updates = dict(db.execute(sql, listed(groups))), []
        for record, members in groups.items():
            shared = reduce(_common, (cells[image] for image in members))
            if table == "studies" or record in in_studies:
                wanted = table == "studies"
                shared = {c: v for c, v in shared.items() if (c[1] in STUDY_FIELDS) == wanted}
            held = _cells(json.loads(stored[record])) if record in stored else {}
            if record in stored and not _is_equal(shared, held):
                shared = _agree(db, others, record, members, held, shared)
            if not _is_equal(shared, held):
                updates.append((_json(shared), record))
            for image in members if shared else ():
                whole = len(cells[image]) == len(shared)
                cells[image] = {} if whole else _without(cells[image], shared)
        db.execute_many(f"UPDATE {table} SET fields = ? WHERE id = ?", updates)
    return {image: _json(rest) for image, rest in cells.items()}


OTHERS = {"studies": "series IN (SELECT id FROM series WHERE study = ?)", "series": "series = ?"}
"""SQL for the images of a record."""


def _agree(
    db: Database, condition: str, record: int, members: list[int], held: Cells, shared: Cells
) -> Cells:
    """Return what a record's other images share too, and move the difference to or from them."""
    sql = f"SELECT id, fields FROM images WHERE {condition} AND id NOT {AMONG} ORDER BY id DESC"
    kept = _common(held, shared)
    lost, gained = _without(held, kept), _without(shared, kept)
    others = {}
    for image, stored in db.execute(sql, record, listed(members)):
        others[image] = _cells(json.loads(stored))
        gained = _common(gained, others[image])
        if not (gained or lost):
            return kept
    rows = ((_json(_without(own, gained) | lost), image) for image, own in others.items())
    db.execute_many("UPDATE images SET fields = ? WHERE id = ?", rows)
    return kept | gained


def _cells(layers: Layers) -> Cells:
    return {(origin, name): v for origin, fields in layers.items() for name, v in fields.items()}


def _layers(cells: Cells) -> Layers:
    layers: Layers = {}
    for (origin, name), value in cells.items():
        layers.setdefault(origin, {})[name] = value
    return layers


def _json(cells: Cells) -> str:
    return json.dumps(_layers(cells)) if cells else "{}"


def _is_same(first: Value | None, second: Value) -> bool:
    """Tell 2 from 2.0, which are equal."""
    return first == second and type(first) is type(second)


def _common(first: Cells, second: Cells) -> Cells:
    return {cell: value for cell, value in first.items() if _is_same(second.get(cell), value)}


def _is_equal(first: Cells, second: Cells) -> bool:
    return len(first) == len(second) and len(first) == len(_common(first, second))


def _without(cells: Cells, others: Cells) -> Cells:
    return {cell: value for cell, value in cells.items() if cell not in others}
