import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.evaluation import metrics
from likecase.search.learning.precision import (
    average_precision,
    mean_average_precision,
    precision_by_rank,
)

HITS = np.array([True, False, True, False])


def test_scores_of_a_worked_example():
    assert precision_by_rank(HITS, 5) == pytest.approx([1, 1 / 2, 2 / 3, 2 / 4, 2 / 5])
    assert average_precision(HITS, 4) == pytest.approx((1 + 2 / 3) / 4)
    assert metrics.precision_by_recall(HITS, 4) == pytest.approx([1] * 6 + [2 / 3] * 5 + [0] * 10)


@given(st.lists(st.booleans()))
def test_no_order_beats_the_relevant_first(ranking):
    hits, relevant = np.array(ranking, bool), max(sum(ranking), 1)
    best = average_precision(np.sort(hits)[::-1], relevant)
    assert average_precision(hits, relevant) <= best == any(ranking)


def test_more_slices_of_the_same_patients_do_not_narrow_the_interval():
    values, patients = np.tile([0.0, 1.0], 50), np.arange(100)
    once = metrics.bootstrap(values, np.ones(100), patients)
    assert once == pytest.approx((0.5, 0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05), abs=0.015)
    assert metrics.bootstrap(values.repeat(9), np.ones(900), patients.repeat(9)) == once


@given(st.lists(st.booleans(), min_size=1).filter(any))
def test_distances_give_the_precision_of_their_ranking(ranking):
    hits, order = np.array(ranking), np.random.default_rng(0).permutation(len(ranking))
    relevant = np.array([hits[order], np.zeros_like(hits)])  # The second query does not count.
    found = mean_average_precision(np.array([order, order], float), relevant)
    assert found == pytest.approx(average_precision(hits, hits.sum()))
