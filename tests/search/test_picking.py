import numpy as np
import pytest

from likecase import Image, MaskError
from likecase.records import Header

ROWS, COLUMNS = np.ogrid[:120, :160]
BODY = np.hypot(ROWS - 60, (COLUMNS - 80) * 0.75) < 54
FROM_LESION = np.hypot(ROWS - 45, COLUMNS - 105)
LESION = FROM_LESION < 12
TURNED = np.array([[0, 1.0, 0, 0], [-1, 0, 0, 0], [0, 0, 3, 0], [0, 0, 0, 1]])


def phantom(level):
    noise = np.random.default_rng(0).normal(0, 4, BODY.shape)
    return np.where(LESION, level, 100.0 * BODY) + noise


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize("affine", [None, TURNED])
@pytest.mark.parametrize("level", [40, 170])
def test_a_click_outlines_the_lesion_under_it_in_the_images_own_pixels(empty, level, affine):
    image = Image(phantom(level), header=Header(affine=affine, series="given"))
    assert dice(empty.outline_at(image, 108, 43).mask, LESION) > 0.9


def test_a_stored_image_gives_its_id_and_nothing_is_stored(archive):
    before = len(archive.regions())
    region = archive.outline_at(2, 64, 64)
    assert (region.id, region.image, len(archive.regions())) == (0, 2, before)


def test_a_click_on_nothing_is_refused(empty):
    with pytest.raises(MaskError, match="draw a box"):
        empty.outline_at(np.ones((64, 64)), 30, 30)
    with pytest.raises(MaskError, match="lies outside"):
        empty.outline_at(phantom(170), 160, 0)
