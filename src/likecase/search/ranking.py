"""The interface of a method's ranker, and the grouping that turns its ranking into hits."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from likecase.arrays import Booleans, Floats, Integers
from likecase.records import Hit
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection
from likecase.store.images import PICTURED, Grouping, StoredImage

DEMOTION = 2.0
"""Added for blank slices, localisers and dose screens: more than any cosine distance."""
NEIGHBOURHOOD = 200


@dataclass(frozen=True, eq=False)
class Search:
    """All that a ranker is given."""

    catalog: Catalog
    probe: Probe
    options: Options
    selection: Selection
    like: Sequence[Probe] = ()
    unlike: Sequence[Probe] = ()
    _: KW_ONLY
    slices: Sequence[Probe] = ()
    """All that the query gave, `probe` among them."""
    teachers: Selection = field(default_factory=Selection)
    """The images whose outlines may sharpen a search among unoutlined ones."""


class Ranking(NamedTuple):
    """The best candidates, ascending. An image may come once for each of its regions."""

    images: Integers
    distances: Floats
    regions: Integers | None = None
    """0 for a candidate that is no stored region."""

    @property
    def region_ids(self) -> Integers:
        return np.zeros_like(self.images) if self.regions is None else self.regions

    def take(self, chosen: Integers | Booleans) -> "Ranking":
        return Ranking(self.images[chosen], self.distances[chosen], self.region_ids[chosen])


def merged(rankings: Sequence[Ranking], count: int | None = None) -> Ranking:
    """Return the best `count` of all candidates, in order."""
    none = Ranking(np.zeros(0, np.int64), np.zeros(0))
    columns = [(each.images, each.distances, each.region_ids) for each in (none, *rankings)]
    joined = Ranking(*map(np.concatenate, zip(*columns, strict=True)))
    return joined.take(np.argsort(joined.distances, kind="stable")[:count])


def image_distances(search: Search, images: Integers) -> Floats:
    """Return how far some images are from the query's, each as a whole."""
    if not len(images):
        return np.zeros(0)
    return np.asarray(1 - search.catalog.image_vectors.fetch(images) @ search.probe.vector)


class Candidate(NamedTuple):
    """One row of a `Ranking`."""

    distance: float
    image: int
    region: int


class Ranker(Protocol):
    """What every method provides."""

    name: str
    demotes: bool
    """Whether distances are on the cosine scale, where images that are no scans go last."""

    def rank(self, count: int) -> Ranking:
        """Return the best `count` that the selection allows; fewer only if there are no more."""

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        """Return further attributes for each hit."""


class VectorRanker(Ranker, Protocol):
    """A ranker that compares unit vectors, and so can take feedback or a learned metric."""

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        """Like `Ranker.rank`, with `among` in the place of the search's selection."""

    def vectors(self, found: Ranking) -> Floats:
        """Return the vectors of candidates that `rank` has given."""

    def vector_of(self, example: Probe) -> Floats: ...


class MethodRanker(VectorRanker, Protocol):
    """A method's own `VectorRanker`, before feedback or a metric is wrapped around it."""

    is_taught: bool
    """Whether it has dealt with `like` and `unlike` by itself."""


def neighbours(ranker: VectorRanker, probe: Probe) -> list[tuple[float, float]]:
    """Return the distance and the cosine of each of a query's nearest, as feedback needs them."""
    near = ranker.rank(NEIGHBOURHOOD)
    if not len(near.images):
        return []
    cosines = ranker.vectors(near) @ ranker.vector_of(probe)
    return list(zip(near.distances.tolist(), cosines.tolist(), strict=True))


def best_hits(search: Search, ranker: Ranker) -> list[Hit]:
    """Return a search's hits, with their thumbnails and what the ranker says of each."""
    images = search.catalog.images
    exact = {copy.id for copy in search.probe.copies}
    held: dict[int, StoredImage] = {}
    chosen = best_candidates(search, ranker, held)
    if missing := [candidate.image for candidate in chosen if candidate.image not in held]:
        held.update(zip(missing, images.fetch(missing), strict=True))
    stored = [held[candidate.image] for candidate in chosen]
    found = list(zip(stored, chosen, strict=True))
    pictures = images.thumbnails([image.id for image in stored[:PICTURED]])
    return [
        image.as_hit(
            distance=candidate.distance,
            exact=image.id in exact,
            thumbnail=pictures.get(image.id),
            **more,
        )
        for (image, candidate), more in zip(found, ranker.explain(found), strict=True)
    ]


def best_candidates(
    search: Search, ranker: Ranker, held: dict[int, StoredImage] | None = None
) -> list[Candidate]:
    """Return the best candidate of each group, asking for more until enough are certain.

    The first few are likely to be the hits, so they are read whole into `held`, if it is given.
    """
    options, images = search.options, search.catalog.images
    count = 256 if options.most == np.inf else int(options.most) + 2
    while True:
        ranking = ranker.rank(count)
        exhausted = len(ranking.images) < count or ranking.distances[-1] > options.limit
        # A demoted candidate has to wait until nothing unseen could come before it.
        certain = options.limit if exhausted else ranking.distances[-1]
        chosen: list[Candidate] = []
        facts: Mapping[int, Grouping | StoredImage]
        if held == {} and count <= options.most + 2 < np.inf:
            facts = held
            held.update((image.id, image) for image in images.existing(ranking.images))
        else:
            facts = images.groupings(ranking.images)
        for candidate in _first_of_each_group(search, ranking, facts, demote=ranker.demotes):
            if candidate.distance > certain:
                break
            chosen.append(candidate)
            if len(chosen) == options.most:
                return chosen
        if exhausted:
            return chosen
        # Twice what the groups so far suggest, since each round is a whole search.
        count *= max(4, 2 * int(min(options.most, 10 * len(chosen))) // max(len(chosen), 1))


def _first_of_each_group(
    search: Search, ranking: Ranking, facts: Mapping[int, Grouping | StoredImage], *, demote: bool
) -> Iterator[Candidate]:
    catalog, per = search.catalog, search.options.per
    exact = {copy.id for copy in search.probe.copies}
    own = search.probe.stored and search.probe.stored.id
    regions = ranking.region_ids.tolist()
    lesions = catalog.regions.lesions_of(regions) if per == "image" and any(regions) else {}
    welcome = {"scan", search.probe.role}
    candidates = [
        Candidate(d + DEMOTION * (demote and facts[i].role not in welcome and i not in exact), i, r)
        for d, i, r in zip(
            ranking.distances.tolist(), ranking.images.tolist(), regions, strict=True
        )
    ]
    candidates.sort(key=lambda each: (each.distance, each.image not in exact, each.image != own))
    met: set[Hashable] = set()
    for candidate in candidates:
        fact = facts[candidate.image]
        group = fact.series if per == "series" else fact.patient_key
        groups: set[Hashable] = {candidate.image if per == "image" else group}
        if candidate.region in lesions:
            groups.add(("lesion", lesions[candidate.region]))
        if met.isdisjoint(groups):
            met |= groups
            yield candidate
