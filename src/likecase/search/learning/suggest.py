"""Suggest a label: the vote of the nearest other patients."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, contains, ranks_within
from likecase.features.lesion.novelty import FEWEST, novelty, reach, with_anatomy
from likecase.records import Example, Hit, Query, Value
from likecase.render.plain import hit_json
from likecase.search import engine, patients
from likecase.search.learning.examples import ExampleKind, sample, sees_close_up, vectors_of
from likecase.search.options import Options
from likecase.search.probe import Probe, SearchContext
from likecase.search.query import as_query, one_slice, resolve
from likecase.search.ranking import Search, best_hits, image_distances
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection, Where
from likecase.store.terms import Labels

VOTERS = 9
SOFTNESS = 0.2
"""A voter that is this share farther than the nearest has 1/e of its weight."""
TRIALS, TRIAL_POOL = 600, 4000
MARGIN, SURELY_NEAR = 1.12, 0.02
FARTHEST = 0.3, 0.6, 1.0
"""With the default encoder, the greatest `Strangeness` that one part of the body shows."""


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


class Strangeness(NamedTuple):
    """How far a query is from the nearest labelled case, in three ways."""

    image: float
    lesion: float
    both: float

    @classmethod
    def of(cls, distances: Floats, image_distances: Floats, kind: ExampleKind) -> "Strangeness":
        """Take the distances of the voters, and those of their whole images."""
        if kind == "image":
            return cls(float(distances.min()), 0, 0)
        both = novelty(distances, image_distances)
        return cls(float(image_distances.min()), float(distances.min()), float(both.min()))


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """How the vote does on the archive's own examples, each asked among other patients.

    The arrays have one row a trial.
    """

    images: Integers
    weights: Floats
    """Those of one patient sum to 1, since they succeed or fail together."""
    winners: Integers
    shares: Floats
    right: Booleans
    strangeness: Floats

    def confidence(self, share: float, *, without: Integers, classes: int) -> float:
        """Return how often a vote with about this share was right.

        It is drawn toward chance where such trials are few.
        """
        nearness = self.weights * np.exp(-0.5 * ((self.shares - share) / 0.07) ** 2)
        nearness[contains(without, self.images)] = 0
        return float((nearness @ self.right + 1 / classes) / (nearness.sum() + 1))

    def limits(self, winner: int, most: Sequence[float]) -> Strangeness:
        """Return what a query may not pass. A class that varies less than others allows less."""
        own = self.winners == winner
        trials = self.strangeness[own] if own.sum() >= 5 * FEWEST else self.strangeness
        columns = zip(trials.T, most, strict=True)
        return Strangeness(*(reach(each, margin=MARGIN, most=top) for each, top in columns))


def suggest(
    context: SearchContext,
    given: Query | Example,
    field: str,
    where: Where | None,
    *,
    whole_series: bool = False,
) -> Suggestion:
    """Let the nearest other patients vote on a field's value, or abstain if none is close."""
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
        labels = labels.among(catalog.filters.passing(where)) if where else labels
        options = Options(k=VOTERS, per="patient", other_patients=True)
        selection = patients.select(probes, options, strict=False).with_only(labels.images)
        kind = _kind_for(probe, labels, selection)
        options = replace(options, method="image" if kind == "image" else "region")
        search = Search(catalog, probe, options, selection)
        voters = best_hits(search, engine.ranker_for(search))
        images = np.array([hit.id for hit in voters], np.int64)
        wholes = image_distances(search, images)
        key = "record", name, kind, labels.fingerprint if where else None
        record = catalog.cached(key, lambda: _track_record(catalog, kind, labels))
        most = FARTHEST if context.encoder.is_default else [np.inf] * len(FARTHEST)
    if probe.role != "scan":
        return Suggestion(name, None, 0.0, f"the query is no scan: its role is {probe.role}")
    if not voters:
        return Suggestion(name, None, 0.0, "no other patient has a label")
    distances, classes = np.array([hit.distance for hit in voters]), labels.of(images)
    shares = _vote(distances, classes)
    winner = int(shares.argmax())
    subjects = "image", "lesion", "case"
    strangeness, limits = Strangeness.of(distances, wholes, kind), record.limits(winner, most)
    for subject, nearest, limit in zip(subjects, strangeness, limits, strict=True):
        if nearest > max(limit, SURELY_NEAR):
            far = f"the nearest {subject} is at {nearest:.2f}, and the limit is {limit:.2f}"
            evidence = [replace(hit, weak=True) for hit in voters]
            return Suggestion(name, None, 0.0, f"nothing is close: {far}", evidence=evidence)
    votes = {labels.values[c]: float(shares[c]) for c in np.argsort(-shares) if c in classes}
    reason = f"{np.count_nonzero(classes == winner)} of the {len(voters)} nearest other patients"
    confidence = record.confidence(
        shares[winner], without=selection.without, classes=max(len(labels.values), 2)
    )
    return Suggestion(name, labels.values[winner], confidence, reason, votes, voters)


def _kind_for(probe: Probe, labels: Labels, voters: Selection) -> ExampleKind:
    """Choose what votes: outlines, if the query and other patients have any, or else images."""
    catalog = probe.catalog
    if probe.mask is None or not voters.allows(catalog.descriptors.outlines().images).any():
        return "image"
    close = catalog.cached(("close", labels), lambda: sees_close_up(catalog, labels))
    return "close_up" if close and probe.lesion.close_up is not None else "region"


def _vote(distances: Floats, classes: Integers) -> Floats:
    weights = np.exp((distances[0] - distances) / (SOFTNESS * max(distances[0], 0.02)))
    return np.asarray(np.bincount(classes, weights) / weights.sum())


def _track_record(catalog: Catalog, kind: ExampleKind, labels: Labels) -> TrackRecord:
    pool = sample(catalog, kind, labels, most=TRIAL_POOL)
    vectors, wholes = vectors_of(catalog, kind, pool.ids), catalog.image_vectors.fetch(pool.images)
    # Every patient asks before any asks twice.
    queries = np.random.default_rng(0).permutation(len(vectors))
    queries = queries[np.argsort(ranks_within(pool.patients[queries]), kind="stable")][:TRIALS]
    apart: Floats = 1 - vectors[queries] @ vectors.T
    images_apart = apart if kind == "image" else 1 - wholes[queries] @ wholes.T
    apart = apart if kind == "image" else with_anatomy(apart, images_apart)
    asked, trials = [], []
    for query, distances, of_images in zip(queries, apart, images_apart, strict=True):
        order = np.argsort(distances)[: TRIAL_POOL // 4]
        order = order[pool.patients[order] != pool.patients[query]]
        if len(voters := order[ranks_within(pool.patients[order]) == 0][:VOTERS]):
            shares = _vote(distances[voters], pool.classes[voters])
            strangeness = Strangeness.of(distances[voters], of_images[voters], kind)
            asked.append(query)
            trials.append((shares.argmax(), shares.max(), *strangeness))
    table, askers = np.array(trials, float).reshape(-1, 5), pool.take(np.array(asked, np.int64))
    _, patient, counts = np.unique(askers.patients, return_inverse=True, return_counts=True)
    winners, right = table[:, 0].astype(int), table[:, 0] == askers.classes
    return TrackRecord(
        askers.images, 1 / counts[patient], winners, table[:, 1], right, table[:, 2:]
    )
