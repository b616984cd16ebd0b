"""Floors on retrieval quality between different patients, on seeded samples of the public sets.

Each floor is a few points under what its sample gives. Raise it when a method improves. The
labels of a sample are equally common, so chance is one in two, or in three for the tumours.
"""

import csv
import random
import zlib

import numpy as np
import PIL.Image
import pytest

from likecase import Archive, Query, read
from likecase.evaluation import Protocol, evaluate
from likecase.features.image.encoder import Encoder

K = 5


def sampled(data, name, folder, *, column, labels, count):
    """Yield an archive of `count` images of each label, whose patients are in two halves."""
    with (data / f"{name}/cases.csv").open(newline="", encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    files = [file for file in ("path", "mask") if file in rows[0]]
    with (folder / "cases.csv").open("w", newline="", encoding="utf-8") as table:
        writer = csv.writer(table)
        writer.writerow([*files, "label", "patient", "half"])
        for label in labels:
            for row in random.Random(0).sample([r for r in rows if r[column] == label], count):
                patient = row.get("patient_group", row["patient"])
                paths = [data / f"{name}/{row[file]}" for file in files]
                writer.writerow([*paths, label, patient, zlib.crc32(patient.encode()) % 2])
    with Archive(folder / "archive") as archive:
        assert archive.add(folder / "cases.csv").added == count * len(labels)
        yield archive


@pytest.fixture(scope="module")
def tumours(data, tmp_path_factory):
    labels, folder = ("glioma", "meningioma", "pituitary"), tmp_path_factory.mktemp("tumours")
    yield from sampled(data, "brain-tumours", folder, column="label", labels=labels, count=100)


@pytest.fixture
def chests(data, tmp_path, monkeypatch):
    """Without their finer patches, which take most of the time and serve only `locate`."""
    monkeypatch.setattr(Encoder, "details_of", lambda _, pictures: [None] * len(pictures))
    yield from sampled(data, "chest-xrays", tmp_path, column="view", labels=("ap", "pa"), count=45)


@pytest.fixture(scope="module")
def nodules(data, tmp_path_factory):
    labels, folder = ("likely benign", "suspicious"), tmp_path_factory.mktemp("nodules")
    yield from sampled(data, "lung-nodules", folder, column="label", labels=labels, count=80)


def answers(archive, queries, **options):
    """Yield each hit of each image or region, and whether it has the query's label."""
    for query in queries:
        asked = archive.get(query if isinstance(query, int) else query.image).fields
        hits = archive.search(query, k=K, per="patient", other_patients=True, **options)
        assert len({hit.fields["patient"] for hit in hits} - {asked["patient"]}) == K
        yield from ((hit, hit.fields["label"] == asked["label"]) for hit in hits)


def precision(archive, queries, **options):
    return np.mean([right for _, right in answers(archive, queries, **options)])


def test_whole_slices_find_the_same_tumour_type(tumours):
    assert precision(tumours, tumours.ids()) >= 0.69


def test_outlines_find_the_same_tumour_type(tumours):
    assert precision(tumours, tumours.regions(), method="region") >= 0.78


def test_locating_finds_the_same_tumour_type_and_its_place(tumours, data):
    scores = []
    for hit, right in answers(tumours, tumours.regions(), method="locate"):
        x0, y0, x1, y1 = hit.box
        with PIL.Image.open(data / f"brain-tumours/masks/{hit.path.stem}.png") as mask:
            scores.append((right, mask.getpixel(((x0 + x1) // 2, (y0 + y1) // 2)) > 0))
    same_type, placed = np.mean(scores, axis=0)
    assert same_type >= 0.70
    assert placed >= 0.88


def test_a_learned_metric_serves_patients_that_it_did_not_learn_from(tumours):
    scores = []
    for half in (0, 1):
        taught, asking = {"half": 1 - half}, {"half": half}
        tumours.learn("label", where=taught)
        queries = tumours.ids(where=asking), tumours.regions(where=asking)
        scores.append([precision(tumours, each, where=taught, learned="label") for each in queries])
    whole, outlined = np.mean(scores, axis=0)
    assert whole >= 0.78
    assert outlined >= 0.87


def test_radiographs_find_the_same_view(chests):
    assert precision(chests, chests.ids()) >= 0.92


def test_outlined_nodules_find_those_rated_alike(nodules):
    assert precision(nodules, nodules.regions(), method="region") >= 0.81


def test_nodules_are_placed_and_more_often_where_outlines_teach(nodules):
    def placed(teachers):
        protocol = Protocol("label", depth=K, teachers=teachers)
        return evaluate(nodules, protocol, method="locate", k=K).scores()["placed"].mean

    assert placed(0) >= 0.26
    assert placed(0.25) >= 0.41  # About 0.51, but it varies with who teaches.


def test_no_tumour_type_is_suggested_for_an_organ_or_a_nodule(tumours, nodules, data):
    queries = [Query(nodules.get(r.image).path, mask=r.mask) for r in nodules.regions()[::16]]
    ct, organs = (read(data / f"body/{name}.nii.gz") for name in ("ct", "ct_organs"))
    for scan, marks in list(zip(ct, organs, strict=True))[10::10]:
        queries.append(Query(scan, mask=marks.pixels == marks.pixels.max()))
    assert [tumours.suggest(query, "label").value for query in queries] == [None] * len(queries)
    own = [tumours.suggest(region, "label").value for region in tumours.regions()]
    assert own.count(None) <= 0.05 * len(own)
