import json
import shutil

import cv2
import numpy as np
import pytest

from likecase import Archive, Query, QueryError

DISC, TRIANGLE, SQUARE, PENTAGON = 40, 3, 4, 5
SCENE = [(DISC, 70, 70, 36), (TRIANGLE, 150, 80, 30), (SQUARE, 100, 150, 24)]
SCENES = {
    "same": (SCENE, "head/brain/tumor"),
    "more": ([*SCENE, (PENTAGON, 170, 170, 20)], "head/brain/tumor"),
    "fewer": (SCENE[:2], "head/brain/tumor"),
    "swapped": ([SCENE[0], (TRIANGLE, 100, 150, 30), (SQUARE, 150, 80, 24)], "head/brain/normal"),
    "other": ([(PENTAGON, 120, 120, 60)], "chest/lung/nodule"),
}


def label_map(scene, scale=1.0, shift=0):
    labels = np.zeros((256, 256), np.uint8)
    for value, (corners, x, y, radius) in enumerate(scene, 1):
        angles = 2 * np.pi * np.arange(corners) / corners
        points = np.c_[x + radius * np.cos(angles), y + radius * np.sin(angles)]
        cv2.fillPoly(labels, [np.rint(points * scale + shift).astype(np.int32)], value)
    return labels


def outlined(scene, scale=1.2, shift=9):
    labels = label_map(scene, scale, shift)
    return Query(labels * 60, mask=labels)


def names(hits):
    return [hit.path.stem for hit in hits]


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    rows = ["path,mask,class"]
    for name, (scene, kind) in SCENES.items():
        cv2.imwrite(folder / f"{name}.png", label_map(scene) * 50)
        cv2.imwrite(folder / f"{name}-labels.png", label_map(scene))
        rows.append(f"{name}.png,{name}-labels.png,{kind}")
    (folder / "cases.csv").write_text("\n".join(rows))
    with Archive(folder / "archive") as archive:
        assert archive.add(folder / "cases.csv").regions == 13
        yield archive


@pytest.fixture(scope="module")
def segmented(indexed, tmp_path_factory):
    with Archive(shutil.copytree(indexed, tmp_path_factory.mktemp("shape") / "a")) as archive:
        archive.segment()
        yield archive


def test_hits_say_what_matched_what_is_missing_and_what_is_extra(scenes):
    hits = scenes.search(outlined(SCENE), method="shape")
    assert names(hits)[:2] == ["same", "more"]
    counts = {
        hit.path.stem: [len(hit.details[kind]) for kind in ("matched", "missing", "extra")]
        for hit in hits
    }
    assert [counts[name] for name in ("same", "more", "fewer")] == [[3, 0, 0], [3, 0, 1], [2, 1, 0]]
    details = json.loads(json.dumps(hits[1].details))
    assert details["cf_code"] == "01010204"
    assert scenes.region(details["extra"][0]["region"]).mask[170, 170]
    for pair in details["matched"]:
        assert pair["query"]["features"] == pytest.approx(pair["hit"]["features"], abs=0.1)
        assert pair["hit"]["features"] == pair["hit"]["signature"][::4]


def test_nested_labels_are_components_of_their_own(scenes):
    nested = outlined([(DISC, 90, 90, 60), (SQUARE, 90, 90, 20)])
    [hit] = scenes.search(nested, method="shape", k=1)
    assert len(hit.details["matched"]) + len(hit.details["missing"]) == 2


def test_one_outline_finds_its_like_among_others(scenes):
    [hit] = scenes.search(
        outlined([(PENTAGON, 50, 60, 25)]), method="shape", k=1, where={"class": "head/brain/tumor"}
    )
    assert (hit.path.stem, hit.region.mask[170, 170], hit.box) == ("more", True, hit.region.box)


@pytest.mark.parametrize(
    ("narrow", "reached", "expected"),
    [
        ("head/brain/tumor", "head/brain/tumor", {"same", "more"}),
        ("010101", "head/brain/normal", {"swapped"}),
        ("head/brain/atrophy", "head/brain", {"same", "more", "fewer", "swapped"}),
        ("Chest", "chest", {"other"}),
        ("pelvis", None, set(SCENES)),
        (True, "head/brain/tumor", {"same", "more"}),
    ],
)
def test_narrowing_keeps_extra_components_and_backs_up_from_an_empty_class(
    scenes, narrow, reached, expected
):
    hits = scenes.search(outlined(SCENE), method="shape", narrow=narrow)
    assert (set(names(hits)), hits[0].details["narrowed_to"]) == (expected, reached)


