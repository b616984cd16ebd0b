import json
import pickle

import nibabel
import numpy as np
import pytest

from likecase import Query, QueryError
from likecase.evaluation import Protocol, evaluate
from tests.search.series.conftest import AFFINE, write_case


def labels(hits):
    return [hit.fields.get("label") for hit in hits]


def first_of(archive, patient):
    return archive.ids(where={"patient": patient})[0]


def test_a_label_map_finds_its_like_and_says_how_each_structure_compares(chambers, tmp_path):
    scan, mask = write_case(tmp_path, "new", "thick", 50, values=(7, 3, 1))
    hits = chambers.search_series(Query(scan, mask=mask), k=4)
    assert labels(hits)[:3] == ["thick"] * 3
    details = json.loads(json.dumps(hits[0].details))
    assert details["summary"].endswith("structures: 3 matched, 0 missing, 0 extra")
    names = {pair["query"]["name"]: pair["hit"]["name"] for pair in details["matched"]}
    assert names == {"7": "1", "3": "2", "1": "3"}
    voxels = np.asarray(nibabel.load(mask).dataobj)
    for pair in details["matched"]:
        own = np.count_nonzero(voxels == int(pair["query"]["name"]))
        assert pair["query"]["volume"] == pytest.approx(own * 0.032, rel=1e-3)
    assert hits[0].region.image == hits[0].id


def test_missing_and_extra_structures_are_named(chambers, tmp_path):
    scan, mask = write_case(tmp_path, "new", "usual", 50)
    voxels = np.asarray(nibabel.load(mask).dataobj).copy()
    voxels[voxels == 3] = 0
    voxels[2:5, 2:60, 2:4] = 9
    nibabel.save(nibabel.Nifti1Image(voxels, AFFINE), tmp_path / "other.nii")
    [hit] = chambers.search_series(Query(scan, mask=tmp_path / "other.nii"), k=1, method="shape")
    assert [[s["name"] for s in hit.details[kind]] for kind in ("missing", "extra")] == [
        ["9"],
        ["3"],
    ]
    assert hit.distance == hit.details["structure_distance"]


def test_stored_outlines_ask_as_their_mask_does_unless_appearance_alone_is_wanted(
    chambers, chambers_folder
):
    masked = Query(chambers_folder / "p1.nii", mask=chambers_folder / "p1-labels.nii")
    described = pickle.loads(pickle.dumps(chambers.describe(masked, method="series")))
    ways = first_of(chambers, "p1"), masked, described
    found = [chambers.search_series(way, other_patients=True) for way in ways]
    for other in found[1:]:
        assert [hit.distance for hit in other] == pytest.approx([h.distance for h in found[0]])
    assert labels(found[0])[:2] == ["thick"] * 2
    assert "matched" not in chambers.search_series(ways[0], method="image")[1].details


def test_a_series_without_outlines_is_still_found(chambers, chambers_folder, tmp_path):
    source = nibabel.load(chambers_folder / "p1.nii")
    nibabel.save(nibabel.Nifti1Image(source.get_fdata() + 1, AFFINE), tmp_path / "again.nii")
    chambers.add(tmp_path / "again.nii")
    hits = chambers.search_series(first_of(chambers, "p1"), other_patients=True)
    [again] = [hit for hit in hits if hit.path.name == "again.nii"]
    assert ("matched" in again.details, len(again.details["slices"])) == (False, 7)
    assert len(chambers.search_series(first_of(chambers, "p1"), method="shape", k=20)) == 9


def test_an_edit_of_an_outline_shows_at_once(chambers):
    query = first_of(chambers, "p0")
    assert chambers.search_series(query, k=1)[0].details["matched"][0]["hit"]["label"] is None
    for region in chambers.regions(where={"patient": "p0"}):
        chambers.label_region(region.id, "heart")
    assert chambers.search_series(query, k=1)[0].details["matched"][0]["hit"]["name"] == "heart"


