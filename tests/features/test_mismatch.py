from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import gaussian_filter

from benchmarks.alterations import ALTERATIONS, annotated
from likecase.audit.thumbnails import grey_levels
from likecase.features.copies.mismatch import mismatch
from likecase.features.copies.pose import find_pose
from likecase.features.copies.registration import Picture, register
from likecase.features.copies.sketch import sketch
from likecase.features.extract import extract
from likecase.records import Image


@cache
def slices(seed=0):
    """Consecutive slices of a textured disc, which correlate at about 0.95."""
    texture = gaussian_filter(np.random.default_rng(seed).standard_normal((16, 256, 256)), 2.5)
    disc = cv2.circle(np.zeros((256, 256)), (128, 128), 100, 1, -1)
    return (np.clip(130 + 45 * texture / texture.std(), 0, 255) * disc).astype(np.uint8)[6:10]


def thumbnail(levels):
    return Picture.of(grey_levels(extract(Image(levels))[0].thumbnail))


@pytest.mark.parametrize("alter", ALTERATIONS)
def test_an_altered_copy_matches_its_slice_and_not_the_next(alter):
    copy = thumbnail(alter(slices()[0], np.random.default_rng(1)))
    assert mismatch(thumbnail(slices()[0]), copy) < 1 < mismatch(thumbnail(slices()[1]), copy)


@given(st.lists(st.integers(0, 14), min_size=4, max_size=4))
def test_a_crop_is_recovered_to_a_fraction_of_a_pixel(margins):
    top, left, bottom, right = margins
    whole = thumbnail(slices()[0])
    part = Picture.of(whole.levels[top : 160 - bottom, left : 160 - right])
    assert register(part, whole).affine @ (70, 70, 1) == pytest.approx(
        (70 + left, 70 + top), abs=0.3
    )


def test_the_same_writing_does_not_make_two_pictures_copies():
    first, second = (annotated(each, np.random.default_rng(0)) for each in slices()[[0, 3]])
    assert mismatch(thumbnail(first), thumbnail(second)) > 1


def test_a_sketch_ignores_writing_and_margins():
    marked = annotated(slices()[0], np.random.default_rng(0))[:, 12:]
    own, copy, other = (sketch(thumbnail(p).levels) for p in (slices()[0], marked, slices()[0].T))
    assert own @ copy > 0.95 > own @ other


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=40)))
def test_any_picture_can_be_compared(levels):
    assert np.isfinite(sketch(levels)).all()
    assert not np.isnan(mismatch(Picture.of(levels), Picture.of(levels)))
    assert mismatch(Picture.of(levels), thumbnail(slices()[0])) > 1


@pytest.mark.parametrize("shape", [(1, 160), (2, 160), (3, 160), (160, 5), (9, 9)])
def test_a_sliver_can_be_compared(shape):
    sliver = Picture.of(np.random.default_rng(0).integers(0, 255, shape, np.uint8))
    assert not np.isnan(mismatch(sliver, sliver))


@given(st.floats(0, 360), st.booleans(), st.booleans())
def test_a_turn_a_mirroring_and_an_inversion_are_recovered(angle, mirrored, inverted):
    whole = thumbnail(slices()[0])
    affine = cv2.getRotationMatrix2D((79.5, 79.5), angle, 1)
    if mirrored:
        affine = affine @ [[-1, 0, 159], [0, 1, 0], [0, 0, 1]]
    levels = cv2.warpAffine(whole.levels, affine, (160, 160))
    copy = Picture.of(255 - levels if inverted else levels)
    assert find_pose(whole.landmarks, copy.landmarks).inverted == inverted
    assert register(whole, copy).affine @ (50, 95, 1) == pytest.approx(
        affine @ (50, 95, 1), abs=0.4
    )
