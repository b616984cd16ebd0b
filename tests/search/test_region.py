import numpy as np
import PIL.Image
import pytest

import likecase
from likecase import MaskError, Query
from likecase.evaluation.simulation import simulate_patient
from likecase.geometry import bounding_box
from tests.io.files import ct_slice, save_series


def tumour(number, size=192):
    scan = simulate_patient(1 + 12 * number, seed=3, slices=1, size=size)
    return scan.pixels[0], scan.lesion[0]


def centre_is_near(box, mask, pixels=8):
    middle = (box[1] + box[3]) / 2, (box[0] + box[2]) / 2
    return np.hypot(*(np.argwhere(mask) + 0.5 - middle).T).min() <= pixels


@pytest.fixture
def query():
    pixels, mask = tumour(50)
    return Query(pixels, mask=mask)


def test_a_lesion_finds_its_kind_among_the_outlines(archive, query):
    hits = archive.search(query, method="region", k=2)
    assert [hit.fields["finding"] for hit in hits] == ["tumor", "tumor"]
    assert hits[0].box == hits[0].region.box == bounding_box(hits[0].region.mask)


def test_a_stored_region_finds_itself(archive):
    region = archive.regions()[5]
    hit = archive.search(region, method="region")[0]
    assert (hit.region.id, hit.distance) == (region.id, pytest.approx(0, abs=1e-3))


def test_a_lesion_across_slices_is_one_hit_with_its_size(empty, tmp_path):
    pixels = (simulate_patient(7, slices=4, size=96).pixels + 1024).astype(np.uint16)
    save_series(tmp_path / "ct", [ct_slice(index, page) for index, page in enumerate(pixels)])
    empty.add(tmp_path / "ct")
    slices = empty.series(1)
    for each in slices[:3]:
        empty.add_region(each.id, box=(20, 30, 60, 31))
    empty.add_region(slices[3].id, box=(70, 60, 80, 61))
    hits = empty.search(Query(slices[0].id, box=(20, 30, 60, 31)), per="image")
    across, through = np.linalg.norm(slices[0].affine[:3, [0, 2]], axis=0)
    expected = [np.hypot(40 * across, 2 * through), 10 * across]
    assert [hit.size_mm for hit in hits] == pytest.approx(expected, abs=0.2)


def test_locate_finds_tumours_that_nobody_outlined(empty, query, tmp_path):
    masks = {}
    for number in range(8):
        pixels, masks[f"{number}.png"] = tumour(number)
        PIL.Image.fromarray(pixels.astype(np.uint16)).save(tmp_path / f"{number}.png")
    empty.add(*(tmp_path / name for name in masks))
    hits = empty.search(query)
    assert hits.method == "locate"
    assert sum(centre_is_near(hit.box, masks[hit.path.name]) for hit in hits) >= 7
    row, column = np.unravel_index(hits[0].heat.argmax(), hits[0].heat.shape)
    assert masks[hits[0].path.name][4 * row + 2, 4 * column + 2]


@pytest.mark.parametrize(
    ("cosines", "store"),
    [([-1, 0, 0, 0, 1, 0], np.fliplr), ([0, 1, 0, 1, 0, 0], np.transpose)],
)
def test_boxes_are_in_the_pixels_as_stored(empty, tmp_path, query, cosines, store):
    pixels, mask = (store(each[:, 12:-12]) for each in tumour(1))
    tags = {"Modality": "MR", "ImageOrientationPatient": cosines, "PixelSpacing": [1, 1]}
    save_series(tmp_path / "mr", [ct_slice(0, np.ascontiguousarray(pixels, np.uint16), **tags)])
    empty.add(tmp_path / "mr")
    assert centre_is_near(empty.search(query)[0].box, mask, pixels=2)
    drawn = empty.add_region(1, mask=mask)
    bare = Query(likecase.read(tmp_path / "mr")[0].pixels, mask=mask)
    assert empty.search(bare)[0].distance == pytest.approx(0, abs=1e-3)
    assert np.array_equal(drawn.mask, mask)


def test_a_small_box_is_found_again_in_its_own_image(archive):
    box = (60, 70, 64, 74)
    hit = archive.search(Query(10, box=box), method="locate")[0]
    assert (hit.id, hit.box, hit.distance) == (10, box, 0)


def test_by_default_outlined_series_are_compared_and_the_others_searched(archive, query):
    hits = archive.search(query, k=24)
    outlined = {archive.get(region.image).series for region in archive.regions()}
    assert (hits.method, len(hits)) == ("region+locate", 24)
    assert [hit.region is not None for hit in hits] == [hit.series in outlined for hit in hits]
    assert all(hit.box and (hit.region or hit.heat is not None) for hit in hits)
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)


def test_regions_can_be_drawn_changed_and_deleted(archive):
    image = archive.ids(where={"finding": "normal"})[0]
    drawn = archive.add_region(image, box=(40, 40, 60, 70), label="<b>=odd")
    moved = archive.redraw_region(drawn.id, box=(50, 40, 70, 70))
    assert (moved.label, moved.origin, moved.box) == ("<b>=odd", "drawn", (50, 40, 70, 70))
    assert archive.search(moved, method="region")[0].region.id == moved.id
    assert archive.label_region(moved.id, None).label is None
    archive.delete_region(moved.id)
    assert archive.regions(image) == []
    assert image not in [hit.id for hit in archive.search(moved, method="region", k=72)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"mask": np.zeros((128, 128))}, "is empty"),
        ({"mask": np.ones((64, 64))}, "64 x 64.* 128 x 128"),
        ({"box": (10, 10, 10, 20)}, "is empty"),
        ({"box": (100, 100, 140, 120)}, "lies outside"),
        ({"box": (1, 2, 3)}, "four numbers"),
    ],
)
def test_a_mask_or_box_that_does_not_fit_is_an_error(archive, given, message):
    with pytest.raises(MaskError, match=message):
        archive.search(Query(1, **given))


def test_a_box_on_the_background_still_gives_hits(archive):
    assert len(archive.search(Query(1, box=(0, 0, 2, 2)))) == 10
