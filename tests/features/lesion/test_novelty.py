import numpy as np
import pytest

from likecase.features.lesion.novelty import is_weak, reach


def test_a_hit_is_weak_if_its_lesion_is_far_or_it_lies_in_another_kind_of_image():
    weak = is_weak(np.array([0.3, 0.6, 0.3]), np.array([0.1, 0.05, 0.4]))
    assert weak.tolist() == [False, True, True]


def test_a_collection_reaches_a_little_past_its_own_members_but_few_tell_nothing():
    assert reach(np.full(50, 0.2), margin=1.1, most=1) == pytest.approx(0.22)
    assert reach(np.full(50, 2.0), margin=1.1, most=1) == 1
    assert reach(np.full(5, 0.2), margin=1.1, most=1) == 1
