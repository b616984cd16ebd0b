import numpy as np
import pytest

from likecase import Query
from likecase.errors import QueryError
from likecase.regions import close_ups
from tests.io.files import ct_slice, save_series
from tests.search.dots import dotted


@pytest.fixture
def measured(empty, tmp_path):
    """Five slices of 0.8 x 0.5 x 3 mm, with a lesion through three, and a small one on the last."""
    pages = np.full((5, 64, 64), 1024, np.uint16)
    pages[:, 20:30, 10:20], pages[:, 20:30, 20:30] = 1054, 1074
    tags = {"RescaleIntercept": -1024, "RescaleSlope": 1}
    save_series(tmp_path / "ct", [ct_slice(z, page, **tags) for z, page in enumerate(pages)])
    empty.add(tmp_path / "ct")
    slices = [hit.id for hit in empty.series(1)]
    for image in slices[:3]:
        empty.add_region(image, box=(10, 20, 30, 30))
    empty.add_region(slices[4], box=(40, 40, 44, 41))
    return empty


def test_a_region_has_its_own_values_and_its_lesions_size(measured):
    expected = {"size_mm": np.linalg.norm([16, 4.5, 6]), "size_px": np.hypot(20, 9)}
    expected |= {"volume_ml": 0.72, "area_mm2": 80, "mean_value": 40, "sd_value": 10}
    assert measured.region(2).measurements == pytest.approx(expected, rel=0.01)


def test_what_is_left_of_a_lesion_is_measured_again(measured):
    def volume():
        return measured.region(2).measurements["volume_ml"]

    measured.delete_region(1)
    assert volume() == pytest.approx(0.48)
    measured.undo()
    assert volume() == pytest.approx(0.72)
    assert all("mean_value" in region.measurements for region in measured.regions())
    measured.remove(measured.region(3).image)
    assert volume() == pytest.approx(0.48)


def test_measurements_are_filters(measured, cli):
    def passing(**where):
        return [region.id for region in measured.regions(where=where)]

    assert sorted(passing(size_mm=(10, None))) == [1, 2, 3]
    assert passing(volume_ml={"max": 0.1}, modality="CT") == [4]
    assert passing(mean_value=(30, 50), size_mm=(None, 5)) == []
    query = Query(1, box=(10, 20, 30, 30))
    assert [hit.region.id for hit in measured.search(query, where={"size_mm": (0, 5)})] == [4]
    assert measured.browser.page("image", where={"size_mm": (0, 5)}).images == 1
    assert measured.browser.facets(where={"size_mm": (0, 5)})[0].counts[0][1] == 1
    printed = cli("search", "1", "-a", measured.path, "-w", "size_mm=..5", "--per", "image").out
    assert len(printed.splitlines()) == 2
    with pytest.raises(QueryError, match="size_mm takes a number or a range"):
        passing(size_mm="large")

    measured.label(measured.region(1).image, {"size_mm": 2})
    assert passing(size_mm=(0, 5)) == [1]
    assert passing(**{"region.size_mm": (0, 5)}) == [4]


def test_a_long_lesion_is_seen_close_up_on_some_slices_and_found_by_any(empty, tmp_path):
    mask = np.zeros((20, 256, 256), np.uint8)
    for z in range(20):
        mask[z, 100:110, 100 : 110 + z] = 1
    np.save(tmp_path / "scan.npy", np.array([dotted(z, (105, 105, 3)) for z in range(20)]))
    np.save(tmp_path / "mask.npy", mask)
    (tmp_path / "cases.csv").write_text("path,mask\nscan.npy,mask.npy\n")
    assert empty.add(tmp_path / "cases.csv").regions == 20
    assert empty.catalog.descriptors.outlines().seen.sum() == close_ups.LARGEST + 1
    assert all("mean_value" in region.measurements for region in empty.regions())
    for region in empty.regions()[:2]:
        [hit] = empty.search(region, per="image")
        assert (hit.region.id, hit.distance) == (region.id, 0)
    empty.label(2, {"picked": "yes"})
    [hit] = empty.search(empty.regions()[-1], where={"picked": "yes"})
    assert hit.id == 2
    [whole] = empty.search(Query(tmp_path / "scan.npy", mask=mask[::-1]), method="region")
    assert whole.distance < 0.2
