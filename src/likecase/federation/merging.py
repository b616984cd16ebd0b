"""Join the members' hits into those that one archive would give."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from html import escape

from likecase.federation.answering import GroupedHit, SearchAnswer
from likecase.records import Hit
from likecase.render.hits import Hits
from likecase.search.options import Options


class FederatedHits(Hits):
    """The hits of a federation. `unanswered` names each member that they leave out, and why."""

    def __init__(
        self, hits: Iterable[Hit] = (), *, method: str = "", unanswered: Mapping[str, str] = {}
    ) -> None:
        super().__init__(hits, method=method)
        self.unanswered = dict(unanswered)

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *left_out(self.unanswered)])

    def _repr_html_(self) -> str:
        notes = (f"<p><b>{escape(note)}</b></p>" for note in left_out(self.unanswered))
        return "".join(notes) + super()._repr_html_()


def left_out(unanswered: Mapping[str, str]) -> list[str]:
    """Return a sentence for each member that did not answer."""
    return [f"these hits leave out {name}: {reason}" for name, reason in unanswered.items()]


def merged(
    answers: Mapping[str, SearchAnswer], options: Options, *, unanswered: Mapping[str, str]
) -> FederatedHits:
    """Return the best hit of each of the nearest groups. Among equals, earlier members lead.

    Each member's best k are enough: a group that is among the best k of all has fewer than k
    others before it in the member that holds its best image.
    """
    method = _method({answer.method for answer in answers.values()})
    found = [(name, each) for name, answer in answers.items() for each in answer.found]
    found.sort(key=lambda pair: _rank(pair[1], method))
    most = len(found) if method == "follow" else options.most
    hits: list[Hit] = []
    met: set[str] = set()
    for name, (hit, groups) in found:
        if len(hits) < most and met.isdisjoint(groups):
            hits.append(replace(hit, archive=name))
        met |= groups
    if method == "follow":
        from likecase.search.methods.series.follow import in_time_order

        hits = in_time_order(hits, options.k)
    return FederatedHits(hits, method=method, unanswered=unanswered)


def _rank(found: GroupedHit, method: str) -> tuple[bool, float, bool]:
    """Return a hit's sort key. When following a lesion, hits with an outline come first."""
    hit = found.hit
    return method == "follow" and hit.region is None, hit.distance, not hit.exact


def _method(used: set[str]) -> str:
    """Name the method of merged hits. Members differ only where some have no outlines."""
    return "region+locate" if len(used) > 1 else "".join(used)
