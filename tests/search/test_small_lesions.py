import io
import json
import pickle
import shutil

import numpy as np
import PIL.Image
import pytest

from likecase import Archive, Query
from likecase.errors import QueryError
from likecase.evaluation import Protocol, evaluate
from likecase.render.anonymous import anonymise
from likecase.render.plain import write_hits_csv
from likecase.render.sheet import contact_sheet
from likecase.search import engine
from likecase.search.methods.lesion.areas import AreaFinder
from likecase.search.methods.lesion.located import teaching_outlines
from likecase.search.methods.lesion.spots import SpotFinder
from likecase.search.options import Options
from likecase.search.query import resolve
from tests.io.files import ct_slice, save_series
from tests.search.dots import box_around, centre, dotted, write_dotted

FINE = 100, 120, 1.5
QUERY = Query(dotted(99, FINE), box=box_around(*FINE))


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dots")
    dots = write_dotted(folder / "scans")
    with Archive(folder / "archive") as archive:
        archive.add(folder / "scans/cases.csv")
    return folder, dots


@pytest.fixture
def dots(scans):
    return scans[1]


@pytest.fixture
def spotted(scans, tmp_path):
    with Archive(shutil.copytree(scans[0] / "archive", tmp_path / "archive")) as archive:
        yield archive


def outline(archive, dots, where=None):
    images = map(archive.get, archive.ids(where=where))
    marked = [(hit.id, dots[hit.path.name]) for hit in images if hit.path.name in dots]
    return [archive.add_region(image, box=box_around(*dot)) for image, dot in marked]


def test_a_dot_of_five_pixels_is_found_and_placed_in_every_image_that_has_one(spotted, dots):
    hits = spotted.search(QUERY, k=8)
    assert [hit.fields["label"] for hit in hits] == ["fine"] * 8
    for hit in hits:
        assert centre(hit) == pytest.approx(dots[hit.path.name][:2], abs=1)
        row, column = np.unravel_index(hit.heat.argmax(), hit.heat.shape)
        assert np.array([column, row]) * 256 / 48 == pytest.approx(centre(hit), abs=6)
        assert not hit.weak


def test_the_index_finds_them_past_any_shortlist_and_a_threshold_gives_all(spotted, monkeypatch):
    everything = spotted.search(QUERY, k=24)
    monkeypatch.setattr(SpotFinder, "shortlist", 2)
    assert [hit.id for hit in spotted.search(QUERY, k=3)] == [hit.id for hit in everything[:3]]
    within = spotted.search(QUERY, threshold=everything[15].distance + 1e-6)
    assert [hit.id for hit in within] == [hit.id for hit in everything[:16]]


def test_a_large_lesion_is_found_in_an_image_that_is_unlike_its_own(spotted, tmp_path, monkeypatch):
    y, x = np.indices((64, 64))
    rings = (127 + 120 * np.sin(np.hypot(x - 32, y - 32))).astype(np.uint8)
    asked, host = dotted(50), np.repeat(np.linspace(40, 250, 256, dtype=np.uint8)[None], 256, 0)
    asked[40:104, 40:104] = host[150:214, 130:194] = rings
    PIL.Image.fromarray(host).save(tmp_path / "host.png")
    spotted.add(tmp_path / "host.png")
    monkeypatch.setattr(AreaFinder, "shortlist", 3)
    [hit] = spotted.search(Query(asked, box=(40, 40, 104, 104)), k=1)
    assert hit.path.name == "host.png"
    assert centre(hit) == pytest.approx((162, 182), abs=16)


