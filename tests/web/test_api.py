import csv
import io
import json
import os
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

import likecase
from likecase import Image, Query, Region
from likecase.render.plain import outlines
from likecase.web import limits
from likecase.web.bodies import ShapeRequest
from likecase.web.routes.search import SearchReply
from tests.io import files


def ranking(answer):
    assert answer.status_code == 200, answer.text
    return [(hit.id, hit.distance) for hit in SearchReply.model_validate(answer.json()).hits]


def ranked(hits):
    return [(hit.id, pytest.approx(hit.distance, abs=1e-6)) for hit in hits]


def pixels(answer):
    layout = json.loads(answer.headers["pixel-layout"])
    return np.frombuffer(answer.content, layout["type"]).reshape(layout["rows"], -1), layout


def upload(api, content, route="uploads"):
    return api.post(route, content=content).json()


def test_searches_give_what_the_python_api_does(archive, api):
    region = archive.regions()[0]
    archive.learn("finding")
    box = (30, 30, 70, 70)
    for body, query, options in [
        ({"image": 2, "where": ["modality=CT"]}, 2, {"where": {"modality": "CT"}}),
        (
            {"image": 2, "like": [{"image": 9}], "unlike": [{"image": 20}]},
            Query(2, like=[9], unlike=[20]),
            {},
        ),
        ({"image": 2, "box": box}, Query(2, box=box), {"method": "locate", "k": 3}),
        ({"region": region.id}, region, {"other_patients": True, "per": "image"}),
        ({"image": region.image, "outlines": outlines(region)}, region, {"method": "shape"}),
        ({"image": 2}, 2, {"learned": "finding"}),
        ({"image": 2}, 2, {"method": "mean", "threshold": 50, "clusters": 3}),
    ]:
        expected = archive.search(query, **options)
        assert expected
        assert ranking(api.post("search", json=options | body)) == ranked(expected)
    series = api.post("search", json={"image": 2, "series": True})
    assert ranking(series) == ranked(archive.search_series(2))
    suggested = api.post("suggest", json={"image": 2, "field": "body"}).json()
    assert dict(suggested["votes"]) == archive.suggest(2, "body").votes


@given(arrays(bool, (9, 12)).filter(np.any))
def test_a_region_that_is_sent_back_as_its_outlines_is_the_same_to_the_pixel(mask):
    region = Region(0, 0, "drawn", None, (0, 0, 12, 9), 0, mask, mask.shape)
    assert np.array_equal(
        ShapeRequest(outlines=outlines(region)).drawn_on(Image(mask))["mask"], mask
    )


