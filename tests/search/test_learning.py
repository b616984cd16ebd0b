import numpy as np
import PIL.Image
import pytest

from likecase import Archive, Query, QueryError
from likecase.evaluation.simulation import simulate_patient
from likecase.features.classifier import Classifier, KernelSettings
from likecase.search.learning import fit as learning


def fill(archive, *, classes=3, patients=90, labelled=1.0, signal=0.8):
    """A class is a faint direction, and a patient a strong one. Returns each image's class."""
    random = np.random.default_rng(0)
    patient = np.arange(patients).repeat(4)
    truth = patient % classes
    vectors = np.hstack(
        [
            signal * random.normal(size=(classes, 12))[truth],
            2 * random.normal(size=(patients, 12))[patient],
        ]
    )
    vectors += 0.3 * random.normal(size=vectors.shape)
    known = (random.random(patients) < labelled)[patient]
    fields = {
        "path": [f"{row}.png" for row in range(len(vectors))],
        "patient": patient,
        "kind": [f"c{c}" if k else None for c, k in zip(truth, known, strict=True)],
    }
    archive.add_vectors(vectors, fields)
    return dict(enumerate(truth, 1))


def precision(archive, truth, queries, **options):
    ranked = {q: archive.search(q, other_patients=True, **options) for q in queries}
    return np.mean([truth[hit.id] == truth[q] for q in queries for hit in ranked[q]])