def test_a_radiograph_gets_finer_patches_and_a_box_of_the_querys_size(empty, tmp_path):
    def broken(seed, row):
        bone = np.full((450, 360), 40.0) + np.random.default_rng(seed).normal(0, 2, (450, 360))
        bone[:, 150:210] += 120
        if row:
            bone[row - 12 : row + 12, 150:210] -= 100 * (np.indices((24, 60)).sum(axis=0) % 12 < 5)
        return bone.clip(0, 255).astype(np.uint8)

    rows = {"a.png": 100, "b.png": None, "c.png": 330, "d.png": None, "e.png": None}
    for seed, (name, row) in enumerate(rows.items()):
        PIL.Image.fromarray(broken(seed, row)).save(tmp_path / name)
    empty.add(*(tmp_path / name for name in rows))
    assert len(empty.catalog.descriptors.detailed_images()) == 5
    hits = empty.search(Query(broken(9, 220), box=(160, 205, 200, 235)), k=2)
    assert {hit.path.name for hit in hits} == {"a.png", "c.png"}
    for hit in hits:
        assert centre(hit) == pytest.approx((180, rows[hit.path.name]), abs=22)
        assert np.ptp(np.reshape(hit.box, (2, 2)), axis=0) == pytest.approx((40, 30), abs=2)


def test_neighbouring_slices_tell_a_nodule_from_a_vessel(empty, tmp_path):
    for number, (name, reach) in enumerate({"vessel": 9, "nodule": 0}.items()):
        pages = [dotted(7, *[FINE] * (abs(z - 4) <= reach)).astype(np.uint16) for z in range(9)]
        tags = {"Modality": "MR", "PixelSpacing": [1, 1], "SeriesInstanceUID": f"1.{number}"}
        slices = [
            ct_slice(z, page, SOPInstanceUID=f"1.{number}.{z}", **tags)
            for z, page in enumerate(pages)
        ]
        save_series(tmp_path / name, slices)
        empty.add(tmp_path / name)
    nodule, vessel = empty.search(QUERY)
    assert (nodule.path.parent.name, vessel.path.parent.name) == ("nodule", "vessel")
    assert vessel.distance > 1.15 * nodule.distance


def test_long_series_each_give_a_hit_though_few_slices_are_looked_into(
    empty, tmp_path, monkeypatch
):
    for name in range(3):
        dots = [[(60 + 9 * z, 90, 1.5 + name)] * (name == 0 or z == 5) for z in range(12)]
        np.save(tmp_path / f"{name}.npy", [dotted(z, *own) for z, own in enumerate(dots)])
    empty.add(*tmp_path.glob("*.npy"))
    looked, look = [], SpotFinder.look
    monkeypatch.setattr(SpotFinder, "shortlist", 6)
    monkeypatch.setattr(SpotFinder, "look", lambda own, ids: looked.extend(ids) or look(own, ids))
    hits = empty.search(QUERY, k=4)
    assert [hit.path.name for hit in hits] == ["0.npy", "1.npy", "2.npy"]
    assert [hit.frame for hit in hits[1:]] == [5, 5]
    assert len(looked) <= 24


def test_a_rejected_box_goes_and_a_liked_one_brings_its_kind(spotted):
    plain = spotted.search(QUERY, k=16)
    wide = next(hit for hit in plain if hit.fields["label"] == "wide")
    asked = {"image": QUERY.image, "box": QUERY.box}
    rejected = spotted.search(Query(**asked, unlike=[plain[0]]), k=4)
    assert (plain[0].id, plain[0].box) not in [(hit.id, hit.box) for hit in rejected]
    for example in (wide, wide.id):
        liked = spotted.search(Query(**asked, like=[example]), k=16)
        assert liked[0].id == wide.id
        assert sum(hit.distance for hit in liked) < sum(hit.distance for hit in plain)


def test_outlines_like_the_query_teach_whatever_the_filter_but_never_its_patients(spotted, dots):
    fine = outline(spotted, dots, {"label": "fine"})
    query = Query(fine[0])
    with spotted.catalog.read():
        options = Options(where={"label": "none"})
        search = engine.prepare(resolve(spotted.context, query), query, options)
        assert sorted(teaching_outlines(search)) == [region.id for region in fine[1:]]


