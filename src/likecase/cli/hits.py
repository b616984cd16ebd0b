"""Print a search's hits as a table, and what their reports have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from likecase.cli.console import plain, print_table

if TYPE_CHECKING:
    from likecase.records import Hit
    from likecase.search.findings import Finding

SHOWN = (
    *("label", "class", "diagnosis", "finding"),
    *("modality", "body_part", "patient", "date", "role"),
)
STRUCTURES = 4
"""Of each kind, for each hit. The JSON has them all."""


def print_hits(hits: Sequence["Hit"], *, also: Sequence[str] = ()) -> None:
    """Print a table of hits, with the usual fields and those in `also`."""
    if not hits:
        print("no hits")
        return
    columns: dict[str, list[Any]] = {
        "distance": [f"{hit.distance:.4f}" for hit in hits],
        "id": [hit.id for hit in hits],
        "archive": [hit.archive or "" for hit in hits],
        "path": [hit.path for hit in hits],
        "frame": [hit.frame for hit in hits],
        "box": [",".join(map(str, hit.box or ())) for hit in hits],
        "mm": [hit.size_mm or "" for hit in hits],
    }
    columns = {
        name: [hit.fields.get(name, "") for hit in hits] for name in (*also, *SHOWN)
    } | columns
    order = dict.fromkeys(
        ["distance", "id", "archive", *also, *SHOWN, "box", "mm", "frame", "path"]
    )
    shown = {name: columns[name] for name in order if any(cell != "" for cell in columns[name])}
    shown[""] = [_remarks(hit) for hit in hits]
    print_table(list(shown), zip(*shown.values(), strict=True))
    _print_structures(hits)


def _print_structures(hits: Sequence["Hit"]) -> None:
    """Print each hit's largest structures beside the query's."""
    from likecase.render.structures import COLUMNS, structure_rows

    rows = [[hit.id, *row] for hit in hits for row in structure_rows(hit, most=STRUCTURES)]
    if rows:
        print("\nstructures, as query / hit:")
        print_table(["id", *COLUMNS], rows)


def _remarks(hit: "Hit") -> str:
    remarks = ["exact" * hit.exact, "weak match" * hit.weak, "original is gone" * hit.missing]
    remarks.append(hit.details.get("summary", ""))
    if (assertion := hit.details.get("assertion")) != "affirmed":
        remarks.append(assertion or "")
    return "; ".join(filter(None, [*remarks, hit.details.get("snippet")]))


def print_findings(findings: Sequence["Finding"]) -> None:
    if not findings:
        print("nothing is far commoner in these hits' reports than in the archive's")
    for finding in findings:
        print(plain(finding))
        for image, sentence in finding.sentences.items():
            print(plain(f"  {image}: {sentence}"))
