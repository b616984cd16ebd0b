"""An image's fields, in layers: a label hides a table's column, which hides a header's tag."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal

import numpy as np

from likecase.errors import QueryError
from likecase.records import Fields, Value
from likecase.store import terms
from likecase.store.database import AMONG, Database, listed

Layer = Literal["header", "table", "label"]
Layers = dict[Layer, Fields]
ORDER: tuple[Layer, ...] = ("header", "table", "label")
RESERVED = {"", "path", "frame", "mask", "mask_label"}
IDENTITY = ("patient", "issuer")


def field_name(name: str) -> str:
    stored = str(name).strip().lower()
    if stored in RESERVED:
        raise QueryError(f"a field cannot be called {name!r}")
    return stored


def field_value(name: str, value: object) -> Value | None:
    """Return a Python or NumPy scalar as it is stored. None, NaN and "" are no value."""
    if isinstance(value, np.generic):
        value = str(value) if isinstance(value, np.datetime64) else value.item()
    if value is None or value == "" or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return terms.fold(value) if name in IDENTITY or abs(value) >= 2**63 else value
    if isinstance(value, str | date):
        return str(value).encode(errors="replace").decode()
    raise QueryError(f"{name} must be text, a number or a date, not {type(value).__name__}")


def merged(layers: Layers) -> Fields:
    return {name: value for layer in ORDER for name, value in layers.get(layer, {}).items()}


def as_columns(layers: Layers) -> tuple[Value | None, Value | None, str, str | None]:
    """Return the catalog's patient, issuer, fields and layers."""
    fields = merged(layers)
    layered = json.dumps(layers) if layers.get("table") or layers.get("label") else None
    return fields.get("patient"), fields.get("issuer"), json.dumps(fields), layered


def layers_of(db: Database, images: Sequence[int]) -> dict[int, Layers]:
    rows = db.execute(f"SELECT id, fields, layers FROM images WHERE id {AMONG}", listed(images))
    return {
        image: json.loads(layers) if layers else {"header": json.loads(fields)}
        for image, fields, layers in rows
    }


def replace_layers(db: Database, images: Mapping[int, Layers]) -> None:
    """Give images new layers, and keep the inverted index in step."""
    before = {image: merged(layers) for image, layers in layers_of(db, list(images)).items()}
    after = {image: merged(images[image]) for image in before}
    terms.withdraw(db, ((i, dict(before[i].items() - after[i].items())) for i in before))
    terms.post(db, ((i, dict(after[i].items() - before[i].items())) for i in before))
    db.execute_many(
        "UPDATE images SET patient = ?, issuer = ?, fields = ?, layers = ? WHERE id = ?",
        ((*as_columns(images[image]), image) for image in before),
    )


def label(db: Database, images: Sequence[int], values: Mapping[str, object]) -> None:
    """Set fields on images. None takes a label back, and shows again what it hid."""
    given = {field_name(name): value for name, value in values.items()}
    cleaned = {name: field_value(name, value) for name, value in given.items()}
    found = layers_of(db, images)
    for layers in found.values():
        labels = layers.get("label", {}) | cleaned
        layers["label"] = {name: value for name, value in labels.items() if value is not None}
    replace_layers(db, found)
