import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.errors import QueryError
from likecase.features.mean import Clusters, fit_centroids

MEANS = st.lists(st.integers(-4000, 4000), min_size=1, max_size=80).map(lambda x: np.array(x) / 4)


def assert_converged(means, centroids, clusters):
    assert len(centroids) == min(clusters, len(set(means)))
    nearest = np.abs(means[:, None] - centroids).argmin(axis=1)
    assert set(nearest) == set(range(len(centroids)))
    assert centroids == pytest.approx([means[nearest == i].mean() for i in range(len(centroids))])


@given(MEANS, st.integers(1, 30), st.integers(0, 9))
def test_nothing_moves_at_the_end_and_no_cluster_is_empty(means, clusters, seed):
    assert_converged(means, fit_centroids(means, clusters=clusters, seed=seed), clusters)


def test_a_cluster_that_loses_its_members_is_started_again():
    # From -1.1, -1 and 3.1, the middle cluster takes -1 and 1, and then loses both.
    means = np.array([-1.1, -1, 1, *[1.1] * 20, 3.1])
    for seed in range(20):
        assert_converged(means, fit_centroids(means, clusters=3, seed=seed), 3)


def test_the_start_is_seeded_and_the_default_is_the_papers_choice():
    means = np.random.default_rng(0).normal(size=233)
    assert len(fit_centroids(means)) == 22
    assert np.array_equal(fit_centroids(means), fit_centroids(means[::-1]))
    assert not np.array_equal(fit_centroids(means), fit_centroids(means, seed=1))


def test_no_clusters_at_all_is_refused():
    with pytest.raises(QueryError, match="at least 1, but is 0"):
        fit_centroids(np.ones(3), clusters=0)


def test_new_means_join_the_nearest_cluster():
    clusters = Clusters(np.array([0, 1, 10, 11, 7.0]), np.array([0.5, 10.5]))
    members, distances = clusters.compare(8, clusters.nearest(8))
    assert dict(zip(members, distances, strict=True)) == {4: 1, 2: 2, 3: 3}


@given(MEANS, st.integers(1, 12), st.floats(-1200, 1200))
def test_visits_cover_every_mean_and_never_overstate_a_bound(means, count, mean):
    clusters = Clusters(means, fit_centroids(means, clusters=count))
    bounds, seen = [], []
    for bound, cluster in clusters.visit(mean):
        members, distances = clusters.compare(mean, cluster)
        assert bound <= distances.min()
        bounds.append(bound)
        seen.extend(members)
    assert bounds == sorted(bounds)
    assert sorted(seen) == list(range(len(means)))
