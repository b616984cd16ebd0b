import cv2
import pytest

from likecase import Query, QueryError
from likecase.evaluation.simulation import simulate_patient
from tests.ingest.test_numbered import pictures_of, save_pictures
from tests.io.files import ct_slice, dicom_bytes, save, zip_bytes

DESCRIPTIONS = "T1", "T1 with contrast", "FLAIR"


def study():
    """Three series, of two, three and four slices, as the files of a folder."""
    pixels = simulate_patient(4, slices=9, size=64).pixels
    files = {}
    for number, description in enumerate(DESCRIPTIONS):
        for index in range(number + 2):
            tags = {"SeriesInstanceUID": f"1.2.{number}", "SeriesDescription": description}
            files[f"{number}-{index}.dcm"] = dicom_bytes(
                ct_slice(index, pixels[len(files)], SOPInstanceUID=f"1.2.{number}.{index}", **tags)
            )
    return files


@pytest.fixture(params=["folder", "zip"])
def several(request, tmp_path):
    if request.param == "zip":
        return save(tmp_path / "study.zip", zip_bytes(study()))
    for name, content in study().items():
        save(tmp_path / "study" / name, content)
    return tmp_path / "study"


def test_several_series_are_named_and_one_is_picked_by_number_or_words(several, empty, cli):
    empty.add(several)
    listed = r"3 series; pick one.* 1: CT, T1, axial.* \(2 images\); 2: CT, T1 with contrast"
    with pytest.raises(QueryError, match=listed):
        empty.search(several)
    for pick, wanted in ((2, 1), ("flair", 2), ("T1", 0), ("contrast t1", 1)):
        hit = empty.search(Query(several, pick=pick))[0]
        assert (hit.exact, hit.fields["description"]) == (True, DESCRIPTIONS[wanted])
        assert len(hit.details["slices"]) == wanted + 2
    hit = empty.search(Query(several, pick=3, frame=1))[0]
    assert (hit.exact, hit.fields["description"]) == (True, "FLAIR")
    assert "slices 0 to 3" in cli("search", several, "--pick", "3", "-a", empty.path).out
    wrong = {4: "fits none", "CT": "fits 3", "": "number or words", "all": "joins plain pictures"}
    for pick, message in wrong.items():
        with pytest.raises(QueryError, match=message):
            empty.search(Query(several, pick=pick))


def test_a_folder_or_zip_of_consecutive_pictures_is_one_query(empty, tmp_path):
    pictures = pictures_of(4)
    empty.add(save_pictures(tmp_path / "stored", pictures))
    members = {f"{n}.png": cv2.imencode(".png", p)[1].tobytes() for n, p in enumerate(pictures[1:])}
    for query in (
        save_pictures(tmp_path / "part", pictures[1:]),
        save(tmp_path / "part.zip", zip_bytes(members)),
    ):
        [hit] = empty.search(query)
        assert (hit.exact, hit.details["summary"]) == (True, "slices 1 to 9")


def test_pictures_in_no_clear_order_are_one_query_only_if_the_user_says_so(empty, tmp_path):
    empty.add(save_pictures(tmp_path / "stored", pictures_of(4)))
    few = save_pictures(tmp_path / "few", pictures_of(4)[2:5])
    with pytest.raises(QueryError, match="or pick all if they are the slices of one scan"):
        empty.search(few)
    assert empty.search(Query(few, pick="all"))[0].details["summary"] == "slices 2 to 4"
