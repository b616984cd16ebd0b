import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, floating_dtypes, integer_dtypes

from likecase.features.display import show
from likecase.features.extract import extract
from likecase.records import Header, Image

RAMP = np.add.outer(np.arange(40), np.arange(40) * 7).astype(np.int16)


def shown(pixels, **header):
    return show(Image(np.asarray(pixels), header=Header(**header))).astype(int)


def test_lung_soft_tissue_and_bone_all_have_contrast():
    lung, soft, bone = np.diff(shown([[-900, -700], [20, 60], [400, 900]], hounsfield=True)).ravel()
    assert min(lung, soft, bone) >= 15


def test_a_ct_value_looks_the_same_whatever_else_is_in_the_slice():
    assert shown([[40, 3000]], hounsfield=True)[0, 0] == shown([[40, 0]], hounsfield=True)[0, 0]


def test_pet_is_shown_in_suv():
    assert np.array_equal(shown(RAMP, suv_factor=0.02), shown(RAMP * 4, suv_factor=0.005))
    assert shown(RAMP, suv_factor=0.02).mean() > shown(RAMP, suv_factor=0.005).mean()


def test_other_scans_look_the_same_at_any_gain_and_offset():
    assert np.abs(shown(RAMP) - shown(RAMP * 13.7 + 500)).max() <= 1


def test_monochrome1_is_inverted_once():
    assert np.abs(shown(4095 - RAMP, inverted=True) - shown(RAMP)).max() <= 1


@pytest.mark.parametrize(("fill", "padding"), [(np.nan, None), (np.inf, None), (3e4, (3e4, 3e4))])
def test_what_was_not_measured_is_black_and_leaves_the_window_alone(fill, padding):
    padded = np.pad(RAMP.astype(float), 10, constant_values=fill)
    picture = shown(padded, padding=padding, inverted=True)
    assert not picture[:10].any()
    assert np.array_equal(picture[10:-10, 10:-10], shown(RAMP, inverted=True))


def test_pixels_come_out_square():
    assert shown(RAMP, spacing=(2.0, 1.0)).shape == (40, 20)


def test_grey_saved_as_colour_is_the_same_image():
    grey = (RAMP // 2).astype(np.uint8)
    first, second = (extract(Image(pixels))[0] for pixels in (grey, np.dstack([grey] * 3)))
    assert (first.digest, first.thumbnail) == (second.digest, second.thumbnail)


@given(
    arrays(
        st.one_of(integer_dtypes(endianness="="), floating_dtypes(endianness="=")),
        array_shapes(min_dims=2, max_dims=2),
    )
)
@pytest.mark.filterwarnings("error")
def test_any_numbers_can_be_shown(pixels):
    kept, picture = extract(Image(pixels))
    assert (picture.dtype, picture.shape) == (np.uint8, pixels.shape)
    assert np.isfinite(kept.mean)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("other", [1.7e308, -1.7e308])
def test_the_largest_numbers_do_not_overflow(other):
    kept, picture = extract(Image(np.array([[1.7e308, other]])))
    assert np.isfinite(kept.mean)
    assert picture.shape == (1, 2)
