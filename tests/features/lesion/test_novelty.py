import numpy as np
import pytest

from likecase.features.lesion.novelty import is_weak, novelty, novelty_limit


def test_a_hit_is_weak_if_its_lesion_is_unlike_or_its_image_is():
    lesions, images = np.array([0.3, 0.75, 0.35]), np.array([0.1, 0.1, 0.3])
    assert novelty(lesions, images) == pytest.approx([0.5, 0.95, 0.95])
    assert is_weak(lesions, images).tolist() == [False, True, True]


def test_one_odd_lesion_does_not_raise_the_limit():
    assert novelty_limit(np.r_[np.full(200, 0.5), 3.0]) == pytest.approx(0.55)
