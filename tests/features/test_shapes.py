import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from likecase.errors import MaskError
from likecase.features.shape.fourier import fourier_distance
from likecase.features.shape.signature import SHAPE_LENGTH, Shapes, describe_shape, radial_signature


def shape_of(mask, **options):
    return Shapes(describe_shape(mask, **options))


def blob(scale=1.0, shift=(0, 0)):
    angles = np.linspace(0, 2 * np.pi, 200)
    points = scale * (40 + 9 * np.sin(3 * angles) + 5 * np.cos(2 * angles)) * np.exp(1j * angles)
    corners = np.stack([points.real, points.imag], axis=1) + 128 + shift
    return cv2.fillPoly(np.zeros((256, 256), np.uint8), [corners.round().astype("i")], 1) > 0


def test_a_rectangle_has_the_centroid_size_and_features_of_its_geometry():
    mask = np.zeros((100, 200), bool)
    mask[10:50, 110:190] = True
    shape = shape_of(mask)
    assert shape.centroid == pytest.approx(0.25 + 0.1j, abs=1e-4)
    assert shape.size == pytest.approx(np.sqrt(40 * 80) / 200, rel=0.02)
    assert shape.features / shape.features[2] == pytest.approx([2, 2**0.5, 1, 2**0.5] * 2, rel=0.01)


def test_rays_start_to_the_right_and_turn_anticlockwise_on_screen():
    mask = np.zeros((200, 200), bool)
    mask[80:120, 80:120] = mask[20:80, 98:102] = True
    assert shape_of(mask).features.argmax() == 2


@given(st.floats(0.6, 1.6), st.integers(-30, 30), st.integers(-30, 30))
def test_moving_and_scaling_change_neither_features_nor_boundary(scale, x, y):
    original, moved = shape_of(blob()), shape_of(blob(scale, (x, y)))
    assert moved.features == pytest.approx(original.features, abs=0.04)
    assert fourier_distance(original.boundary, moved.boundary) < 0.03


def test_oblong_pixels_give_the_shape_in_millimetres():
    squashed = shape_of(blob()[::2], spacing=(2, 1))
    assert squashed.features == pytest.approx(shape_of(blob()).features, abs=0.04)
    assert squashed.size == pytest.approx(shape_of(blob()).size, rel=0.02)


def test_a_ray_takes_the_farthest_crossing_and_is_zero_where_it_misses():
    open_to_the_right = np.array(
        [3 + 3j, -3 + 3j, -3 - 3j, 3 - 3j, 3 - 2j, -2 - 2j, -2 + 2j, 3 + 2j]
    )
    assert radial_signature(open_to_the_right, rays=4) == pytest.approx([0, 4 / 3, 4 / 3, 4 / 3])


def test_holes_and_stray_specks_are_ignored():
    mask = blob()
    mask[120:130, 120:130], mask[3, 3] = False, True
    assert shape_of(mask).features == pytest.approx(shape_of(blob()).features, abs=0.01)


@given(arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 120))).filter(np.any))
def test_any_mask_has_a_finite_description(mask):
    vector = describe_shape(mask)
    assert (vector.shape, vector.dtype) == ((SHAPE_LENGTH,), np.float32)
    assert np.isfinite(vector).all()
    assert Shapes(vector).signature.mean() == pytest.approx(1)


def test_an_empty_mask_is_refused():
    with pytest.raises(MaskError, match="empty"):
        describe_shape(np.zeros((5, 5), bool))


@given(st.integers(0, 1000))
def test_fourier_distance_is_the_least_squares_minimum_of_equation_5(seed):
    u, v = np.random.default_rng(seed).normal(size=(2, 24, 2)) @ (1, 1j)
    # For each starting point, fit u by (scale and rotation) * v + translation.
    residuals = [
        np.linalg.lstsq(np.stack([np.roll(v, start), np.ones(24)], axis=1), u)[1][0]
        for start in range(24)
    ]
    expected = np.sqrt(min(residuals) / (np.abs(u - u.mean()) ** 2).sum())
    assert fourier_distance(u, v) == pytest.approx(expected)
    assert fourier_distance(v, u) == pytest.approx(expected)


def test_fourier_distance_ignores_rotation_but_not_shape():
    original = shape_of(blob()).boundary
    assert fourier_distance(original, shape_of(np.rot90(blob())).boundary) < 0.02
    assert fourier_distance(original, shape_of(np.ones((9, 30), bool)).boundary) > 0.2
