import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.arrays import unit
from likecase.features.image.codes import Patches
from likecase.features.image.grid import Grid
from likecase.features.lesion.areas import LENGTH, area_code, find_areas
from likecase.features.lesion.details import DetailLocator, detail_vector, sample_of
from likecase.features.lesion.locating import Locator
from likecase.features.lesion.pooling import describe_boxes, describe_region
from likecase.features.lesion.teaching import Consensus, TaughtLocator, choose_teachers

GROUND, OTHER_GROUND, LESION, MIMIC, SIGN = np.random.default_rng(0).normal(size=(5, 252))
NONE = np.zeros((0, 756), np.float32)


def image(seed, *things, ground=GROUND):
    """A grid of 12 x 12 tokens, with things of 2 x 2, each (row, column, token)."""
    tokens = ground + np.random.default_rng(seed).normal(0, 0.4, (12, 12, 252))
    for row, column, token in things:
        tokens[row : row + 2, column : column + 2] += token - ground
    grid = Grid((0, 0, 1, 1), np.ones((12, 12), bool))
    return Patches.of(grid, tokens.reshape(144, -1).astype(np.float32))


def mask(row, column):
    marked = np.zeros((12, 12), bool)
    marked[row : row + 2, column : column + 2] = True
    return marked


def test_a_lesion_is_among_the_first_areas_whatever_surrounds_it():
    query = area_code(detail_vector(image(1, (2, 2, LESION)), mask(2, 2)))[0] / LENGTH**2
    host = find_areas(image(2, (8, 5, LESION), ground=OTHER_GROUND), count=3)
    assert host.shape == (3, 64)
    assert (host @ query).max() > 0.9
    assert (find_areas(image(3), count=24) @ query).max() < 0.3


def test_an_image_of_one_narrow_patch_has_one_area():
    one = Patches.of(Grid((0, 0, 1, 1), np.ones((1, 1), bool)), np.ones((1, 30), np.float32))
    [code] = find_areas(one, count=24)
    assert code == pytest.approx([LENGTH * 30**-0.5] * 30 + [0] * 34)


@given(st.integers(0, 100), st.integers(0, 100), st.integers(1, 20), st.integers(1, 20))
def test_a_box_is_described_as_its_mask_is(x, y, width, height):
    patches, marked = image(1, (2, 2, LESION), (7, 6, MIMIC)), np.zeros((120, 120), bool)
    marked[y : y + height, x : x + width] = True
    [[described]] = describe_boxes([patches], np.array([[[x, y, x + width, y + height]]]) / 120)
    assert described @ describe_region(patches, marked) > 0.999


def test_a_rare_place_comes_before_normal_anatomy_that_is_as_like_the_query():
    vector = detail_vector(image(1, (2, 2, MIMIC + SIGN)), mask(2, 2))
    usual = {seed: sample_of(image(seed, (1, 8, MIMIC))) for seed in range(10, 30)}
    locator = DetailLocator(vector, usual, liked=NONE[:, :252], unliked=NONE[:, :252])
    images = [image(2, (1, 8, MIMIC)), image(3, (1, 8, MIMIC), (8, 1, 0.9 * SIGN))]
    normal, abnormal = locator.locate(np.array([2, 3]), images)
    assert abnormal.distance < normal.distance - 0.2
    assert abnormal.centre * 12 == pytest.approx((2, 9), abs=0.5)


def test_a_lesion_is_anchored_where_other_images_have_it_in_the_same_place():
    locator = Locator(image(1, (5, 5, LESION)), mask(5, 5))
    assert locator.is_anchored([image(seed, (5, 5, LESION)) for seed in range(2, 8)])
    assert not locator.is_anchored([image(seed, (seed, 1, LESION)) for seed in range(2, 8)])


def test_examples_move_the_box_from_a_mimic_to_the_lesion():
    asked = image(1, (2, 2, MIMIC + 0.6 * SIGN))
    both = image(2, (1, 8, MIMIC), (8, 1, 0.7 * MIMIC + SIGN))
    liked = np.array([describe_region(image(s, (4, 4, SIGN)), mask(4, 4)) for s in range(3, 12)])
    unliked = describe_region(both, mask(1, 8))[None]

    def row_found(locator):
        blob = locator.locate([both]).blobs[0]
        return np.unravel_index(blob.argmax(), blob.shape)[0]

    def taught(liked, unliked):
        return TaughtLocator(asked, mask(2, 2), liked=liked, unliked=unliked, usual=[both])

    plain = Locator(asked, mask(2, 2))
    assert row_found(plain) in (1, 2)
    assert row_found(taught(liked, NONE)) in (8, 9)
    assert row_found(taught(NONE, unliked)) in (8, 9)
    untaught = taught(NONE, NONE).locate([both]).distances
    assert untaught == pytest.approx(plain.locate([both]).distances)


def test_only_outlines_like_the_query_in_images_like_its_own_teach():
    chosen = choose_teachers(np.array([0.5, 0.3, 0.4, 0.9]), np.array([0.1, 0.1, 0.45, 0.0]))
    assert chosen.tolist() == [1, 0]
    assert len(choose_teachers(np.zeros(500), np.zeros(500))) == 64


def test_a_place_unlike_the_best_few_is_set_back():
    vectors = unit(np.array([LESION] * 6 + [LESION + MIMIC]))
    distances = np.array([0.2] * 5 + [0.31, 0.3])
    adjusted = Consensus().adjusted(distances, vectors)
    assert adjusted[:6] == pytest.approx(distances[:6])
    assert adjusted[6] > 0.35
