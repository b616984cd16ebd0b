import pickle
import shutil

import numpy as np
import PIL.Image
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import likecase
from likecase import Archive, Query, QueryError
from likecase.evaluation.simulation import simulate_patient, write_series
from tests.io.files import ct_slice, nifti_bytes, save, save_series

FIRST = "SIM-5-0004"


def patients(hits):
    return [hit.fields.get("patient") for hit in hits]


@pytest.fixture
def scan(cases):
    return cases.parent / FIRST / "002.dcm"


def chest(number, **tags):
    pixels = simulate_patient(4 + 12 * number, slices=3, size=96).pixels
    return [ct_slice(i, (page + 1024).astype(np.uint16), **tags) for i, page in enumerate(pixels)]


def test_every_kind_of_query_finds_the_same_hits(archive, scan, tmp_path):
    [image] = likecase.read(scan)
    expected = archive.search(scan)
    assert (expected.method, len(expected)) == ("image", 10)
    assert (expected[0].path, expected[0].distance, expected[0].exact) == (scan, 0, True)
    copy = shutil.copy(scan, tmp_path / "copy")
    for query in (str(scan), copy, image, image.pixels, expected[0], np.int64(expected[0].id)):
        hits = archive.search(query)
        assert [hit.id for hit in hits] == [hit.id for hit in expected]
        assert [hit.exact for hit in hits] == [True] + [False] * 9


def test_an_unseen_patient_finds_the_same_part_of_the_body(archive, tmp_path):
    for number in (0, 4, 7, 10):
        scan = simulate_patient(number, seed=9, slices=1, size=160)
        [path] = write_series(scan, tmp_path / str(number))
        for query in (path, scan.pixels[0]):
            hits = archive.search(query, k=3)
            assert {hit.fields["body"] for hit in hits} == {scan.label.split("/")[0]}


def test_a_distance_does_not_shift_as_the_archive_grows(archive, empty, scan, cases):
    other = cases.parent / "SIM-5-0016" / "001.dcm"
    empty.add(other)
    [alone] = empty.search(scan)
    among = {hit.path: hit.distance for hit in archive.search(scan, k=72, per="image")}
    assert alone.distance == pytest.approx(among[other], abs=1e-3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    image=st.integers(1, 72),
    k=st.integers(1, 80),
    per=st.sampled_from(["image", "series", "patient"]),
    modality=st.sampled_from([["CT"], ["MR"], ["CT", "MR"]]),
    others=st.booleans(),
)
def test_hits_are_the_best_of_each_group_that_passes(archive, image, k, per, modality, others):
    ranked = archive.search(image, k=72, per="image")
    best = {}
    for hit in ranked:
        own = others and hit.fields["patient"] == ranked[0].fields["patient"]
        if hit.fields["modality"] in modality and not own:
            best.setdefault(hit.id if per == "image" else hit.series, hit.id)
    hits = archive.search(image, k=k, per=per, where={"modality": modality}, other_patients=others)
    assert [hit.id for hit in hits] == list(best.values())[:k]
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)


def test_a_threshold_alone_returns_all_within_it(archive, scan):
    ranked = archive.search(scan, k=72, per="image")
    assert len(archive.search(scan, threshold=ranked[30].distance, per="image")) == 31
    assert len(archive.search(scan, threshold=ranked[30].distance, per="image", k=5)) == 5
    assert [hit.path for hit in archive.search(scan, threshold=0)] == [scan]


def test_the_same_scan_as_nifti_finds_itself(empty, tmp_path):
    save_series(tmp_path / "dicom", chest(0))
    empty.add(tmp_path / "dicom")
    pixels = np.array([image.pixels for image in likecase.read(tmp_path / "dicom")])
    volume = save(tmp_path / "scan.nii", nifti_bytes(pixels))
    found = [empty.search(Query(volume, frame=frame))[0] for frame in range(3)]
    assert [hit.exact for hit in found] == [True] * 3
    assert len({hit.id for hit in found}) == 3


def test_blank_slices_and_localisers_come_after_every_scan(empty, tmp_path):
    save_series(tmp_path / "in/scan", chest(0))
    save_series(tmp_path / "in/scout", chest(1, SeriesDescription="Topogram 0.6"))
    PIL.Image.new("L", (64, 64)).save(tmp_path / "in/blank.png")
    PIL.Image.radial_gradient("L").save(tmp_path / "in/ball.png")
    empty.add(tmp_path / "in")
    query = simulate_patient(16, slices=1, size=96).pixels[0]
    assert [hit.fields.get("role") for hit in empty.search(query)] == [
        *(None, None),
        *("localiser", "blank"),
    ]
    assert empty.search(np.zeros((50, 50)))[0].fields["role"] == "blank"


