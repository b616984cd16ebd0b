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
from likecase.records import Hit
from likecase.render.plain import outlines, shown_fields

LEADING = ("label", "class", "modality", "body_part", "patient", "date", "description")
DULL = {"rows", "columns"}
MOST_FIELDS = 6


@cache
def templates() -> jinja2.Environment:
    """Templates that escape every value. Other reports extend page.html and import card.html."""
    loader = jinja2.PackageLoader("likecase.render")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.globals["card_of"] = card_of
    return environment


def contact_sheet(
    hits: Sequence[Hit], *, title: str, query: Hit | None = None, identify: bool = True
) -> str:
    """A hit's `details["note"]` is printed under it."""
    page = templates().get_template("sheet.html")
    return as_text(page.render(hits=hits, title=title, query=query, identify=identify))


def gallery(hits: Sequence[Hit]) -> str:
    """Return the cards alone, for a notebook."""
    return as_text(templates().get_template("gallery.html").render(hits=hits))


def as_text(page: str) -> str:
    """File names need not be valid text, but a page must be."""
    return page.encode(errors="replace").decode()


def card_of(hit: Hit, identify: bool = True) -> dict[str, Any]:
    fields = shown_fields(hit, identify=identify)
    names = dict.fromkeys([*(name for name in LEADING if name in fields), *fields])
    card: dict[str, Any] = {
        "name": Path(hit.path).name if identify else f"image {hit.id}",
        "fields": {
            name: fields[name] for name in [n for n in names if n not in DULL][:MOST_FIELDS]
        },
        "picture": hit.thumbnail and _data_url(hit.thumbnail, "jpeg"),
    }
    if hit.shape is None:
        return card
    # Overlays are drawn in the stored pixels, and turned upright as the thumbnail was.
    turn = Turn.upright(hit.affine)
    rows, columns = hit.shape[::-1] if turn.transpose else hit.shape
    height, width = np.multiply(hit.shape, hit.spacing or 1)[:: -1 if turn.transpose else 1]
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
