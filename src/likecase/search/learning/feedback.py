"""Refine a ranking by examples that the user likes and dislikes."""

import numpy as np

from likecase.arrays import Floats
from likecase.search.ranking import NEIGHBOURHOOD, Ranking, Search, VectorRanker, merged, neighbours
from likecase.store.filters import Selection

CANDIDATES = 600
SHARPNESS = 1.25
NOISE = 0.4
PRIOR = -0.5
"""The relevance of what is far from every example, where like is 1 and unlike is -1."""


class FeedbackRanker:
    """Gaussian-process regression of relevance on the examples, the query being one of them.

    Unlike moving the query, this can like two separate kinds of image and dislike what lies
    between. Distances run from 0, as relevant as can be, to 2.
    """

    demotes = True

    def __init__(self, search: Search, base: VectorRanker) -> None:
        self._search = search
        self._base = base
        self.name, self.explain = base.name, base.explain
        self.vectors, self.vector_of = base.vectors, base.vector_of
        liked = [search.probe, *search.like]
        self._examples = np.array([base.vector_of(each) for each in [*liked, *search.unlike]])
        # How near counts as near depends on the kind of image, so the neighbourhood sets it.
        survey = search.probe.context.survey
        near = sorted(survey.neighbours) if survey else neighbours(base, search.probe)
        usual = [cosine for _, cosine in near[:NEIGHBOURHOOD]] or [0]
        self._reach = max(1 - float(np.median(usual)), 0.01) / SHARPNESS
        relevance = np.r_[np.ones(len(liked)), -np.ones(len(search.unlike))]
        noisy = self._kernel(self._examples) + NOISE * np.eye(len(self._examples))
        self._weights = np.linalg.solve(noisy, relevance - PRIOR)

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        search = self._search
        found = self._base.rank(max(count, CANDIDATES), among)
        if search.like and len(found.images) == max(count, CANDIDATES):
            # What is like a liked example need not be near the query at all.
            liked = np.array([example.vector for example in search.like])
            stored, allowed = search.catalog.image_vectors, among or search.selection
            around = np.setdiff1d(stored.nearest_many(liked, 30, allowed)[0], [-1, *found.images])
            found = merged([found, self._base.rank(len(around) + 1, Selection(around))])
        if not len(found.images):
            return found
        relevance = PRIOR + self._kernel(self._base.vectors(found)) @ self._weights
        return merged([found._replace(distances=1 - np.tanh(relevance))], count)

    def _kernel(self, vectors: Floats) -> Floats:
        return np.asarray(np.exp((vectors @ self._examples.T - 1) / self._reach))