def test_what_a_series_cannot_be_compared_by_is_explained(chambers, tmp_path):
    scan, _ = write_case(tmp_path, "new", "usual", 50)
    with pytest.raises(QueryError, match="needs a mask or outlines on several slices"):
        chambers.search_series(scan, method="shape")
    with pytest.raises(QueryError, match="no method but image"):
        chambers.search_series(scan, method="mean")


def test_feedback_moves_liked_series_up_and_unliked_ones_down(chambers):
    query = first_of(chambers, "p0")
    plain = chambers.search_series(query, other_patients=True)
    wide = next(hit for hit in plain if hit.fields["label"] == "wide")
    asked = Query(query, like=[wide], unlike=[plain[0]])
    again = chambers.search_series(asked, other_patients=True)
    assert labels(plain)[:2] == ["usual"] * 2
    assert labels(again)[:3] == ["wide"] * 3
    assert again[-1].series == plain[0].series


def test_a_learned_metric_ranks_by_class_and_classifies_unlabelled_series(chambers):
    chambers.label(None, {"ward": "a"}, where={"label": ["thick", "wide"]})
    chambers.label(None, {"ward": "b"}, where={"label": "usual"})
    chambers.label(None, {"ward": None}, where={"patient": "p8"})
    learned = chambers.learn("ward")
    assert (learned.gains["series"].examples, learned.gains["series"].after) == (8, 1)
    assert "series: mAP" in str(learned)
    hits = chambers.search_series(first_of(chambers, "p1"), learned="ward", other_patients=True)
    assert sorted(labels(hits)[:5]) == ["thick"] * 2 + ["wide"] * 3


def test_a_series_unlike_the_labelled_ones_gets_neither_a_class_nor_a_suggestion(chambers):
    stranger = np.random.default_rng(0).random((4, 64, 64))
    chambers.learn("label")
    plain, learned = (chambers.search_series(stranger, learned=name) for name in (None, "label"))
    assert [hit.distance for hit in learned] == [hit.distance for hit in plain]
    assert learned[0].details["summary"] == "no level in common; unlike what label was learned from"
    assert (learned[0].details["slices"], learned[0].weak) == ([], True)
    suggestion = chambers.suggest(stranger, "label")
    assert (suggestion.value, suggestion.reason[:16]) == (None, "nothing is close")


def test_a_suggestion_never_comes_from_the_querys_own_label(chambers):
    query = first_of(chambers, "p2")
    before = chambers.suggest_series(query, "label")
    chambers.label(None, {"label": "thick"}, where={"patient": "p2"})
    after = chambers.suggest_series(query, "label")
    assert (before.value, before.confidence > 0.6) == ("wide", True)
    assert (after.votes, after.confidence) == (before.votes, before.confidence)
    assert "p2" not in {hit.fields["patient"] for hit in after.evidence}


@pytest.mark.parametrize("options", [{}, {"method": "shape"}, {"learned": "label"}])
def test_an_evaluation_asks_once_with_each_series(chambers, options):
    found = evaluate(chambers, Protocol("label", series=True), k=2, **options)
    scores = found.scores()
    assert (len(found.trials), scores["chance"].mean) == (9, 0.25)
    assert scores["precision"].mean > 0.85


def test_the_command_line_and_the_sheet_show_structures_side_by_side(chambers, cli, tmp_path):
    for region in chambers.regions(where={"patient": "p3"}):
        chambers.label_region(region.id, "<b>wall</b>")
    sheet, where = tmp_path / "sheet.html", ("-a", chambers.path)
    asked = "search", first_of(chambers, "p0"), "--series", "--other-patients", *where
    printed = cli(*asked, "--suggest", "label", "--html", sheet).out
    assert printed.count("matched") == 8 * 4
    assert "suggested label: usual" in printed
    assert " ml / " in printed
    assert "2 / &lt;b&gt;wall&lt;/b&gt;" in sheet.read_text()
    assert "9 from 9 patients" in cli("evaluate", "--series", "-k", 2, *where).out
