"""Suggest a label: the vote of the nearest other patients."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likecase.arrays import Floats, Integers, intersect, ranks_within
from likecase.features.image.encoder import DEFAULT
from likecase.records import Example, Hit, Query, Value
from likecase.render.plain import hit_json
from likecase.search import engine, patients
from likecase.search.learning.examples import ExampleKind, sample, vectors_of
from likecase.search.options import Options
from likecase.search.probe import SearchContext
from likecase.search.query import as_query, one_slice, resolve
from likecase.search.ranking import Search, best_hits
from likecase.store.catalog import Catalog
from likecase.store.filters import Where
from likecase.store.terms import Labels

VOTERS = 9
SOFTNESS = 0.2
"""A voter that is this share farther than the nearest has 1/e of its weight."""
TRIALS, TRIAL_POOL = 600, 4000
FARTHEST = {"image": 0.4, "region": 0.6}
"""With the default encoder: beyond this, images of different parts of the body are as near."""


@dataclass(frozen=True)
class Suggestion:
    """The value of a field that a query's nearest other patients vote for."""

    field: str
    value: Value | None
    """None if it abstains."""
    confidence: float
    """How often a vote as clear as this was right, for the archive's own patients."""
    reason: str
    votes: dict[Value, float] = dataclasses.field(default_factory=dict)
    """Each value's share, the largest first."""
    evidence: list[Hit] = dataclasses.field(default_factory=list, repr=False)

    def as_json(self) -> dict[str, Any]:
        """Return it as plain values."""
        votes = {str(value): share for value, share in self.votes.items()}
        return vars(self) | {"votes": votes, "evidence": [hit_json(hit) for hit in self.evidence]}

    def __str__(self) -> str:
        if self.value is None:
            return f"no suggestion for {self.field}: {self.reason}"
        cases = ", ".join(str(hit.id) for hit in self.evidence)
        return (
            f"suggested {self.field}: {self.value}, {self.confidence:.0%} ({self.reason}: {cases})"
        )


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """How the vote does when the archive's own examples are the queries."""

    shares: Floats
    right: Floats
    reach: float
    """The distance past which a query is stranger than any of them."""

    def confidence(self, share: float) -> float:
        """The rate among trials with about this share, drawn toward a half where they are few."""
        nearness = np.exp(-0.5 * ((self.shares - share) / 0.07) ** 2)
        return float((nearness @ self.right + 1) / (nearness.sum() + 2))


def suggest(
    context: SearchContext,
    given: Query | Example,
    field: str,
    where: Where | None,
    *,
    whole_series: bool = False,
) -> Suggestion:
    catalog = context.catalog
    with catalog.read():
        name = catalog.terms.known_field(field)
        labels = catalog.terms.labels(name)
        probes = resolve(context, as_query(given), whole_series=whole_series)
        if whole_series or len(probes) > 1:
            from likecase.search.methods.series.suggest import is_for_series, suggest_for_series

            if is_for_series(probes, labels):
                return suggest_for_series(probes, name, where)
        probe = one_slice(probes)
        outlined = (
            probe.mask is not None
            and np.isin(catalog.descriptors.outlines().images, labels.images).any()
        )
        kind: ExampleKind = "region" if outlined else "image"
        options = Options(k=VOTERS, per="patient", other_patients=True, method=kind)
        only = intersect(labels.images, catalog.filters.passing(where)) if where else labels.images
        selection = replace(patients.select(probes, options, strict=False), only=only)
        search = Search(catalog, probe, options, selection)
        voters = best_hits(search, engine.ranker_for(search))
        record = catalog.cached(("record", name, kind), lambda: _record(catalog, kind, labels))
    if probe.role != "scan":
        return Suggestion(name, None, 0.0, f"the query is no scan: its role is {probe.role}")
    if not voters:
        return Suggestion(name, None, 0.0, "no other patient has a label")
    if voters[0].distance > record.reach:
        nearest = f"the nearest is at {voters[0].distance:.2f}, and the limit is {record.reach:.2f}"
        return Suggestion(name, None, 0.0, f"nothing is close: {nearest}", evidence=voters)
    classes = labels.of(np.array([hit.id for hit in voters]))
    shares = _vote(np.array([hit.distance for hit in voters]), classes)
    votes = {labels.values[c]: float(shares[c]) for c in np.argsort(-shares) if c in classes}
    winner = int(shares.argmax())
    reason = f"{np.count_nonzero(classes == winner)} of the {len(voters)} nearest other patients"
    confidence = record.confidence(shares[winner])
    return Suggestion(name, labels.values[winner], confidence, reason, votes, voters)


def _vote(distances: Floats, classes: Integers) -> Floats:
    weights = np.exp((distances[0] - distances) / (SOFTNESS * max(distances[0], 0.02)))
    return np.asarray(np.bincount(classes, weights) / weights.sum())


def _record(catalog: Catalog, kind: ExampleKind, labels: Labels) -> TrackRecord:
    pool = sample(catalog, kind, labels, most=TRIAL_POOL)
    vectors = vectors_of(catalog, kind, pool.ids)
    queries = np.random.default_rng(0).permutation(len(vectors))[:TRIALS]
    trials = []
    for query, distances in zip(queries, 1 - vectors[queries] @ vectors.T, strict=True):
        order = np.argsort(distances)[: TRIAL_POOL // 4]
        order = order[pool.patients[order] != pool.patients[query]]
        if len(voters := order[ranks_within(pool.patients[order]) == 0][:VOTERS]):
            shares = _vote(distances[voters], pool.classes[voters])
            right = shares.argmax() == pool.classes[query]
            trials.append((shares.max(), right, distances[voters[0]]))
    shares, right, nearest = np.reshape(trials, (-1, 3)).T
    usual = 1.25 * float(np.quantile(nearest, 0.99)) if len(trials) >= 20 else np.inf
    return TrackRecord(
        shares, right, min(usual, FARTHEST[kind]) if catalog.descriptors.name == DEFAULT else usual
    )
