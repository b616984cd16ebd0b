from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.arrays import unit
from likecase.features.series.alignment import Alignment, Sample, SliceLayout, cheapest_path


def anatomy(slices=120, seed=0):
    """Vectors that drift from slice to slice, as a scan's do."""
    random = np.random.default_rng(seed)
    drift = random.standard_normal((slices, 64)).cumsum(axis=0)
    return unit(drift + 10 * random.standard_normal(64)).astype(np.float32)


def layout(count, positions=None):
    return SliceLayout.of(
        np.full(count, np.nan) if positions is None else np.array(positions, float)
    )


def align(query, stored, *, ours=None, theirs=None, every=1):
    placed = layout(len(query), ours)
    slices = placed.places.argsort(kind="stable")[::every]
    sample = Sample(placed, slices, query[slices], np.full(len(slices), 1 / len(slices)))
    return Alignment(sample, layout(len(stored), theirs), stored)


@given(st.integers(0, 60), st.integers(1, 12), st.integers(1, 5), st.booleans())
def test_any_part_at_any_spacing_in_either_order_is_found(first, count, step, backwards):
    wanted = np.arange(first, first + count * step, step)[:: -1 if backwards else 1]
    found = align(anatomy()[wanted], anatomy())
    assert found.counterparts().tolist() == wanted.tolist()
    assert found.distance == pytest.approx(0, abs=1e-3)


def test_slices_beyond_the_stored_series_have_no_counterpart_and_cost_a_little():
    found = align(anatomy(), anatomy()[40:70], every=4)
    assert found.counterparts().tolist() == [-1] * 40 + list(range(30)) + [-1] * 50
    assert 0 < found.distance < 0.02 < align(anatomy(), anatomy(seed=1)).distance


def test_thin_slices_share_the_nearest_thick_one():
    found = align(anatomy()[:118], anatomy()[::3], every=2).counterparts()
    assert np.abs(found - np.arange(118) / 3).max() <= 1
    assert (np.diff(found) >= 0).all()


def test_positions_bridge_a_gap_in_the_stored_series():
    kept = np.r_[0:30, 60:120]
    found = align(anatomy()[kept], anatomy(), ours=2.0 * kept, theirs=2.0 * np.arange(120))
    assert found.counterparts().tolist() == kept.tolist()
    assert found.distance == pytest.approx(0, abs=1e-3)


def test_a_gap_with_no_positions_bends_the_path():
    kept = np.r_[0:30, 36:70]
    assert align(anatomy()[kept], anatomy()).counterparts().tolist() == kept.tolist()


def test_shuffled_slices_are_farther_than_another_tint_of_the_same_anatomy():
    random = np.random.default_rng(1)
    tinted = unit(anatomy() + 0.04 * random.standard_normal(64)).astype(np.float32)
    shuffled = random.permutation(anatomy())
    assert align(anatomy(), tinted).distance < align(anatomy(), shuffled).distance


def test_one_slice_is_at_its_cosine_distance():
    query, stored = anatomy(1, seed=2), anatomy()
    assert align(query, stored).distance == pytest.approx(1 - (stored @ query[0]).max(), abs=1e-5)


def test_a_volume_finds_its_own_time_point():
    times = np.concatenate([unit(anatomy(20) + 0.02 * time) for time in range(3)])
    found = align(times[20:40], times, theirs=np.tile(np.arange(20), 3))
    assert found.counterparts().tolist() == list(range(20, 40))


def test_a_cine_lies_in_the_order_of_its_frames():
    assert layout(3, [7, 7, 7]).places.tolist() == [0, 1, 2]


@given(st.integers(0, 999))
def test_no_ordered_path_is_cheaper(seed):
    costs = np.random.default_rng(seed).random((4, 5))
    cheapest = min(
        combinations_with_replacement(range(5), 4), key=lambda p: costs[range(4), p].sum()
    )
    assert tuple(cheapest_path(costs)) == cheapest


def person(seed, slices=120):
    """The same anatomy as every other person's, but only loosely alike."""
    random = np.random.default_rng(100 + seed)
    own = 0.05 * random.standard_normal(64) + 0.03 * random.standard_normal((120, 64))
    return unit(anatomy() + own).astype(np.float32)[np.linspace(0, 119, slices).astype(int)]


@given(st.integers(0, 80), st.integers(100, 140), st.integers(1, 50))
def test_between_people_the_headers_give_the_rate_whatever_their_size(first, height, seed):
    wanted = np.arange(first, first + 40)
    stored = person(seed, height // 3)
    found = align(person(0)[wanted], stored, ours=wanted, theirs=3 * np.arange(len(stored)))
    assert found.evidence > 0
    assert np.abs(found.counterparts() / len(stored) - wanted / 120)[5:-5].max() < 0.1


def test_a_long_scan_is_not_squeezed_onto_a_short_one():
    found = align(person(0), person(1)[95:115], ours=np.arange(120), theirs=np.arange(20))
    level = np.flatnonzero(found.counterparts() >= 0)
    assert 88 <= level[0] < level[-1] <= 119
    assert (np.diff(found.counterparts()[level]) >= 0).all()


def test_scans_of_different_parts_give_no_evidence_of_a_common_level():
    places = {"ours": np.arange(40), "theirs": np.arange(40)}
    assert align(person(0)[:40], person(1)[80:], **places).evidence < 0


def test_a_copy_overrules_headers_that_run_the_wrong_way():
    found = align(anatomy()[59:19:-1], anatomy(), ours=np.arange(40), theirs=np.arange(120))
    assert found.counterparts().tolist() == list(range(59, 19, -1))


def test_scans_in_different_planes_have_no_level_in_common():
    axial, coronal = (
        SliceLayout.of(np.arange(120.0), np.eye(4)[:, a]) for a in (range(4), [0, 2, 1, 3])
    )
    sample = Sample(axial, np.arange(120), person(0), np.full(120, 1 / 120))
    assert Alignment(sample, axial, person(1)).evidence > 0
    assert Alignment(sample, coronal, person(1)).evidence < 0
