"""Floors between different patients, a few points under what each sample gives."""

import csv

import numpy as np

import likecase
from benchmarks.between_patients import glioma_levels
from likecase.features.series.pairing import pair_up
from likecase.io.masks import open_masks
from likecase.search.methods.series.structures import measure
from likecase.search.named_masks import NamedMasks
from tests.io.files import placements


def test_thirds_of_heads_are_level_with_other_peoples_heads(data, empty, tmp_path):
    files = sorted(data.glob("gliomas/images/*"), key=lambda file: len(likecase.read(file)))[:4]
    rows = [f"{file},{file.name}" for file in files]
    (tmp_path / "cases.csv").write_text("\n".join(["path,patient", *rows]))
    empty.add(tmp_path / "cases.csv")
    level, _ = glioma_levels(empty, files)
    assert level >= 0.94


def test_the_structures_of_hearts_find_the_same_diagnosis(data):
    with (data / "hearts/cases.csv").open(newline="", encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    hearts = []
    for row in rows:
        slices, masks = (
            placements(data / f"hearts/{row['path']}"),
            open_masks(data / f"hearts/{row['mask']}"),
        )
        crops = [NamedMasks.of(masks.outlines(each)).crops for each in slices]
        hearts.append(measure(crops, slices, np.array([each.affine[2, 3] for each in slices])))
    distances = [[pair_up(ours, theirs).distance for theirs in hearts] for ours in hearts]
    labels = np.array([row["label"] for row in rows])
    assert (labels[np.argsort(distances)[:, 1:6]] == labels[:, None]).mean() >= 0.67
