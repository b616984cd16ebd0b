import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import likecase
from likecase import Image
from likecase.features.borders import even_borders
from likecase.features.display import show
from tests.io.files import ct_slice, item, save

SCAN = np.random.default_rng(0).integers(60, 120, (64, 80)).astype(np.uint8)
WIDTHS = st.tuples(st.integers(0, 30), st.integers(0, 30))


def shown(tmp_path, pixels, **tags):
    unplaced = dict.fromkeys(["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"])
    [image] = likecase.read(save(tmp_path / "a.dcm", ct_slice(0, pixels, **unplaced | tags)))
    return show(image)


@given(WIDTHS, WIDTHS, st.sampled_from([0, 30, 160, 255]))
def test_borders_of_any_level_turn_black_and_the_scan_stays_in_place(rows, columns, level):
    picture = show(Image(np.pad(SCAN, (rows, columns), constant_values=level)))
    inside = np.pad(np.ones(SCAN.shape, bool), (rows, columns))
    assert picture.shape == inside.shape
    assert not picture[~inside].any()
    difference = picture[inside].reshape(SCAN.shape).astype(int) - show(Image(SCAN))
    assert np.abs(difference[1:-1, 1:-1]).max() <= 5


def test_a_coloured_frame_around_bars_is_found():
    framed = np.full((100, 140, 3), (40, 70, 130), np.uint8)
    framed[18:82, 10:130] = np.pad(SCAN, ((0, 0), (20, 20)), constant_values=255)[..., None]
    rows, columns = np.nonzero(~even_borders(framed))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (19, 80, 31, 108)


def test_a_frame_is_found_through_the_ringing_of_a_jpeg():
    framed = np.pad(SCAN, 13, constant_values=255)
    picture = cv2.imdecode(cv2.imencode(".jpg", framed, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 0)
    border = even_borders(picture)
    assert border[framed == 255].all()
    assert not border[16:-16, 16:-16].any()


def test_a_slanting_collimator_is_a_border():
    picture = cv2.resize(SCAN, (200, 200))
    cv2.fillPoly(picture, [np.array([(0, 170), (199, 178), (199, 199), (0, 199)])], 255)
    border = even_borders(picture)
    assert border[picture == 255].all()
    assert not border[:165].any()


def test_a_body_on_an_even_ground_and_a_gradient_are_not_borders():
    body = cv2.circle(np.zeros((100, 100), np.uint8), (50, 50), 40, 150, -1)
    gradient = np.tile(np.arange(256, dtype=np.uint8), (100, 1))
    assert [even_borders(each) for each in (body, 255 - body, gradient)] == [None] * 3


@pytest.mark.parametrize(
    "tags",
    [
        {
            "Modality": "US",
            "SequenceOfUltrasoundRegions": [
                item(
                    RegionSpatialFormat=1,
                    RegionDataType=1,
                    RegionLocationMinX0=20,
                    RegionLocationMinY0=10,
                    RegionLocationMaxX1=59,
                    RegionLocationMaxY1=49,
                )
            ],
        },
        {
            "Modality": "DX",
            "CollimatorShape": "RECTANGULAR",
            "CollimatorLeftVerticalEdge": 21,
            "CollimatorRightVerticalEdge": 60,
            "CollimatorUpperHorizontalEdge": 11,
            "CollimatorLowerHorizontalEdge": 50,
        },
        {
            "Modality": "XA",
            "ShutterShape": "POLYGONAL",
            "VerticesOfThePolygonalShutter": [11, 21, 11, 60, 50, 60, 50, 21],
        },
    ],
    ids=["ultrasound", "collimator", "shutter"],
)
def test_what_a_header_puts_outside_the_picture_changes_nothing(tmp_path, tags):
    banner = np.random.default_rng(1).integers(0, 256, SCAN.shape).astype(np.uint8)
    banner[10:50, 20:60] = SCAN[10:50, 20:60]
    picture = shown(tmp_path, banner, **tags)
    assert np.array_equal(picture, shown(tmp_path, SCAN, **tags))
    assert cv2.boundingRect(picture) == (20, 10, 40, 40)


def test_a_padded_radiograph_finds_its_original(data, empty, tmp_path):
    scans = [cv2.imread(str(path), 0) for path in data.glob("chest-xrays/images/*")[:8]]
    padded = [np.pad(pixels, ((0, 0), (56, 56)), constant_values=255) for pixels in scans]
    for number, pixels in enumerate(scans[:4] + padded[4:]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), pixels)
    empty.add(tmp_path)
    assert [empty.search(pixels)[0].path.stem for pixels in padded[:4]] == list("0123")