def test_leaving_out_a_group_in_closed_form_equals_fitting_without_it():
    random = np.random.default_rng(0)
    half = random.normal(size=(20, 8)).astype(np.float32)
    # Pairs of opposites leave the centre where it is, whichever pairs are left out.
    items, groups = np.vstack([half, -half]), np.tile(np.arange(20) // 2, 2)
    targets = np.eye(3, dtype=np.float32)[random.integers(3, size=40)]
    whole, out = Classifier([items], targets, KernelSettings(2, 0.1)), groups == 3
    expected = Classifier([items[~out]], targets[~out], KernelSettings(2, 0.1)).scores([items[out]])
    assert whole.held_out_scores(groups)[out] == pytest.approx(expected, abs=1e-3)
    assert whole.scores([items[out]], without=out) == pytest.approx(expected, abs=1e-3)


def test_learning_reports_a_gain_that_searches_then_show(empty):
    truth = fill(empty)
    gain = empty.learn("kind").gains["image"]
    assert gain.after > max(gain.before + 0.2, 0.9)
    queries = range(1, 360, 9)
    plain = precision(empty, truth, queries)
    assert precision(empty, truth, queries, learned="kind") > max(plain + 0.15, 0.9)


def test_labels_that_mean_nothing_gain_nothing(empty):
    truth = fill(empty, signal=0)
    assert empty.learn("kind").gains["image"].after < 0.65
    assert precision(empty, truth, range(1, 360, 4), learned="kind") < 0.5


def test_unlabelled_images_are_ranked_too(empty):
    truth = fill(empty, labelled=0.6)
    empty.learn("kind")
    hits = empty.search(1, learned="kind", k=360)
    unlabelled = [truth[hit.id] == truth[1] for hit in hits if "kind" not in hit.fields]
    assert len(hits) == 360
    assert np.mean(unlabelled[: sum(unlabelled)]) > 0.85


def test_within_a_class_the_closest_come_first(empty):
    fill(empty)
    empty.learn("kind")
    plain = empty.search(1, where={"kind": "c0"}, k=30)
    assert [hit.id for hit in empty.search(1, learned="kind", k=30)] == [hit.id for hit in plain]


def test_a_hundred_classes_in_several_blocks(empty, monkeypatch):
    monkeypatch.setattr(learning, "BLOCK", 700)
    truth = fill(empty, classes=100, patients=500, signal=1.2)
    learned = empty.learn("kind")
    assert (learned.classes, learned.gains["image"].examples) == (100, 2000)
    queries = range(1, 2000, 67)
    plain = precision(empty, truth, queries)
    assert precision(empty, truth, queries, learned="kind") > plain + 0.05


def test_two_labels_are_enough(empty):
    truth = fill(empty, labelled=0)
    empty.label(1, {"kind": "a"})
    with pytest.raises(QueryError, match="from 2 to"):
        empty.learn("kind")
    empty.label(5, {"kind": "b"})
    assert "cannot be checked" in str(empty.learn("kind"))
    assert truth[empty.search(2, learned="kind")[0].id] == truth[1]


def test_a_metric_is_saved_and_knows_when_labels_change(empty):
    fill(empty)
    with pytest.raises(QueryError, match="nothing has been learned"):
        empty.search(1, learned="kind")
    assert not empty.learn("kind").stale
    expected = [hit.id for hit in empty.search(9, learned="kind")]
    with Archive(empty.path) as again:
        assert [hit.id for hit in again.search(9, learned="kind")] == expected
        again.label(3, {"other": 1})
        assert not empty.learned("kind").stale
        again.label(3, {"kind": "c2"})
        assert empty.learned("kind").stale
        again.remove(expected[1:4])
    assert not {hit.id for hit in empty.search(9, learned="kind")} & set(expected[1:4])


def test_a_metric_ranks_regions_and_located_places(archive):
    assert set(archive.learn("body").gains) == {"image", "region", "series"}
    scan = simulate_patient(1, seed=8, slices=1, size=128)
    query = Query(scan.pixels[0], mask=scan.lesion[0])
    for method in (None, "region", "locate"):
        hits = archive.search(query, learned="body", method=method, k=6)
        assert [hit.fields["body"] for hit in hits] == ["head"] * 6
        assert all(hit.box for hit in hits)


def test_feedback_corrects_the_unseen_hits(empty):
    truth = fill(empty, signal=0.6)
    before, after = [], []
    for query in range(1, 360, 8):
        options = {"k": 20, "per": "patient", "other_patients": True}
        seen = [hit.id for hit in empty.search(query, **options)]
        like = [image for image in seen[:10] if truth[image] == truth[query]]
        unlike = [image for image in seen[:10] if image not in like]
        again = empty.search(Query(query, like=like, unlike=unlike), **options)
        unseen = [
            hit.id for hit in again if (hit.id - 1) // 4 not in {(i - 1) // 4 for i in seen[:10]}
        ]
        before += [truth[image] == truth[query] for image in seen[10:]]
        after += [truth[image] == truth[query] for image in unseen[:10]]
    assert np.mean(after) > np.mean(before) + 0.05


@pytest.mark.parametrize("box", [None, (40, 40, 80, 80)])
def test_a_disliked_hit_falls_and_a_liked_one_rises(archive, box):
    hits = archive.search(Query(1, box=box), k=12)
    refined = archive.search(Query(1, box=box, like=hits[11], unlike=[hits[1].id]), k=24)
    order = [hit.series for hit in refined]
    assert order.index(hits[11].series) < 3 < order.index(hits[1].series)


def test_examples_alone_are_a_query(archive):
    chest, pelvis = (archive.ids(where={"body": body})[0] for body in ("chest", "pelvis"))
    hits = archive.search(Query(like=[chest, pelvis]), k=6)
    assert {hit.fields["body"] for hit in hits} == {"chest", "pelvis"}


def test_a_suggestion_comes_from_other_patients(archive):
    image = archive.get(archive.ids(where={"body": "chest"})[0])
    made = archive.suggest(image.id, "body")
    assert (made.value, next(iter(made.votes))) == ("chest", "chest")
    assert made.confidence > 0.9
    voters = [hit.fields["patient"] for hit in made.evidence]
    assert image.fields["patient"] not in voters
    assert len(set(voters)) == len(voters)


def test_confidence_matches_how_often_suggestions_are_right(empty):
    truth = fill(empty, signal=0.5, patients=240)
    made = {image: empty.suggest(image, "kind") for image in range(1, 960, 4)}
    right = np.array([each.value == f"c{truth[image]}" for image, each in made.items()])
    confidence = np.array([each.confidence for each in made.values()])
    for half in np.array_split(np.argsort(confidence), 2):
        assert confidence[half].mean() == pytest.approx(right[half].mean(), abs=0.08)


def test_it_abstains_when_nothing_is_close(archive):
    archive.remove(where={"body": ["chest", "abdomen", "pelvis"]})
    for stranger in (simulate_patient(4, slices=1).pixels[0], PIL.Image.effect_noise((99, 99), 40)):
        made = archive.suggest(np.asarray(stranger), "finding")
        assert made.value is None
        assert "nothing is close" in str(made)
    assert (
        archive.suggest(simulate_patient(0, slices=1, size=128).pixels[0], "body").value == "head"
    )
