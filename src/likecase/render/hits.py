"""The list that a search returns."""

from collections.abc import Iterable

from likecase.records import Hit


class Hits(list[Hit]):
    """Hits, the nearest first. A notebook shows them as pictures."""

    def __init__(self, hits: Iterable[Hit] = (), *, method: str = "") -> None:
        super().__init__(hits)
        self.method = method

    def _repr_html_(self) -> str:
        from likecase.render.sheet import gallery

        return gallery(self)