def test_refusals_name_their_cause(api):
    for body, status, cause in [
        ({"image": 9999}, 400, "there is no image 9999"),
        ({"image": 1, "where": ["colour=red"]}, 400, "there is no field 'colour'"),
        ({"image": 1, "box": [0, 0, 500, 5]}, 400, "lies outside"),
        ({}, 400, "exactly one of"),
        ({"image": 1, "method": "magic"}, 422, "method: Input should be"),
    ]:
        answer = api.post("search", json=body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
    assert api.get("images/9999").status_code == 404


def test_pixels_are_modality_values_and_never_those_of_a_changed_file(empty, serve, tmp_path):
    volume = files.noise(5, 18, 22).astype(np.float32) / 7
    path = files.save(tmp_path / "volume.nii", files.nifti_bytes(volume))
    empty.add(path)
    api = serve(empty).api
    ids = api.get("images/1/series").json()
    for image, original in zip(ids, likecase.read(path), strict=True):
        assert np.array_equal(pixels(api.get(f"images/{image}/pixels"))[0], original.pixels)
    files.save(path, files.nifti_bytes(volume[:, 1:]))
    changed = api.get("images/1/pixels")
    assert (changed.status_code, "has changed" in changed.text) == (409, True)
    assert api.get("images/1/thumbnail").content == empty.get(1).thumbnail


@pytest.mark.parametrize(
    ("orientation", "letters"),
    [
        ([1, 0, 0, 0, 1, 0], ["A", "L", "P", "R"]),
        ([0, -1, 0, -1, 0, 0], ["A", "L", "P", "R"]),
        ([0, 1, 0, 0, 0, -1], ["H", "P", "F", "A"]),
        ([1, 0, 0, 0, 0.6, -0.8], ["HA", "L", "FP", "R"]),
    ],
)
def test_letters_are_those_of_the_upright_picture(empty, serve, orientation, letters):
    api = serve(empty).api
    sent = upload(api, files.dicom_bytes(files.ct_slice(ImageOrientationPatient=orientation)))
    assert api.get(f"uploads/{sent['upload']}/0").json()["view"]["letters"] == letters


def test_a_file_name_that_is_not_text_stops_nothing(empty, serve, tmp_path):
    empty.add(files.save(tmp_path / os.fsdecode(b"\xff.dcm"), files.ct_slice()))
    api = serve(empty).api
    assert api.get("images").json()["groups"][0]["cover"]["path"].endswith("\udcff.dcm")
    for kind in ("csv", "html"):
        exported = api.post(f"search/export?format={kind}&identify=true", json={"image": 1})
        assert "?.dcm" in exported.text


def test_a_zipped_series_is_searched_with_and_not_kept(archive, api, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    series = archive.series(10)
    sent = upload(api, files.zip_bytes({each.path.name: each.path.read_bytes() for each in series}))
    assert (sent["frames"], list(scratch.iterdir()), len(archive)) == (3, [], 72)
    found = api.post("search", json={"upload": sent["upload"]}).json()
    assert found["method"] == "series"
    assert found["hits"][0]["details"]["slices"] == [[i, s.id, i] for i, s in enumerate(series)]
    one = api.post("search", json={"upload": sent["upload"], "frame": 2}).json()["hits"][0]
    assert (one["id"], one["exact"]) == (series[2].id, True)
    api.delete(f"uploads/{sent['upload']}")
    assert api.post("search", json={"upload": sent["upload"]}).status_code == 404


def test_an_uploaded_mask_is_aligned_through_its_geometry(empty, serve, tmp_path):
    empty.add(files.save_series(tmp_path / "ct", map(files.ct_slice, range(5))))
    api, labels = serve(empty).api, files.label_volume()
    flipped = files.AFFINE @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, 4], [0, 0, 0, 1]]
    mask = upload(api, files.nifti_bytes((labels == 1)[::-1].astype("u1"), flipped), "masks")
    shown = api.post("preview", json={"image": empty.series(1)[1].id} | mask)
    assert shown.json()["box"] == [4, 2, 10, 8]
    assert ranking(api.post("search", json={"image": 1, "series": True} | mask))


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("pass", "not an image"),
        ("import os; os._exit(139)", "the decoder crashed on it"),
        ("import time; time.sleep(60)", "the decoder hung on it"),
    ],
)
def test_a_bad_upload_costs_only_itself(api, monkeypatch, tmp_path, program, cause):
    files.save(tmp_path / "site" / "sitecustomize.py", program.encode())
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(limits, "DECODING_SECONDS", 2 if "hung" in cause else 120)
    assert cause in upload(api, b"a shopping list")["detail"]
    assert api.get("archive").status_code == 200


def test_a_deleted_or_redrawn_region_comes_back_as_it_was(archive, api):
    old = archive.regions()[0]
    new = api.put(f"regions/{old.id}/shape", json={"box": [1, 2, 30, 40]}).json()
    assert (new["origin"], new["box"]) == ("drawn", [1, 2, 30, 40])
    api.delete(f"regions/{new['id']}")
    api.post(f"regions/{old.id}/restore")
    [back] = archive.regions(old.image)
    assert (back.origin, np.array_equal(back.mask, old.mask)) == ("imported", True)
    assert api.post(f"regions/{old.id}/restore").status_code == 404