def test_all_hits_are_on_one_scale_so_a_threshold_gives_any_number(segmented):
    hits = segmented.search(5, method="shape", k=len(segmented))
    distances = [hit.distance for hit in hits]
    assert (len(hits), hits[0].id, hits[0].distance) == (24, 5, 0)
    assert distances == sorted(distances) == [hit.details["fourier_distance"] for hit in hits]
    assert distances[-1] < 1
    assert all(pair["query"] == pair["hit"] for pair in hits[0].details["matched"])
    for count in (3, 15):
        for options in ({"k": count}, {"threshold": distances[count - 1]}):
            found = segmented.search(5, method="shape", **options)
            assert [hit.id for hit in found] == [hit.id for hit in hits[:count]]


def test_a_whole_image_is_not_compared_with_outlines_alone(archive):
    lesion = archive.regions()[0]
    picture = archive.original(lesion.image).pixels + 1
    with pytest.raises(QueryError, match="run `likecase segment`, or give the query a mask"):
        archive.search(picture, method="shape")
    [pair] = archive.search(lesion.image, method="shape", k=2)[1].details["matched"]
    assert pair["query"]["region"] == lesion.id
    archive.segment(where={"body": "pelvis"})
    assert {hit.fields["body"] for hit in archive.search(picture, method="shape")} == {"pelvis"}


def test_a_search_among_unsegmented_images_is_refused_though_some_others_are_segmented(
    archive, cli
):
    archive.segment(1)
    assert [hit.id for hit in archive.search(1, method="shape")] == [1]
    for options in ({"other_patients": True}, {"where": {"body": "chest"}}):
        with pytest.raises(QueryError, match="no image to compare with has been segmented"):
            archive.search(1, method="shape", **options)
    done = cli("search", 1, "--method", "shape", "--other-patients", "--archive", archive.path)
    assert (done.status, "run `likecase segment`" in done.err) == (2, True)
    assert archive.search(1, method="shape", where={"body": "limb"}) == []
    archive.segment(4)
    hits = archive.search(1, method="shape")
    assert [hit.id for hit in hits] == [1, 4]


def test_a_round_lesion_is_not_paired_with_a_whole_head(segmented):
    head = segmented.ids(where={"body": "head"})[0]
    outline = max(segmented.regions(head), key=lambda region: region.crop.sum()).mask
    small = np.pad(cv2.resize(outline.astype("B"), (24, 24)), 52)
    hits = segmented.search(Query(small, mask=small), method="shape", where={"body": "head"})
    for hit in hits:
        assert hit.region.crop.sum() < max(r.crop.sum() for r in segmented.regions(hit.id))


def test_a_moved_and_scaled_image_is_segmented_and_finds_its_patient(segmented):
    for image in segmented.ids(where={"modality": "MR"})[::7]:
        original = segmented.original(image)
        moved = cv2.warpAffine(
            original.pixels.astype("f"), np.array([[1.2, 0, 9], [0, 1.2, 30.0]]), (200, 200)
        )
        [hit] = segmented.search(moved, method="shape", k=1)
        assert (hit.fields["patient"], hit.exact) == (original.fields["patient"], False)


def test_the_suggested_class_never_comes_from_the_patient_left_out(segmented):
    patient = {"patient": segmented.get(1).fields["patient"]}
    before = segmented.search(1, method="shape", narrow=True, other_patients=True)
    segmented.label(None, {"class": "limb/bone/sarcoma"}, where=patient)
    after = segmented.search(1, method="shape", narrow=True, other_patients=True)
    segmented.label(None, {"class": None}, where=patient)
    assert [hit.id for hit in after] == [hit.id for hit in before]
    assert {hit.fields["class"] for hit in after} == {after[0].details["narrowed_to"]}


def test_what_cannot_be_searched_is_explained(scenes, segmented, empty):
    with pytest.raises(QueryError, match="likecase segment"):
        empty.search(outlined(SCENE), method="shape")
    with pytest.raises(QueryError, match="no closed contour"):
        segmented.search(np.zeros((50, 50)), method="shape")
    with pytest.raises(QueryError, match="no class or class code 'hed'"):
        scenes.search(outlined(SCENE), method="shape", narrow="hed")


def test_the_command_line_takes_weights_and_prints_both_distances(segmented, cli):
    search = "search", 5, "--archive", segmented.path, "--method", "shape", "--weights"
    assert (
        "0 missing, 0 extra; features 0.0000, Fourier 0.0000"
        in cli(*search, ".5,0,0,0,.5,0,0,0").out
    )
    assert "sum to 1" in cli(*search, "1,1,1,1,1,1,1,1").err
