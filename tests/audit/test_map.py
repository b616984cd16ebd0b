import numpy as np
import pytest

from likecase.arrays import unit
from likecase.audit import map as layout
from likecase.audit.knn import nearest_among
from likecase.audit.legend import legend_of
from tests.audit.conftest import clusters


def test_what_is_alike_lies_together_whether_laid_out_or_placed(labelled, monkeypatch):
    monkeypatch.setattr(layout, "ANCHORS", 120)
    found = labelled.map()
    assert found.ids.tolist() == labelled.ids()
    assert (found.points.min(), found.points.max()) == pytest.approx((0, 1), abs=1e-5)
    labels = labelled.to_pandas().merge(found.to_pandas())["label"].to_numpy()
    nearest = np.linalg.norm(found.points[:, None] - found.points, axis=2).argsort()[:, 1:6]
    assert (labels[nearest] == labels[:, None]).mean() > 0.95


@pytest.mark.parametrize("count", [0, 1, 2, 12])
def test_even_a_few_equal_images_get_places(empty, count):
    if count:
        empty.add_vectors(np.ones((count, 1)), {"path": [f"/{n}" for n in range(count)]})
    points = empty.map().points
    assert (points.shape, np.isfinite(points).all()) == ((count, 2), True)


def test_a_series_is_one_point_and_a_filter_narrows_the_map(empty):
    vectors, fields = clusters(patients=6, each=5)
    empty.add_vectors(vectors, fields | {"path": [f"/{name}.nii" for name in fields["patient"]]})
    assert empty.map(series=True).ids.tolist() == [3, 8, 13, 18, 23, 28]
    assert empty.map(series=True, where={"label": "cyst"}).ids.tolist() == [3, 18]


def test_a_legend_has_the_commonest_values_or_ranges_of_a_number(labelled):
    for image in range(1, 71):
        labelled.label(image, {"age": image})
    ids = np.array(labelled.ids())
    ages, patients = (legend_of(labelled.catalog, ids, field) for field in ("age", "patient"))
    assert (ages.legend[0], ages.classes[:71:10], ages.ordered) == (
        "1 to 11",
        [0, 0, 1, 2, 4, 5, 6, -1],
        True,
    )
    assert (patients.legend[-1], patients.classes.count(20)) == ("all others", 160)


def test_neighbours_among_many_are_mostly_the_true_ones_and_always_the_same():
    vectors = unit(clusters(patients=1500)[0].astype(np.float32))
    first, second = (nearest_among(vectors, vectors, 4, per_list=32, lists=6).ids for _ in "ab")
    assert np.array_equal(first, second)
    assert (first // 4 == np.arange(6000)[:, None] // 4).mean() > 0.9
