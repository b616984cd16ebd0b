"""Merge the rows that one table has for one image."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from likecase.records import ID_FIELDS, KEYS, REPORT, SEVERAL, Fields, TableRow, Value
from likecase.store.fields import DISPUTED, fold

FINDINGS = ("finding", "findings", "finding_label", "finding_labels")
"""An image may have any number of these, with or without regions."""
REGION_NAMES = (*FINDINGS, "class_name", "category", "class", "label", "diagnosis")
"""The columns that name a row's region, where `mask_label` does not."""
ONE_VALUE = (*ID_FIELDS, "sex", "age", "date", "modality", "view", "split", "fold")
"""What cannot differ between two regions of one image."""


class MergedRows(NamedTuple):
    """The fields and the regions that some rows give an image."""

    fields: Fields
    regions: list[tuple[TableRow, str | None]]
    """Each mask or shape, as a row that has it alone, with its label."""
    disputes: list[str]
    """A message for each field that is left unset because rows contradict each other."""


def merge_rows(rows: Sequence[TableRow]) -> MergedRows:
    """Join the rows' values. A more exact row wins, as a frame's does over its file's.

    Rows that differ in their regions are several findings, and the field keeps each one's value.
    """
    givers: dict[str, list[TableRow]] = defaultdict(list)
    for row in rows:
        for name in row.fields:
            givers[name].append(row)
    fields: Fields = {}
    disputes = []
    for name, own in givers.items():
        if len(own) > 1:
            most = max(map(_exactness, own))
            own = [row for row in own if _exactness(row) == most]
        values = _distinct(own, name)
        if len(values) == 1:
            fields[name] = values[0]
        elif disputed := _disputed(own, name):
            disputes.append(_dispute(disputed, name))
            if name not in (*ID_FIELDS, REPORT):  # Those could not be erased or scrubbed there.
                fields[DISPUTED + name] = SEVERAL.join(sorted(map(str, _distinct(disputed, name))))
        else:
            fields[name] = SEVERAL.join(sorted(map(str, values)))
    varying = {name for name, own in givers.items() if len(_distinct(own, name)) > 1}
    return MergedRows(fields, _regions(rows, varying), disputes)


def _exactness(row: TableRow) -> tuple[bool, int]:
    reach = -KEYS.index(row.key[0]) if row.key else len(str(row.path))
    return row.frame is not None, reach


def _distinct(rows: Sequence[TableRow], name: str) -> list[Value]:
    """Return a field's values, one for the spellings that a filter takes as equal."""
    if len(rows) == 1:
        return [rows[0].fields[name]]
    values = (row.fields[name] for row in reversed(rows))
    return list({value if name in ID_FIELDS else fold(value): value for value in values}.values())


def _disputed(rows: Sequence[TableRow], name: str) -> Sequence[TableRow]:
    """Return rows whose different values are about the same thing, if there are any."""
    if name in ONE_VALUE or name in FINDINGS:
        return rows if name in ONE_VALUE else []
    by_region = defaultdict(list)
    for row in rows:
        by_region[row.mask, row.shape, row.mask_label].append(row)
    return next((own for own in by_region.values() if len(_distinct(own, name)) > 1), [])


def _dispute(rows: Sequence[TableRow], name: str) -> str:
    subject = rows[0].key[0].replace("_uid", "") if rows[0].key else Path(str(rows[0].path)).name
    first = {row.fields[name]: row for row in reversed(rows)}
    cells = (
        f'"{str(value)[:40]}"' + (f" on line {row.line}" if row.line else "")
        for value, row in sorted(first.items(), key=lambda each: each[1].line)[:4]
    )
    of = f"one {subject}" if rows[0].key else subject
    return f"rows contradict each other, so {name} is not set for {of}: {', '.join(cells)}"


def _regions(rows: Sequence[TableRow], varying: set[str]) -> list[tuple[TableRow, str | None]]:
    found = {}
    for row in rows:
        for mask, shape in ((row.mask, None), (None, row.shape)):
            if mask or shape:
                names = (n for n in REGION_NAMES if n in row.fields and (shape or n in varying))
                label = row.mask_label or next((str(row.fields[name]) for name in names), None)
                alone = replace(row, mask=mask, shape=shape)
                found[mask, shape, label] = alone, label
    return list(found.values())