def test_labelling_and_removing_need_to_be_told_which_images(archive, api):
    assert api.post("labels", json={"values": {"seen": "yes"}}).status_code == 400
    assert api.post("remove", json={}).status_code == 400
    assert api.post("remove", json={"images": []}).json() == {"count": 0}
    assert api.post("labels", json={"images": [1, 2], "values": {"seen": 1}}).json()["count"] == 2
    assert api.post("remove", json={"where": ["seen=1"]}).json() == {"count": 2}
    assert (len(archive), api.post("check").json()["images"]) == (70, 70)


def test_exports_name_nobody_unless_asked_and_hold_no_formula(archive, api):
    case = archive.get(1)
    path = f"collections/{api.post('collections', json={'name': '<b>Tumours'}).json()['id']}"
    api.put(f"{path}/images/1", json={"note": "=1+1 <i>é"})
    for kind in ("csv", "html"):
        for identify in (False, True):
            options = {"format": kind, "identify": identify}
            hits = api.post("search/export", params=options, json={"image": 1})
            for answer in (hits, api.get(f"{path}/export", params=options)):
                named = [case.fields["patient"] in answer.text, case.path.name in answer.text]
                assert (named, "<b>Tumours" in answer.text) == ([identify] * 2, False)
    noted = api.get(f"{path}/export?include=collection_note")
    [row] = csv.DictReader(noted.content.decode("utf-8-sig").splitlines())
    assert (row["rank"], row["collection_note"]) == ("1", "'=1+1 <i>é")


def test_the_archive_is_exported_as_a_zip(api):
    packed = zipfile.ZipFile(io.BytesIO(api.get("export?where=modality=MR").content))
    rows = list(csv.DictReader(io.TextIOWrapper(packed.open("likecase-export/cases.csv"))))
    assert (
        len({row["path"] for row in rows}) == api.get("images?where=modality=MR").json()["images"]
    )


def test_many_clients_search_while_a_folder_is_indexed(archive, serve, tmp_path):
    folder = files.save_series(tmp_path / "new", map(files.ct_slice, range(12)))
    files.save(folder / "broken.dcm", b"broken")
    api = serve(archive, sources=(str(folder),)).api
    with ThreadPoolExecutor(32) as pool:
        while (state := api.get("indexing").json())["running"]:
            answers = pool.map(lambda i: api.post("search", json={"image": i}), range(1, 33))
            assert [ranking(answer)[0][0] for answer in answers] == list(range(1, 33))
            time.sleep(0.5)
    assert (state["images"], state["failed"], len(archive)) == (12, 1, 84)
    assert "broken.dcm" in state["problems"][0]


def test_a_slow_search_holds_up_no_other(archive, api, monkeypatch):
    search, entered, released = archive.search, Event(), Event()

    def stalling(query, **options):
        if query.image == 1:
            entered.set()
            assert released.wait(60)
        return search(query, **options)

    monkeypatch.setattr(archive, "search", stalling)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(api.post, "search", json={"image": 1})
        assert entered.wait(60)
        assert api.post("search", json={"image": 2}).json()["hits"][0]["id"] == 2
        assert not slow.done()
        released.set()
    assert slow.result().json()["hits"][0]["id"] == 1


def test_a_refusal_has_a_code_for_some_causes_and_can_name_any_file(empty, serve, tmp_path):
    path = files.save(tmp_path / "caf\udce9.dcm", files.ct_slice())  # A name in Latin-1.
    empty.add(path)
    path.unlink()
    api = serve(empty).api
    gone = api.get("images/1/pixels")
    assert (gone.status_code, list(gone.json())) == (409, ["detail"])
    assert path.name in gone.json()["detail"]
    refused = api.post("search", json={"image": 1, "learned": "modality"})
    assert (refused.status_code, refused.json()["code"]) == (400, "no_metric")
