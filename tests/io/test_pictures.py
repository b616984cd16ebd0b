import numpy as np
import PIL.Image
import pytest

import likecase
from tests.io.files import label_volume, nifti_bytes, noise, picture_bytes, save, tiff_bytes


@pytest.fixture
def read(tmp_path):
    return lambda content: likecase.read(save(tmp_path / "picture", content))


@pytest.mark.parametrize("write", [picture_bytes, tiff_bytes])
def test_sixteen_bits_are_kept(read, write):
    pixels = noise(top=2**16)
    assert np.array_equal(read(write(pixels))[0].pixels, pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_and_exif_orientations_agree(read, orientation):
    pixels, exif = noise(), PIL.Image.Exif()
    exif[0x0112] = orientation
    tiff = read(tiff_bytes(pixels, extratags=[(0x0112, "H", 1, orientation)]))[0].pixels
    assert np.array_equal(read(picture_bytes(pixels, exif=exif))[0].pixels, tiff)
    assert orientation != 6 or np.array_equal(tiff, np.rot90(pixels, -1))


def test_what_is_transparent_is_black(read):
    pixels = np.array([[[10, 20, 30, 255], [255, 255, 255, 0]]], np.uint8)
    assert read(picture_bytes(pixels))[0].pixels.tolist() == [[[10, 20, 30], [0, 0, 0]]]


def test_a_label_map_is_a_mask_in_any_format(read):
    for content in (picture_bytes(label_volume()[2]), nifti_bytes(label_volume())):
        assert read(content)[0].header.role == "mask"


def test_a_test_card_is_not_a_mask(read):
    card = np.kron(np.arange(24, dtype=np.uint8).reshape(4, 6) * 10, np.ones((16, 16), np.uint8))
    assert read(picture_bytes(card))[0].header.role == "scan"