class TestPatients:
    @pytest.fixture
    def clinic(self, empty, tmp_path):
        for number, (name, patient, issuer, day) in enumerate(
            [
                ("now", "001", "A", "20240301"),
                ("before", "001", "A", "20220301"),
                ("elsewhere", "001", "B", "20230301"),
                ("other", "002", "A", "20230301"),
                ("nobody", "", "", "20230301"),
                ("nobody else", "", "", "20230301"),
            ]
        ):
            tags = {"PatientID": patient, "IssuerOfPatientID": issuer, "StudyDate": day}
            tags |= {"StudyInstanceUID": f"1.{number}", "SeriesInstanceUID": f"2.{number}"}
            save_series(tmp_path / "in" / name, chest(number, **tags))
        empty.add(tmp_path / "in")
        return empty

    @staticmethod
    def folders(archive, folder, **options):
        hits = archive.search(archive.ids(folder)[0], **options)
        return {hit.path.parent.name for hit in hits}

    def test_two_sites_ids_and_empty_ids_stay_apart(self, clinic, tmp_path):
        now = tmp_path / "in/now"
        others = {"elsewhere", "other", "nobody", "nobody else"}
        assert self.folders(clinic, now, other_patients=True) == others
        assert self.folders(clinic, now, per="patient") == others | {"now"}

    def test_same_patient_finds_the_other_studies(self, clinic, tmp_path):
        [hit] = clinic.search(clinic.ids(tmp_path / "in/now")[1], same_patient=True)
        assert (hit.path.parent.name, hit.fields["date"]) == ("before", "2022-03-01")

    def test_an_unknown_patient_is_an_error_until_it_is_given(self, clinic, tmp_path):
        image = clinic.ids(tmp_path / "in/nobody")[0]
        with pytest.raises(QueryError, match="patient is not known"):
            clinic.search(image, other_patients=True)
        hits = clinic.search(Query(image, patient="001"), other_patients=True)
        assert {hit.path.parent.name for hit in hits} == {"other", "nobody else"}

    def test_a_copy_under_another_id_is_no_other_patient(self, clinic, tmp_path):
        save_series(tmp_path / "copy", chest(0, PatientID="X", SeriesInstanceUID="3.1"))
        clinic.add(tmp_path / "copy")
        assert "X" not in patients(
            clinic.search(clinic.ids(tmp_path / "in/now")[0], other_patients=True)
        )


def test_an_image_whose_original_is_gone_is_still_a_hit_and_a_query(empty, scan, tmp_path):
    copy = shutil.copy(scan, tmp_path / "copy.dcm")
    empty.add(copy)
    assert not empty.search(scan)[0].missing
    copy.unlink()
    assert [hit.missing for hit in empty.search(scan) + empty.search(copy)] == [True, True]


def test_a_file_that_has_changed_is_searched_as_it_is_now(archive, scan, cases, tmp_path):
    copy = shutil.copy(scan, tmp_path / "copy.dcm")
    archive.add(copy)
    other = cases.parent / "SIM-5-0000" / "001.dcm"
    shutil.copy(other, copy)
    assert archive.search(copy)[0].path == other


def test_hits_outlive_their_archive_as_pictures(indexed, scan):
    with Archive(indexed) as archive:
        hits = pickle.loads(pickle.dumps(archive.search(scan, k=3)))
    assert hits._repr_html_().count("data:image/jpeg") == 3
    assert hits[0]._repr_jpeg_().startswith(b"\xff\xd8")


def test_an_empty_archive_has_no_hits(empty, scan):
    assert empty.search(scan) == empty.search(Query(scan, box=(5, 5, 40, 40))) == []


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (999, {}, "no image 999"),
        (10**30, {}, "no image"),
        (None, {}, "needs an image"),
        ({"a": 1}, {}, "a query is a path"),
        (np.ones(7), {}, "has 7 values"),
        (np.zeros(384), {}, "is zero"),
        (Query(1, frame=-1), {}, "frame must be"),
        (1, {"k": 0}, "k must be"),
        (1, {"threshold": float("nan")}, "threshold must be"),
        (1, {"per": "study"}, "image, series, patient"),
        (1, {"method": "deep"}, "method must be"),
        (1, {"method": "locate"}, "needs a mask or a box"),
        (1, {"clusters": 3}, "of the mean method"),
        (1, {"where": {"colour": "red"}}, "no field 'colour'.* modality"),
        (1, {"same_patient": True, "other_patients": True}, "rule each other out"),
    ],
)
def test_a_bad_query_names_its_cause(archive, query, options, message):
    with pytest.raises(QueryError, match=message):
        archive.search(query, **options)
