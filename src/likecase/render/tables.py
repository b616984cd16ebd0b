"""Flat rows, and pandas tables of them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from likecase.errors import LikecaseError
from likecase.records import Hit
from likecase.wording import needs_extra

if TYPE_CHECKING:
    import pandas as pd

COUNTS = "finding", "id", "frame", "series", "region"
"""Columns of whole numbers, which pandas would turn into floats where a row lacks one."""


def with_fields(own: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row with a column for each field. One whose name is taken becomes field_NAME."""
    return {**own, **{f"field_{name}" if name in own else name: v for name, v in fields.items()}}


def image_row(hit: Hit) -> dict[str, Any]:
    own = {"id": hit.id, "path": str(hit.path), "frame": hit.frame, "series": hit.series}
    return with_fields(own, hit.fields)


def hit_row(rank: int, hit: Hit) -> dict[str, Any]:
    """Return a hit as single values. What it lacks is None."""
    own: dict[str, Any] = {"rank": rank, "id": hit.id, "distance": hit.distance, "exact": hit.exact}
    own |= {"weak": hit.weak, "path": str(hit.path), "frame": hit.frame, "series": hit.series}
    own |= dict(zip_longest(("x_min", "y_min", "x_max", "y_max"), hit.box or ()))
    own |= {"archive": hit.archive, "region": hit.region and hit.region.id, "size_mm": hit.size_mm}
    said = {name: v for name, v in hit.details.items() if isinstance(v, str | int | float)}
    return with_fields(own | {n: v for n, v in said.items() if n not in hit.fields}, hit.fields)


def data_frame(rows: Iterable[Mapping[str, Any]], always: Sequence[str]) -> "pd.DataFrame":
    """Return rows as a table, less the columns that are empty and not among `always`."""
    try:
        import pandas as pd
    except ImportError:
        raise LikecaseError(needs_extra("to_pandas", "pandas")) from None
    table = pd.DataFrame(list(rows)).dropna(axis="columns", how="all")
    table = table.reindex(columns=list(dict.fromkeys([*always, *table.columns])))
    floats = [name for name in COUNTS if name in table and table[name].dtype.kind == "f"]
    return table.astype(dict.fromkeys(floats, "Int64"))
