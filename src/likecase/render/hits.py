"""The list that a search returns."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from likecase.records import Hit

if TYPE_CHECKING:
    import pandas as pd


class Hits(list[Hit]):
    """Hits, the nearest first. A notebook shows them as pictures."""

    def __init__(self, hits: Iterable[Hit] = (), *, method: str = "") -> None:
        super().__init__(hits)
        self.method = method

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each hit, with a column for each field and no pictures."""
        from likecase.render.tables import data_frame, hit_row

        rows = (hit_row(rank, hit) for rank, hit in enumerate(self, 1))
        return data_frame(rows, ["rank", "id", "distance", "path", "frame"])

    def _repr_html_(self) -> str:
        from likecase.render.sheet import gallery

        return gallery(self)