def test_outlines_are_compared_close_up_and_still_without_their_originals(spotted, dots, tmp_path):
    outline(spotted, dots)
    hits = spotted.search(QUERY, method="region", k=16)
    assert [hit.fields["label"] for hit in hits] == ["fine"] * 8 + ["wide"] * 8
    plain = pickle.loads(pickle.dumps(spotted.describe(QUERY)))
    for method in ("region", "locate"):
        expected = [(hit.id, hit.distance) for hit in spotted.search(QUERY, method=method)]
        assert [(hit.id, hit.distance) for hit in spotted.search(plain, method=method)] == expected

    PIL.Image.fromarray(QUERY.image).save(tmp_path / "gone.png")
    spotted.add(tmp_path / "gone.png")
    (tmp_path / "gone.png").unlink()
    drawn = spotted.add_region(25, box=QUERY.box)
    assert drawn.measurements.keys() == {"size_px"}
    assert spotted.search(drawn, method="region")[0].region.id == drawn.id
    assert drawn.id in [hit.region.id for hit in spotted.search(hits[0], method="region", k=17)]
    assert spotted.search(drawn, method="locate", k=2)[1].fields["label"] == "fine"

    PIL.Image.fromarray(QUERY.image).save(tmp_path / "gone.png")
    spotted.reencode()
    assert spotted.region(drawn.id).measurements["mean_value"] > 100
    assert spotted.catalog.descriptors.outlines().seen.all()


def test_evaluate_reports_placing_and_no_hit_is_taught_by_its_own_outline(spotted, dots, cli):
    outline(spotted, dots)
    ran = cli("evaluate", "-a", spotted.path, "--method", "locate", "-k", "7", "--json")
    assert json.loads(ran.out)["placed"]["mean"] == 1
    found = evaluate(spotted, Protocol("label", teachers=0.25, queries=4), method="locate", k=20)
    assert {len(trial.shown) for trial in found.trials} <= {17, 18}
    for trial in found.trials:
        assert trial.placed == len(spotted.regions([image for image, _ in trial.shown])) / 20
    assert "placed at 20" in found.summary()
    assert "placed" not in evaluate(spotted, Protocol("label", queries=4), method="region").scores()
    with pytest.raises(QueryError, match="teachers are for the locate method"):
        evaluate(spotted, Protocol("label", teachers=0.1))


def test_the_best_of_a_bad_lot_is_marked_in_every_output(spotted, archive, cli):
    stranger = archive.regions()[0]
    query = Query(archive.get(stranger.image).path, mask=stranger.mask)
    for asked in (query, query.image):
        hits = spotted.search(asked, k=3)
        assert [hit.weak for hit in hits] == [True] * 3
    assert not any(hit.weak for hit in spotted.search(1, k=3))
    assert contact_sheet([anonymise(hit, ()) for hit in hits], title="").count("weak match") == 3
    write_hits_csv(hits, table := io.StringIO())
    assert "weak" in table.getvalue().splitlines()[0].split(",")
    assert cli("search", query.image, "-a", spotted.path, "-k", "3").out.count("weak match") == 3
    printed = cli("search", query.image, "-a", spotted.path, "--json").out
    assert all(hit["weak"] for hit in json.loads(printed)["hits"])


def test_a_label_is_neither_suggested_nor_learned_for_another_kind_of_image(spotted, dots, archive):
    outline(spotted, dots)
    assert spotted.suggest(QUERY, "label").value == "fine"
    stranger = archive.regions()[0]
    path = archive.get(stranger.image).path
    for query in (Query(path, mask=stranger.mask), path):
        assert spotted.suggest(query, "label").reason.startswith("nothing is close")

    spotted.learn("label")
    spotted.add([archive.get(image).path for image in archive.ids()[:6]])
    plain, learned = (spotted.search(path, per="image", learned=f) for f in (None, "label"))
    assert [(h.id, h.distance) for h in learned] == [(h.id, h.distance) for h in plain]
    assert "learned from other kinds of image" in learned[0].details["summary"]
    ranked = spotted.search(1, learned="label", per="image", k=30)
    assert all(hit.distance >= 1 for hit in ranked if "label" not in hit.fields)
