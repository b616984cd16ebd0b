import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.errors import QueryError
from likecase.evaluation.simulation import CLASSES, simulate_patient
from likecase.features.display import show
from likecase.features.shape.segmentation import segment
from likecase.features.shape.signature import describe_shape
from likecase.records import Header, Image
from likecase.search.methods.shape.components import (
    EQUAL_WEIGHTS,
    Components,
    Matcher,
    feature_distance,
)

TRIANGLE, SQUARE, PENTAGON, DISC = 3, 4, 5, 40
SCENE = [(DISC, 0, 0, 90), (TRIANGLE, -40, -20, 28), (SQUARE, 45, 10, 22)]


def draw(scene, scale=1.0, shift=(0, 0)):
    """Describe regular polygons, given as (corners, x, y, radius)."""
    vectors = []
    for corners, x, y, radius in scene:
        angles = 2 * np.pi * np.arange(corners) / corners
        points = np.stack([x + radius * np.cos(angles), y + radius * np.sin(angles)], axis=1)
        points = np.rint(points * scale + shift + 200).astype(np.int32)
        vectors.append(describe_shape(cv2.fillPoly(np.zeros((400, 400), "B"), [points], 1) > 0))
    return np.array(vectors)


def match(query, *images, partial=False, **options):
    stored = Components(np.concatenate(images), np.array([len(image) for image in images]))
    matcher = Matcher(query, stored, partial=partial, **options)
    return matcher, matcher.assign(np.arange(len(images)))


def pairs(assignment):
    return dict(zip(assignment.in_query, assignment.in_image, strict=True))


def test_tables_2_and_3_give_the_papers_distances():
    table_2 = [
        [12, 5, 7, 18, 15, 3, 7, 5],
        [3, 15, 4, 10, 12, 13, 16, 7],
        [7, 11, 12, 9, 6, 8, 10, 20],
        [15, 6, 10, 7, 15, 10, 11, 11],
        [10, 7, 9, 3, 9, 7, 5, 15],
    ]
    table_3 = [
        [9, 5, 7, 17, 15, 3, 7, 8],
        [3, 13, 4, 10, 12, 13, 16, 7],
        [7, 8, 12, 9, 6, 8, 10, 18],
        [15, 6, 10, 7, 13, 14, 11, 11],
        [15, 7, 9, 4, 12, 7, 5, 12],
    ]
    tables, expected = np.array([table_2, table_3]), np.sqrt([19, 4, 13, 20, 44])
    assert feature_distance(*tables, [1] * 8) == pytest.approx(expected)
    assert feature_distance(*tables, EQUAL_WEIGHTS) == pytest.approx(expected / np.sqrt(8))


@given(st.floats(0.7, 1.4), st.integers(-40, 40), st.permutations(range(3)))
def test_a_moved_and_scaled_scene_pairs_with_itself_in_any_order(scale, shift, order):
    matcher, [found] = match(draw(SCENE, scale, (shift, -shift)), draw(SCENE)[order])
    assert pairs(found) == {index: order.index(index) for index in range(3)}
    assert max(found.distance, matcher.refine([found])[0][0], matcher.estimate()[0]) < 0.05


def test_both_arrangement_and_shape_count():
    swapped = [SCENE[0], (TRIANGLE, 45, 10, 28), (SQUARE, -40, -20, 22)]
    reshaped = [*SCENE[:2], (PENTAGON, 45, 10, 20)]
    matcher, found = match(draw(SCENE), draw(SCENE), draw(swapped), draw(reshaped))
    for same, *others in ([a.distance for a in found], [d for d, _ in matcher.refine(found)]):
        assert same == pytest.approx(0, abs=1e-3)
        assert min(others) > 0.02


def test_a_component_has_one_partner_at_most():
    twins = [*SCENE, (SQUARE, 50, 16, 22)]
    _, [found] = match(draw(twins), draw(SCENE))
    assert pairs(found) == {0: 0, 1: 1, 2: 2}


def test_extra_components_cost_a_whole_image_more_than_an_outline():
    more = draw([*SCENE, (DISC, 0, 60, 15), (SQUARE, 0, 0, 130)])
    _, [whole] = match(draw(SCENE), more)
    _, [part] = match(draw(SCENE[1:], 1.3), more, partial=True)
    assert pairs(whole) == {0: 0, 1: 1, 2: 2}
    assert pairs(part) == {0: 1, 1: 2}
    assert part.distance < 0.04 < whole.distance


def test_weights_choose_the_directions_that_count():
    query, other = draw([(SQUARE, 0, 0, 50)]), draw([(DISC, 0, 0, 50)])
    _, [found] = match(query, other, weights=[1, 0, 0, 0, 0, 0, 0, 0])
    # A square's corner lies at pi / (2 sqrt 2 asinh 1) of its mean radius.
    assert found.distance == pytest.approx(np.pi / (8**0.5 * np.arcsinh(1)) - 1, abs=0.03)


@pytest.mark.parametrize("weights", [[1] * 8, [1], [2, -1, 0, 0, 0, 0, 0, 0], [np.nan] * 8])
def test_weights_must_be_eight_and_sum_to_one(weights):
    with pytest.raises(QueryError, match="sum to 1"):
        match(draw(SCENE), draw(SCENE), weights=weights)


def test_shapes_alone_find_other_simulated_patients_of_the_same_class():
    """A floor, on five patients of each class. Chance is 7%."""
    described = []
    for number in range(5 * len(CLASSES)):
        scan = simulate_patient(number, slices=1)
        image = Image(scan.pixels[0], header=Header(hounsfield=scan.modality == "CT"))
        described.append(np.array([describe_shape(mask) for mask in segment(show(image))]))
    right = []
    for number, query in enumerate(described):
        matcher, found = match(query, *described)
        nearest = np.argsort([distance for distance, _ in matcher.refine(found)])[1:3]
        right += list(nearest % len(CLASSES) == number % len(CLASSES))
    assert np.mean(right) >= 0.76
