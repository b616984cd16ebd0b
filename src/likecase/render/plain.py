"""Hits and regions as plain values, for JSON and CSV."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, TextIO

import numpy as np

from likecase.io.cells import guard_cell
from likecase.records import Hit, Region
from likecase.render.anonymous import fields_with_note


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
        own |= {"exact": str(hit.exact).lower(), "path": str(hit.path) or None, "frame": hit.frame}
        own |= {"box": hit.box and " ".join(map(str, hit.box)), "size_mm": hit.size_mm}
        own["archive"] = hit.archive
        own["weak"] = str(hit.weak).lower() if any_weak else None
        fields = fields_with_note(hit)
        renamed = {f"field_{name}" if name in own else name: fields[name] for name in fields}
        rows.append({name: value for name, value in own.items() if value is not None} | renamed)
    write_csv(
        rows, stream, columns=list(dict.fromkeys(["rank", *(n for row in rows for n in row)]))
    )


def write_csv(rows: Iterable[Mapping[str, Any]], stream: TextIO, *, columns: Sequence[str]) -> None:
    """Write a table in which no text can be taken for a formula."""
    # The writer quotes only the line ends that it uses itself, so let it use both.
    lines = SimpleNamespace(write=lambda line: stream.write(line.removesuffix("\r\n") + "\n"))
    writer = csv.writer(lines)
    writer.writerow(map(guard_cell, columns))
    writer.writerows([guard_cell(row.get(name, "")) for name in columns] for row in rows)
