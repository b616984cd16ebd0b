import numpy as np
import pytest

from likecase.features.display import extent, show
from likecase.features.image.grid import Grid, lay_grid
from likecase.features.lesion.close_up import close_ups, lesion_window, values_under
from likecase.features.lesion.outline_vector import joined_vector, split_vectors
from likecase.features.lesion.pooling import width_in_patches
from likecase.geometry import bounding_box
from likecase.records import Header, Image


def viewed(pixels, mask, **header):
    return next(close_ups(Image(pixels, header=Header(**header)), [mask]))[:2]


def square(shape, top, left, side):
    mask = np.zeros(shape, bool)
    mask[top : top + side, left : left + side] = True
    return mask


@pytest.mark.parametrize(("top", "left", "side"), [(700, 300, 10), (0, 0, 20), (100, 200, 600)])
def test_a_lesion_fills_the_middle_half_of_its_close_up(top, left, side):
    mask = square((1500, 1000), top, left, side)
    view, inside = viewed(np.where(mask, 300, -200), mask, hounsfield=True)
    assert view.shape == (168, 168)
    assert bounding_box(inside) == pytest.approx((42, 42, 126, 126), abs=1)
    assert view[50:118, 50:118].min() > view[140:, 140:].max() + 100


def test_detail_that_the_displayed_picture_loses_is_kept():
    pixels = np.random.default_rng(0).integers(0, 256, (2048, 2048), np.uint8)
    view, _ = viewed(pixels, square(pixels.shape, 1000, 1000, 12))
    assert show(Image(pixels)).std() < 20
    assert view.std() > 45


def test_the_encoder_drops_nothing_of_a_dark_close_up():
    mask = square((64, 64), 30, 30, 1)
    view, inside = viewed(np.dstack([mask * np.uint8(255), mask, mask]), mask)
    grid, _ = lay_grid(view, patches=144)
    assert (view.shape, grid.window, grid.kept.all()) == ((168, 168, 3), (0, 0, 1, 1), True)
    assert inside[84, 84]


def test_pixels_that_are_not_square_are_made_so():
    mask = np.zeros((50, 200), bool)
    mask[20:25, 90:110] = True
    view, inside = viewed(np.where(mask, 100, 0), mask, spacing=(4.0, 1.0), hounsfield=True)
    assert bounding_box(inside) == pytest.approx((42, 42, 126, 126), abs=2)
    assert bounding_box(view > 148) == pytest.approx((42, 42, 126, 126), abs=2)


@pytest.mark.parametrize(
    ("lesion", "around", "window"),
    [(30, -850, (-1350, 150)), (20, 100, (-160, 240)), (700, 50, (-450, 1050))],
)
def test_the_ct_window_suits_the_lesion(lesion, around, window):
    inside = square((20, 20), 5, 5, 10)
    assert lesion_window(np.where(inside, lesion, around), inside) == window


def test_a_ct_close_up_is_windowed_from_the_values_even_beside_nan():
    mask = square((100, 100), 40, 40, 20)
    pixels = np.where(mask, 40, 140).astype(np.float32)
    pixels[31, 31] = np.nan
    view, _ = viewed(pixels, mask, hounsfield=True)
    assert (view[84, 84], view[160, 160]) == pytest.approx((32 + 223 / 2, 32 + 223 * 0.75), abs=1)


def test_widths_are_in_mm_and_in_patches():
    mask = square((600, 1200), 10, 10, 50)
    spaced = Image(mask.view(np.uint8), header=Header(spacing=(0.2, 0.2)))
    assert next(close_ups(spaced, [mask])).width_mm == pytest.approx(10)
    assert extent(Image(mask)) == 512
    grid = Grid((0, 0, 0.5, 1), np.ones((12, 12), bool))
    assert width_in_patches(grid, mask) == pytest.approx(1)


def test_a_small_lesion_is_known_by_its_close_up_and_size_and_a_large_by_its_context():
    one, other = np.tile(np.eye(2, dtype=np.float32), 3)

    def likeness(patches, context=one, close=one, mm=8):
        own = joined_vector(one, one, patches=patches, mm=8)
        return own @ joined_vector(context, close, patches=patches, mm=mm)

    assert [likeness(0.3), likeness(0.7), likeness(3)] == pytest.approx([1, 1, 1])
    small = likeness(0.3, context=other), likeness(0.3, close=other), likeness(0.3, mm=5000)
    large = likeness(3, context=other), likeness(3, close=other), likeness(3, mm=5000)
    assert small == pytest.approx((0.75, 0.45, 0.8), abs=1e-3)
    assert large == pytest.approx((0.38, 0.62, 1), abs=1e-3)


def test_the_context_can_be_cut_out_again():
    context, close = np.random.default_rng(0).normal(size=(2, 36))
    own, _ = split_vectors(joined_vector(context, close, patches=0.3, mm=8)[None])
    assert own[0] == pytest.approx(context / np.linalg.norm(context), abs=1e-6)


def test_values_leave_out_what_was_not_measured_and_are_in_suv():
    pixels = np.array([[10, 30, np.nan, -2000]], np.float32)
    image = Image(pixels, header=Header(padding=(-2000, -2000), suv_factor=0.1))
    assert values_under(image, (0, 0, 4, 1), np.ones((1, 4), bool)) == pytest.approx((2, 1))
    assert values_under(image, (2, 0, 4, 1), np.ones((1, 2), bool)) == (None, None)
