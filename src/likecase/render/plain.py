"""Hits and regions as plain values, for JSON and CSV."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, TextIO

import numpy as np

from likecase.io.cells import guard_cell
from likecase.records import Hit, Region
from likecase.render.anonymous import fields_with_note
from likecase.render.tables import with_fields


def hit_json(hit: Hit) -> dict[str, Any]:
    """Return a hit as plain values, without its thumbnail."""
    return {
        "id": hit.id,
        "path": str(hit.path),
        "frame": hit.frame,
        "fields": hit.fields,
        "distance": hit.distance,
        "exact": hit.exact,
        "weak": hit.weak,
        "box": hit.box and list(hit.box),
        "series": hit.series,
        "missing": hit.missing,
        "region": hit.region and region_json(hit.region),
        "size_mm": hit.size_mm,
        "heat": None if hit.heat is None else hit.heat.astype(float).round(2).tolist(),
        "details": hit.details,
    } | ({"archive": hit.archive} if hit.archive else {})


def region_json(region: Region) -> dict[str, Any]:
    """Return a region as plain values, with outlines in place of its mask."""
    named = ("id", "image", "origin", "label", "lesion", "measurements")
    plain = {name: getattr(region, name) for name in named}
    return plain | {"box": list(region.box), "outlines": outlines(region)}


def outlines(region: Region) -> list[list[list[float]]]:
    """Return closed rings of (x, y), holes too, that run through the centres of edge pixels."""
    import cv2

    rings, _ = cv2.findContours(
        region.crop.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    return [(ring[:, 0] + region.box[:2] + 0.5).tolist() for ring in rings]


def write_hits_csv(hits: Sequence[Hit], stream: TextIO) -> None:
    """Write a row for each hit, and no column that all leave empty, such as a stripped path."""
    rows, any_weak = [], any(hit.weak for hit in hits)
    for rank, hit in enumerate(hits, 1):
        own: dict[str, Any] = {"rank": rank, "id": hit.id, "distance": hit.distance}
        own |= {"exact": hit.exact, "path": str(hit.path) or None, "frame": hit.frame}
        own |= {"box": hit.box and " ".join(map(str, hit.box)), "size_mm": hit.size_mm}
        own["archive"] = hit.archive
        own["weak"] = hit.weak if any_weak else None
        rows.append(with_fields(own, fields_with_note(hit)))
    write_rows(rows, stream, always=["rank"])


def write_rows(rows: Sequence[Mapping[str, Any]], stream: TextIO, *, always: Sequence[str]) -> None:
    """Write the columns that any row fills, after those in `always`."""
    filled = (name for row in rows for name, cell in row.items() if cell is not None)
    write_csv(rows, stream, columns=list(dict.fromkeys([*always, *filled])))


def write_csv(rows: Iterable[Mapping[str, Any]], stream: TextIO, *, columns: Sequence[str]) -> None:
    """Write a table in which no text can be taken for a formula."""
    # The writer quotes only the line ends that it uses itself, so let it use both.
    lines = SimpleNamespace(write=lambda line: stream.write(line.removesuffix("\r\n") + "\n"))
    writer = csv.writer(lines)
    writer.writerow(map(guard_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else guard_cell(value)
