import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.errors import EncoderError
from likecase.features.backbones.square import Preprocessing, SquareBackbone, sort_outputs

RAW = Preprocessing(side=32, mean=[0], deviation=[1])


@given(side=st.integers(4, 37), leading=st.integers(0, 8))
def test_class_and_register_tokens_are_not_taken_for_patches(side, leading):
    tokens = np.arange((leading + side**2) * 6.0).reshape(-1, 6)
    features, embedding = sort_outputs([tokens])
    assert np.array_equal(features, tokens[leading:].reshape(side, side, 6))
    assert np.array_equal(embedding, tokens[0]) if leading else embedding is None


def test_a_map_may_have_its_channels_first_or_last():
    last = np.arange(7 * 7 * 12.0).reshape(7, 7, 12)
    for given_map in (last, last.transpose(2, 0, 1)):
        features, embedding = sort_outputs([given_map, np.ones((12, 1, 1))])
        assert np.array_equal(features, last)
        assert embedding.shape == (12,)


def test_other_outputs_are_refused_with_their_shapes():
    with pytest.raises(EncoderError, match=r"\(3, 4, 5\)"):
        sort_outputs([np.ones((3, 4, 5))])


def test_the_edge_of_a_wide_picture_is_seen_and_its_token_lies_there():
    picture = np.full((64, 256), 100, np.uint8)
    picture[:4, -16:] = 255
    [(grid, values, _)] = SquareBackbone(RAW, lambda levels: [levels]).tokens([picture])
    assert (grid.window, grid.kept.shape) == ((0, 0, 1, 1), (16, 16))
    assert np.argwhere(grid.kept)[values.argmax()].tolist() == [0, 15]
    assert values.max() == pytest.approx(1)


def test_each_channel_is_standardised_by_its_own_figures():
    preprocessing = Preprocessing(side=2, mean=[0, 0.5, 1], deviation=[1, 0.25, 2])
    white, red = np.full((4, 4), 255, np.uint8), np.full((4, 4, 3), [255, 0, 0], np.uint8)
    assert preprocessing.apply(white)[:, 0, 0].tolist() == [1, 2, 0]
    assert preprocessing.apply(red)[:, 0, 0].tolist() == [1, -2, -0.5]
