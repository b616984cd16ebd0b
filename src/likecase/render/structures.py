"""A series hit's structures beside the query's, as the cells of a table."""

from typing import Any

from likecase.records import Hit

COLUMNS = ("", "structure", "volume", "thickness", "length", "place: right, front, up", "distance")


def structure_rows(hit: Hit, *, most: int | None = None) -> list[list[str]]:
    """Return a row of "query / hit" cells for up to `most` matched, missing and extra ones each."""
    details, rows = hit.details, []
    if "structure_distance" not in details:
        return []
    kinds = {
        "matched": details["matched"],
        "missing": [{"query": each} for each in details["missing"]],
        "extra": [{"hit": each} for each in details["extra"]],
    }
    for kind, pairs in kinds.items():
        for pair in pairs[:most]:
            sides = zip(*(_cells(pair.get(side)) for side in ("query", "hit")), strict=True)
            distance = f"{pair['distance']:.3f}" if "distance" in pair else ""
            names, *measured = sides
            cells = [" / ".join(dict.fromkeys(names)), *map(" / ".join, measured)]
            rows.append([kind, *cells, distance])
        if most and len(pairs) > most:
            rows.append([kind, f"and {len(pairs) - most} more", *[""] * (len(COLUMNS) - 2)])
    return rows


def _cells(structure: dict[str, Any] | None) -> list[str]:
    if structure is None:
        return ["-"] * 5
    volume, length = structure["units"]["volume"], structure["units"]["length"]
    return [
        structure["name"],
        f"{'>' * structure['cut']}{structure['volume']:,g} {volume}",
        f"{structure['thickness']:g} {length}",
        f"{structure['axes'][0]:.0f} {length}",
        " ".join(f"{round(value):+d}" for value in structure["place"]),
    ]
