import json

import numpy as np
import pytest

from likecase import QueryError
from likecase.evaluation import Protocol, compare_encoders, evaluate
from tests.features.backbones.models import write_onnx


def fill(archive, degrees, **fields):
    """Add one image for each angle on a circle, where nearness is plain to see."""
    angles = np.radians(degrees)
    columns = {name: list(values) for name, values in fields.items()}
    paths = [f"/scans/{number}" for number in range(len(angles))]
    archive.add_vectors(np.c_[np.cos(angles), np.sin(angles)], {"path": paths, **columns})
    return archive


def means(evaluation):
    return {name: estimate.mean for name, estimate in evaluation.scores().items()}


def test_scores_match_a_count_by_hand(empty):
    fill(empty, [0, 10, 25, 60, 170], label="aabac", patient="pqrst")
    found = evaluate(empty, "label", k=2)
    # The three a's see a b a c, a b a c and b a a c. Nothing is like the b or the c.
    assert (len(found.trials), found.unanswerable) == (3, 2)
    expected = {"precision": 0.5, "recall": 0.5, "map": (5 / 6 + 5 / 6 + 7 / 12) / 3, "chance": 0.5}
    assert means(found) == pytest.approx(expected)
    assert found.worst()[0].image == empty.ids("/scans/3")[0]


def test_a_patient_or_a_group_never_answers_its_own_query(empty):
    fill(empty, [0, 1, 20, 90], label="aaba", patient="pqrs", family="xxyz", person="ppqr")
    assert means(evaluate(empty, "label", k=1))["precision"] == pytest.approx(2 / 3)
    assert means(evaluate(empty, Protocol("label", group="family"), k=1))["precision"] == 0
    empty.label("/scans/1", {"patient": "p"})
    assert means(evaluate(empty, "label", k=1))["precision"] == 0


def test_each_fold_queries_the_others_and_counts_equally(empty):
    fill(empty, [0, 1, 2, 30, 10], label="aaaba", patient="pqrst", fold=[1, 1, 1, 1, 2])
    empty.label("/scans/2", {"label": "b"})
    found = evaluate(empty, Protocol("label", fold="fold"), k=1)
    # Fold 1's two a's find the a of fold 2, which itself finds a b.
    assert (len(found.trials), means(found)["precision"]) == (3, 0.5)


def test_unknown_patients_are_refused_unless_series_stand_for_them(empty):
    fill(empty, [0, 1, 20, 90], label="aaba", series="xxyz")
    with pytest.raises(QueryError, match=r"4 labelled images.*--series-as-patient"):
        evaluate(empty, "label")
    found = evaluate(empty, Protocol("label", series_as_patient=True), k=1)
    assert means(found)["precision"] == 0


@pytest.mark.parametrize("fold", [None, "fold"])
def test_a_learned_metric_never_sees_the_label_of_its_query(empty, fold):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(60, 128)).repeat(2, axis=0) + random.normal(0, 0.1, (120, 128))
    fields = {
        "path": [f"/scans/{number}" for number in range(120)],
        "patient": [f"p{number // 2}" for number in range(120)],
        "label": list("aabb" * 30),
        "fold": [number % 3 for number in range(120)],  # It splits every patient.
    }
    empty.add_vectors(vectors, fields)
    empty.learn("label")
    found = evaluate(empty, Protocol("label", fold=fold), learned="label", k=5)
    # The labels are noise, so only having seen them could score well.
    assert means(found)["precision"] < 0.7


@pytest.mark.parametrize("method", ["image", "region", "locate", "mean", "shape"])
def test_every_method_can_be_measured(archive, method):
    if method == "shape":  # A lesion's outline alone says little about the part of the body.
        assert all(trial.outline for trial in evaluate(archive, "body", method=method).trials)
        archive.segment()
    found = evaluate(archive, Protocol("body", queries=30), method=method, k=2)
    assert (found.method, len(found.trials)) == (method, 30)
    assert means(found)["precision"] > means(found)["chance"]
    for trial in found.trials:
        patients = {archive.get(image).fields["patient"] for image, _ in trial.shown}
        assert archive.get(trial.image).fields["patient"] not in patients


def test_the_command_writes_json_and_a_page_in_which_labels_stay_text(archive, cli, tmp_path):
    archive.label(None, {"body": "<script>"}, where={"body": "head"})
    page = tmp_path / "report.html"
    result = cli("evaluate", "body", "--archive", archive.path, "-k", 3, "--json", "--html", page)
    figures = json.loads(result.out)
    assert (figures["queries"], figures["patients"]) == (72, 24)
    assert figures["by_label"]["<script>"]["chance"]["mean"] == pytest.approx(7 / 23)
    html = page.read_text()
    assert (html.count("<polyline"), html.count("data:image/jpeg")) == (2, 8 * 4)
    assert "<script" not in html
    assert "SIM-5" not in html
    assert "precision at 10" in cli("evaluate", "body", "--archive", archive.path).out


def test_two_encoders_are_compared_on_the_same_queries_and_the_archive_stays(
    archive, cli, tmp_path
):
    model = str(write_onnx(tmp_path / "small.onnx", gives="embedding"))
    before = archive.info().encoder, sorted(p.name for p in archive.path.iterdir() if p.is_dir())
    both = compare_encoders(archive, model, "class", k=1)
    own, other = both.evaluations.values()
    assert own.scores() == evaluate(archive, "class", k=1).scores()
    assert [trial.image for trial in other.trials] == [trial.image for trial in own.trials]
    gain = both.gains()["map"]
    assert gain.mean == pytest.approx(other.scores()["map"].mean - own.scores()["map"].mean)
    assert (gain.high < 0, both.verdict()) == (True, f"{before[0]} is better on these labels")
    assert (
        archive.info().encoder,
        [p.name for p in archive.path.iterdir() if p.is_dir()],
    ) == before
    same = cli("evaluate", "class", "-a", archive.path, "--compare", "default")
    assert (same.status, "own encoder" in same.err) == (2, True)
