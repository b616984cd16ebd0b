"""Suggest a label for a whole series, from the labelled series of other patients."""

from collections.abc import Sequence

import numpy as np

from likecase.arrays import intersect
from likecase.search import patients
from likecase.search.learning.suggest import Suggestion
from likecase.search.methods.series.learning import Profile, model_for
from likecase.search.methods.series.match import as_hits
from likecase.search.methods.series.query import prepare
from likecase.search.methods.series.ranking import SeriesSearch
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.store.filters import Where
from likecase.store.terms import Labels

WITNESSES = 5


def is_for_series(probes: Sequence[Probe], labels: Labels) -> bool:
    """Tell whether to ask series. Where only single images are labelled, a mask's slice asks."""
    masked = any(len(probe.parts) for probe in probes)
    longer = probes[0].catalog.images.in_longer_series()
    return len(probes) > 1 and (not masked or len(intersect(labels.images, longer)) > 0)


def suggest_for_series(probes: Sequence[Probe], name: str, where: Where | None) -> Suggestion:
    """Call it inside `Catalog.read`, with a field's name as it is stored."""
    query = prepare(probes, outlined=True)
    catalog = query.context.catalog
    if all(probe.role != "scan" for probe in query.probes):
        return Suggestion(name, None, 0.0, f"the query is no scan: its role is {probes[0].role}")
    labels = catalog.terms.labels(name)
    labels = labels.among(catalog.filters.passing(where)) if where else labels
    options = Options(k=WITNESSES, per="patient", other_patients=True)
    selection = patients.select(query.probes, options, strict=False)
    outlined = query.structures is not None
    model = model_for(query.context, name, labels, selection.without, outlined=outlined)
    if model is None:
        return Suggestion(name, None, 0.0, "no other patient has a labelled series")

    only = intersect(labels.images, catalog.images.in_longer_series())
    nearest = as_hits(catalog, SeriesSearch(query, options, selection.with_only(only)).ranked())
    profile = Profile.of(query)
    if (strangeness := model.strangeness(profile)) > model.reach:
        reason = f"the nearest is at {strangeness:.2f}, and the limit is {model.reach:.2f}"
        return Suggestion(name, None, 0.0, f"nothing is close: {reason}", evidence=nearest)
    shares = model.probabilities(profile)
    votes = {labels.values[model.classes[c]]: float(shares[c]) for c in np.argsort(-shares)}
    winner = model.classes[shares.argmax()]
    agreeing = np.count_nonzero(labels.of(np.array([hit.id for hit in nearest])) == winner)
    reason = (
        f"learned from {len(model.teachers.series):,} series; "
        f"{agreeing} of the {len(nearest)} nearest other patients"
    )
    confidence = model.confidence(float(shares.max()))
    return Suggestion(name, labels.values[winner], confidence, reason, votes, nearest)
