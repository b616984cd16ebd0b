import numpy as np
import pytest

from likecase.arrays import unit
from likecase.features.image.codes import Patches
from likecase.features.image.grid import Grid
from likecase.features.lesion.areas import area_vector, find_areas, pack_areas, unpack_areas
from likecase.features.lesion.locating import Locator
from likecase.features.lesion.pooling import describe_region
from likecase.features.lesion.spot_matching import spot_region, with_context
from likecase.features.lesion.spots import find_spots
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
    query = area_vector(describe_region(image(1, (2, 2, LESION)), mask(2, 2)))
    host = find_areas(image(2, (8, 5, LESION), ground=OTHER_GROUND), count=3)
    assert host.shape == (3, 96)
    assert (host @ query).max() > 0.9
    assert (find_areas(image(3), count=24) @ query).max() < 0.3


def test_an_image_of_one_patch_has_one_area():
    one = Patches.of(Grid((0, 0, 1, 1), np.ones((1, 1), bool)), np.ones((1, 30), np.float32))
    assert find_areas(one, count=24) == pytest.approx(np.full((1, 30), 30**-0.5))


def test_areas_are_stored_at_a_byte_a_value():
    areas = find_areas(image(1, (2, 2, LESION)), count=24)
    assert len(pack_areas(areas)) == 24 * 96
    assert np.vecdot(unpack_areas(pack_areas(areas)), areas).min() > 0.9999


def test_a_spot_is_nearer_where_its_surroundings_are_the_querys():
    y, x = np.indices((120, 120))
    dot = (200 * np.exp(-((x - 85) ** 2 + (y - 25) ** 2) / 8)).astype(np.uint8)
    spot = find_spots(dot, extent=120, count=1)
    query = describe_region(image(1, (5, 5, LESION)), mask(5, 5))
    regions = np.array([spot_region(image(2, (*at, LESION)), spot) for at in ((2, 8), (8, 2))])
    there, elsewhere = with_context(np.full(2, 0.3), regions, query)
    assert there < 0.3 < elsewhere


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
    adjusted = Consensus(distances, vectors).adjusted(distances, vectors)
    assert adjusted[:6] == pytest.approx(distances[:6])
    assert adjusted[6] > 0.35
