import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase import Archive
from likecase.places import AREA, SPOT, Places
from likecase.store import places as place_set
from likecase.store.filters import Selection
from likecase.store.index import segments

KINDS = np.random.default_rng(0).integers(-60, 60, (12, 44))


def places_of(seed):
    random = np.random.default_rng(seed)
    spots, areas = np.zeros(seed % 7 * 5, SPOT), np.zeros(3, AREA)
    spots["code"] = random.choice(KINDS, len(spots)) + random.integers(-20, 20, (len(spots), 44))
    areas["code"] = random.integers(-99, 99, (3, 64))
    return Places(spots, areas)


def add(archive, seeds):
    first, catalog = archive.catalog.images.last_id + 1, archive.catalog
    vectors = np.random.default_rng(seeds[0]).normal(size=(len(seeds), 8))
    with catalog.write():
        archive.add_vectors(vectors, {"path": [f"{seed}.png" for seed in seeds]})
        rows = enumerate((places_of(seed).pack() for seed in seeds), first)
        catalog.descriptors.put("places", rows)
    catalog.maintain()


@pytest.fixture(scope="module", autouse=True)
def small_segments():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(place_set, "SEGMENT", 64)
        patch.setattr(segments, "PLACES_PER_LIST", 50)
        yield


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("places") / "archive") as archive:
        add(archive, range(1, 100))
        add(archive, range(100, 201))
        yield archive


@pytest.fixture
def placed(shared, tmp_path):
    with Archive(shared.backup(tmp_path / "archive")) as archive:
        archive.catalog.maintain()
        yield archive


def nearest(archive, code, count=5, among=None):
    found = archive.catalog.descriptors.places.nearest(
        "spots", code[None], count, among or Selection()
    )
    return found.images.tolist()


@given(st.integers(0, 10**6), st.sampled_from([None, 0.05, 0.9]), st.integers(1, 30))
def test_a_search_gives_the_nearest_allowed_places(shared, seed, share, count):
    random, ids = np.random.default_rng(seed), np.arange(1, 201)
    among = Selection(share and ids[random.random(200) < share], ids[random.random(200) < 0.1])
    probe = KINDS[seed % 12] + random.normal(0, 9, 44)
    found = shared.catalog.descriptors.places.nearest("spots", probe[None], count, among)
    codes = [code for i in ids[among.allows(ids)] for code in places_of(i).spots["code"]]
    exact = np.sort(np.linalg.norm(np.reshape(codes, (-1, 44)) - probe, axis=1))[:count]
    assert np.linalg.norm(found.codes - probe, axis=1) == pytest.approx(exact, rel=0.02)
    assert among.allows(found.images).all()


def test_a_small_share_of_the_lists_holds_the_nearest(shared, monkeypatch):
    monkeypatch.setattr(place_set, "SCANNED", 5)
    assert len(shared.catalog.descriptors.places.paths()) == 3
    asked = [image for image in range(1, 200) if image % 7]
    assert [nearest(shared, places_of(i).spots["code"][0], 1)[0] for i in asked] == asked


def test_what_is_added_or_removed_shows_at_once_and_nothing_of_it_stays(placed):
    old, new = (places_of(seed).spots["code"][0] for seed in (10, 500))
    assert nearest(placed, old)[0] == 10
    add(placed, [500])
    assert nearest(placed, new)[0] == 201
    assert any(old.tobytes() in path.read_bytes() for path in placed.path.glob("places-*"))
    placed.remove([10, *range(64, 128)])
    assert 10 not in nearest(placed, old)
    assert not any(old.tobytes() in path.read_bytes() for path in placed.path.iterdir())
    assert len(placed.catalog.descriptors.places.paths()) == 2


@pytest.mark.parametrize("fault", ["garbled", "cut", "of another catalog"])
def test_a_bad_file_changes_no_answer_and_is_mended(placed, tmp_path, fault):
    path = placed.path / "places-1-1.index"
    if fault == "of another catalog":
        with Archive(tmp_path / "other") as other:
            add(other, range(1001, 1200))
        shutil.copy2(tmp_path / "other" / path.name, path)
    else:
        content = path.read_bytes()
        path.write_bytes(content[:999] if fault == "cut" else bytes(9999) + content[9999:])
    assert placed.check().repaired == ["the index of places: brought up to date"]
    path.write_bytes(b"nothing")
    assert nearest(placed, places_of(80).spots["code"][0])[0] == 80
