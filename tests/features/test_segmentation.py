import cv2
import numpy as np
import pytest

from likecase.evaluation.simulation import CLASSES, simulate_patient
from likecase.features.display import show
from likecase.features.shape.segmentation import segment
from likecase.records import Header, Image


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def phantom(rows=200, columns=320):
    """A body with a bright square and a dark disc in it, and the three masks."""
    y, x = np.mgrid[:rows, :columns] / (rows / 200)
    body = ((x - 160) / 140) ** 2 + ((y - 100) / 85) ** 2 < 1
    square, disc = (abs(x - 100) < 28) & (abs(y - 95) < 28), np.hypot(x - 220, y - 110) < 18
    noise = np.random.default_rng(0).normal(0, 6, body.shape)
    picture = (120 * body + 100 * square - 70 * disc + noise).clip(0, 255)
    return picture.astype(np.uint8), [body, square, disc]


@pytest.mark.parametrize("size", [(200, 320), (100, 400), (900, 1440)])
def test_each_closed_edge_gives_one_region_in_the_pictures_grid(size):
    picture, expected = phantom(*size)
    found = segment(picture)
    assert len(found) == 3
    assert min(map(overlap, found, expected)) > 0.85


def test_colour_and_a_bright_surround_are_segmented_alike():
    picture, expected = phantom()
    for variant in (np.dstack([picture] * 3), 255 - picture):
        found = segment(variant)
        assert len(found) == 3
        assert min(map(overlap, found, expected)) > 0.85


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (64, 64)])
@pytest.mark.parametrize("level", [0, 200])
def test_an_even_picture_has_no_regions(shape, level):
    assert segment(np.full(shape, level, np.uint8)) == []


def test_an_edge_that_does_not_close_gives_no_region():
    assert segment(cv2.line(np.full((200, 200), 90, np.uint8), (100, 0), (100, 199), 200, 1)) == []


@pytest.mark.parametrize(
    "name",
    [
        "chest/lung/nodule",
        "pelvis/uterus/leiomyoma",
        "head/brain/tumor",
        "abdomen/liver/carcinoma",
        "abdomen/kidney/cyst",
    ],
)
def test_most_simulated_lesions_are_among_the_regions(name):
    overlaps = []
    for number in range(CLASSES.index(name), 84, len(CLASSES)):
        scan = simulate_patient(number, slices=1)
        picture = show(Image(scan.pixels[0], header=Header(hounsfield=scan.modality == "CT")))
        overlaps.append(max(overlap(mask, scan.lesion[0]) for mask in segment(picture)))
    assert np.median(overlaps) > 0.7


def test_a_structure_whose_grey_lies_between_its_neighbours_is_found():
    y, x = np.mgrid[:200, :200]
    disc = np.hypot(x - 100, y - 100) < 18
    picture = np.where(disc, 130, np.where(x < 100, 70, 200)).astype(np.uint8)
    assert max(overlap(mask, disc) for mask in segment(picture)) > 0.85
