"""A contact sheet: one HTML page that needs no other file, and runs no script."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from likecase.geometry import Turn
from likecase.records import REPORT, Hit
from likecase.render.anonymous import FINDINGS, anonymise
from likecase.render.plain import outlines
from likecase.render.structures import COLUMNS, structure_rows

LEADING = (*FINDINGS, "modality", "body_part", "patient", "date", "description")
DULL = {"rows", "columns"}
MOST_FIELDS = 6


@cache
def templates() -> jinja2.Environment:
    """Return templates that escape every value. Reports extend page.html and import card.html."""
    loader = jinja2.PackageLoader("likecase.render")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.globals.update(card_of=card_of, anonymise=anonymise)
    environment.globals.update(structure_rows=structure_rows, structure_columns=COLUMNS)
    return environment


def contact_sheet(
    hits: Sequence[Hit], *, title: str, query: Hit | None = None, ranked: bool = True
) -> str:
    """Return a page of the hits' pictures, each with its fields and any `details["note"]`.

    Unless they are `ranked`, as a collection's cases are not, no distance is given.
    """
    page = templates().get_template("sheet.html")
    return as_text(page.render(hits=hits, title=title, query=query, ranked=ranked))


def gallery(hits: Sequence[Hit]) -> str:
    """Return the cards alone, for a notebook."""
    return as_text(templates().get_template("gallery.html").render(hits=hits))


def as_text(page: str) -> str:
    """Replace what is not valid text, as a file's name may not be."""
    return page.encode(errors="replace").decode()


def card_of(hit: Hit) -> dict[str, Any]:
    """Return what card.html shows of a hit."""
    fields = hit.fields
    most = MOST_FIELDS if hit.path else None  # An anonymised hit has only those that were chosen.
    if "snippet" in hit.details:  # It stands in for the whole report.
        fields = {name: value for name, value in fields.items() if name != REPORT}
    names = dict.fromkeys([*(name for name in LEADING if name in fields), *fields])
    card: dict[str, Any] = {
        "name": Path(hit.path).name if hit.path else f"image {hit.id}",
        "fields": {name: fields[name] for name in [n for n in names if n not in DULL][:most]},
        "picture": hit.thumbnail and _data_url(hit.thumbnail, "jpeg"),
    }
    if hit.shape is None:
        return card
    # Overlays are drawn in the stored pixels, and turned upright as the thumbnail was.
    turn = Turn.upright(hit.affine)
    rows, columns = turn.sides(*hit.shape)
    height, width = turn.sides(*np.multiply(hit.shape, hit.spacing or 1))
    upright = np.linalg.inv(turn.matrix(hit.shape))[:2]
    shift = upright[:, 3] + 0.5 - upright[:, :2] @ (0.5, 0.5)
    rings = outlines(hit.region) if hit.region else []
    return card | {
        "size": f"{width:.5g} {height:.5g}",
        "grid": (columns, rows),
        "extent": (f"{width:.5g}", f"{height:.5g}"),
        "turn": " ".join(f"{value:g}" for value in (*upright[:, 0], *upright[:, 1], *shift)),
        "outline": " ".join("M" + "L".join(f"{x} {y}" for x, y in ring) + "Z" for ring in rings),
        "heat": None if hit.heat is None else _heat_url(hit),
    }


def _heat_url(hit: Hit) -> str:
    assert hit.heat is not None
    glow = np.empty((*hit.heat.shape, 4), np.uint8)
    glow[...] = 40, 110, 255, 0
    glow[..., 3] = 150 * hit.heat**2
    return _data_url(cv2.imencode(".png", glow)[1].tobytes(), "png")


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
