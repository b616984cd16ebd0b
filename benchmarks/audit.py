"""Measure the audit on public data: wrong labels beside cleanlab, hidden patients, and outliers.

cleanlab gets the peer's DINOv2 vectors, with probabilities from cross-validated logistic
regression and from nearest neighbours, and the better of the two is shown.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.public_data import rows_of
from likecase import Archive

SEEDS = range(5)
PLANTED = 0.05
STRAYS = 5
SETS = {
    "brain-tumours": ("label", "patient_group"),
    "chest-xrays": ("view", "patient"),
    "lung-nodules": (None, "patient"),
    "fractures": ("part", "patient"),
}
"""The column with a label that can be seen, and the one with the patient."""
CLEANLAB = """
import json, pathlib, sys, numpy
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
paths, plantings, kept = json.load(sys.stdin)
if not pathlib.Path(kept).exists():
    from peer import embed
    numpy.save(kept, embed([pathlib.Path(path) for path in paths]))
vectors, folds = numpy.load(kept), StratifiedKFold(5, shuffle=True, random_state=0)
models = LogisticRegression(C=10, max_iter=1000), KNeighborsClassifier(10, weights="distance")
print(json.dumps([[
    get_label_quality_scores(
        numpy.array(labels),
        cross_val_predict(model, vectors, labels, cv=folds, method="predict_proba"),
    ).argsort().tolist() for labels in plantings] for model in models
]))
"""

Rows = list[dict[str, str]]


def located_rows(folder: Path) -> Rows:
    return [row | {"path": str(folder / row["path"])} for row in rows_of(folder)]


def opened(work: Path, name: str, rows: Rows) -> tuple[Archive, list[int]]:
    """Return an archive of the images alone, with no patient or label, and each row's id."""
    archive = Archive(work / name)
    archive.add([row["path"] for row in rows], as_series=False)
    ids = dict(archive.to_pandas()[["path", "id"]].to_numpy().tolist())
    return archive, [ids[row["path"]] for row in rows]


def wrong_labels(archive: Archive, ids: list[int], rows: Rows, column: str, peer: Path) -> str:
    truth = np.unique([row[column] for row in rows], return_inverse=True)[1]
    count, classes = round(PLANTED * len(rows)), truth.max() + 1
    plantings, ours, votes = [], [], []
    with archive.catalog.read():
        vectors = archive.catalog.image_vectors.fetch(ids)
    nearest = np.argsort(-vectors @ vectors.T)[:, 1:11]
    for random in map(np.random.default_rng, SEEDS):
        labels, wrong = truth.copy(), random.choice(len(rows), count, replace=False)
        labels[wrong] = (truth[wrong] + random.integers(1, classes, count)) % classes
        for label in range(classes):
            archive.label(np.compress(labels == label, ids).tolist(), {"planted": label})
        ours.append([ids.index(hit.id) for hit in archive.audit("planted").mislabelled])
        votes.append(np.argsort((labels[nearest] == labels[:, None]).sum(axis=1), kind="stable"))
        plantings.append(labels)

    def share(rankings: list) -> float:
        pairs = zip(plantings, rankings, strict=True)
        return mean((labels != truth)[order[:count]].sum() / count for labels, order in pairs)

    asked = (
        [row["path"] for row in rows],
        [each.tolist() for each in plantings],
        f"{archive.path}.npy",
    )
    theirs = subprocess.run(
        [peer, "-c", CLEANLAB],
        input=json.dumps(asked),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        cwd=Path(__file__).parent,
    )
    best = max(map(share, json.loads(theirs.stdout)))
    return f"likecase {share(ours):.1%}, a plain vote {share(votes):.1%}, cleanlab {best:.1%}"


def hidden_patients(archive: Archive, ids: list[int], rows: Rows, column: str) -> str:
    patient = {image: row[column] for image, row in zip(ids, rows, strict=True)}
    audit = archive.audit(None)
    groups = [Counter(patient[hit.id] for hit in group) for group in audit.same_patient]
    able = sum(count for count in Counter(patient.values()).values() if count > 1)
    linked = sum(count for group in groups for count in group.values() if count > 1)

    with archive.catalog.read():
        vectors = archive.catalog.image_vectors.fetch(ids)

    def leaks(test: set[int]) -> set[int]:
        trained = {patient[image] for image in ids if image not in test}
        return {image for image in test if patient[image] in trained}

    def leakage(test: set[int]) -> str:
        held_out, patients = np.isin(ids, list(test)), np.array(list(patient.values()))
        nearest = (vectors[held_out] @ vectors[~held_out].T).argmax(axis=1)
        own = (patients[held_out] == patients[~held_out][nearest]).mean()
        return f"{len(leaks(test)) / len(test):.0%} and {own:.0%}"

    archive.split({"train": 0.8, "test": 0.2}, label=None, field="side")
    ours = leakage(set(archive.ids(where={"side": "test"})))
    test = set(np.random.default_rng(0).choice(ids, len(ids) // 5, replace=False).tolist())
    leaking = leaks(test)
    archive.label(ids, {"side": "train"})
    archive.label(list(test), {"side": "test"})
    flagged = {hit.id for group in archive.leakage("side").probable_patients for hit in group}
    return (
        f"{linked} of {able} images linked to their patient, in {len(groups)} groups of which "
        f"{mean(len(group) == 1 for group in groups):.1%} are pure; of a random split's "
        f"{len(leaking)} leaking test images, {len(leaking & flagged)} are flagged; test images "
        f"whose patient is in training, and is their nearest there: after split {ours}, at random "
        f"{leakage(test)}"
    )


def outliers(archive: Archive, others: list[Rows]) -> str:
    clean = len(archive.audit(None).outliers)
    strays = [row["path"] for rows in others for row in rows[:: len(rows) // STRAYS][:STRAYS]]
    archive.add(strays, as_series=False)
    found = {str(hit.path) for hit in archive.audit(None).outliers}
    archive.remove(strays)
    return (
        f"{len(found.intersection(strays))} of {len(strays)} planted; {clean} flagged without any"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--peer", default=sys.executable, help="a Python with cleanlab and torch")
    parser.add_argument("--work", type=Path, help="keeps the archives for the next run")
    given = parser.parse_args()
    sets = {name: located_rows(given.data.resolve() / name) for name in SETS}
    with TemporaryDirectory() as scratch:
        for name, (label, patient) in SETS.items():
            archive, ids = opened((given.work or Path(scratch)).resolve(), name, rows := sets[name])
            with archive:
                print(name, flush=True)
                if label:
                    print("  labels:", wrong_labels(archive, ids, rows, label, given.peer))
                print("  patients:", hidden_patients(archive, ids, rows, patient))
                print("  outliers:", outliers(archive, [sets[n] for n in SETS if n != name]))


if __name__ == "__main__":
    main()
