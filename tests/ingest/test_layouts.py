import json

import numpy as np
import pytest

from likecase.errors import QueryError
from likecase.ingest.layouts import survey
from likecase.ingest.layouts.pattern import Pattern
from tests.ingest.contents import hits, mask, outlines, picture, reasons, table
from tests.io.files import ct_slice, nifti_bytes, noise, save, save_series, zip_bytes

LEFT, RIGHT = (1, 1, 6, 6), (14, 9, 20, 15)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


def scan(path, seed=0):
    return save(path, nifti_bytes(noise(1, 18, 22, seed=seed)))


def labels(path, *boxes):
    values = np.zeros((1, 18, 22), np.uint8)
    for value, (x0, y0, x1, y1) in enumerate(boxes, 1):
        values[0, y0:y1, x0:x1] = value
    return save(path, nifti_bytes(values))


def as_json(path, content):
    return save(path, json.dumps(content).encode())


def fields(archive, *names):
    return {hit.path.name: tuple(map(hit.fields.get, names)) for hit in hits(archive)}


def added(archive, root, layout):
    """Add a folder twice, and see that it is all of one layout, with nothing left over."""
    first, again = archive.add(root), archive.add(root)
    assert [said.partition(":")[0] for said in first.recognised] == [layout]
    assert (first.failed, first.skipped, again.added, again.regions) == ([], [], 0, 0)
    return [(name, label, box) for name, _, label, box in outlines(archive)]


def pairs(root, *names):
    """Return what a tree of empty files gives: each mask's image and label."""
    for name in names:
        save(root / name, b"")
    rows = (row.case for own in survey(root).rows.values() for row in own if row.case.mask)
    return sorted(
        (str(r.path.relative_to(root)), str(r.mask.relative_to(root)), r.mask_label) for r in rows
    )


def test_nnunet_gives_cases_channels_splits_and_names(empty, root):
    top = root / "Dataset001"
    for seed, name in enumerate(["imagesTr/a_1_0000", "imagesTr/a_1_0001", "imagesTs/b_0000"]):
        scan(top / f"{name}.nii", seed)
    labels(top / "labelsTr/a_1.nii", LEFT, RIGHT, (8, 1, 12, 5))
    named = {"background": 0, "whole": [1, 2], "core": [2], "ignore": 3}
    as_json(top / "dataset.json", {"channel_names": {"0": "CT", "1": "PET"}, "labels": named})
    as_json(top / "splits_final.json", [{"val": []}, {"val": ["a_1"]}])
    assert added(empty, root, "nnU-Net or the Decathlon") == [
        (f"a_1_000{channel}.nii", *each)
        for channel in "01"
        for each in [("core", RIGHT), ("whole", LEFT)]
    ]
    assert fields(empty, "patient", "split", "fold", "modality") == {
        "a_1_0000.nii": ("a_1", "train", 1, "CT"),
        "a_1_0001.nii": ("a_1", "train", 1, "PT"),
        "b_0000.nii": ("b", "test", None, "CT"),
    }


def test_the_decathlon_keeps_its_own_numbers(empty, root):
    scan(root / "imagesTr/liver_0001.nii"), labels(root / "labelsTr/liver_0001.nii", LEFT)
    as_json(root / "dataset.json", {"labels": {"0": "background", "1": "liver"}})
    assert added(empty, root, "nnU-Net or the Decathlon") == [("liver_0001.nii", "liver", LEFT)]
    assert fields(empty, "patient") == {"liver_0001.nii": ("liver_0001",)}


def test_bids_gives_subjects_and_the_masks_of_its_derivatives(empty, root):
    for seed, name in enumerate(["01_ses-a_T1w", "01_ses-a_FLAIR", "02_ses-a_T1w"]):
        scan(root / f"sub-{name[:2]}/ses-a/anat/sub-{name}.nii", seed)
        as_json(root / f"sub-{name[:2]}/ses-a/anat/sub-{name}.json", {})
    drawn = root / "derivatives/manual"
    labels(drawn / "sub-01/ses-a/anat/sub-01_ses-a_space-FLAIR_label-lesion_mask.nii", LEFT)
    labels(drawn / "sub-02/ses-a/anat/sub-02_ses-a_dseg.nii", RIGHT)
    table(drawn / "dseg.tsv", "index\tname", "1\tthalamus")
    table(
        root / "participants.tsv", "participant_id\tage\tgroup", "sub-01\t34\tn/a", "sub-02\t\tMS"
    )
    assert added(empty, root, "BIDS") == [
        ("sub-01_ses-a_FLAIR.nii", "lesion", LEFT),
        ("sub-02_ses-a_T1w.nii", "thalamus", RIGHT),
    ]
    assert list(fields(empty, "patient", "session", "sequence", "age", "group").values()) == [
        ("sub-01", "a", "FLAIR", 34, None),
        ("sub-01", "a", "T1w", 34, None),
        ("sub-02", "a", "T1w", None, "MS"),
    ]


def test_a_bids_mask_in_a_templates_space_is_not_laid_on_the_subjects_scan(root):
    names = "sub-1/anat/sub-1_T1w.nii", "derivatives/x/sub-1/anat/sub-1_space-MNI_mask.nii"
    assert pairs(root, *names) == []


def test_totalsegmentator_gives_each_organ_its_name(empty, root):
    scan(root / "s0001/ct.nii"), save_series(root / "s0002/dicom", [ct_slice(0, noise(seed=4))])
    for case in ("s0001/segmentations", "s0002/out"):
        labels(root / case / "liver.nii", LEFT), labels(root / case / "colon.nii", RIGHT)
        labels(root / case / "brain.nii")
    table(root / "meta.csv", "image_id;age;split", "s0001;61.0;val")
    assert added(empty, root, "TotalSegmentator") == [
        (name, *each)
        for name in ("0.dcm", "ct.nii")
        for each in [("colon", RIGHT), ("liver", LEFT)]
    ]
    assert fields(empty, "patient", "age", "split")["ct.nii"] == ("s0001", 61, "val")


def test_masks_beside_images_come_in_with_their_splits(empty, root):
    for seed, (split, box) in enumerate([("train", LEFT), ("test", RIGHT)]):
        picture(root / split / "images/1.png", seed), mask(root / split / "masks/1.png", box)
    assert len(added(empty, root, "masks in a folder beside the images")) == 2
    assert [(h.fields["split"], empty.regions(h.id)[0].box) for h in hits(empty)] == [
        *(("test", RIGHT), ("train", LEFT))
    ]
    mask(root / "test/masks/2.png", LEFT)
    assert reasons(empty.add(root).skipped) == {"2.png": "a mask, but no image has its name"}


@pytest.mark.parametrize(
    ("image", "drawn", "label"),
    [
        ("images/a.jpg", "masks/a.png", None),
        ("Images/val/a.jpg", "Ground Truth/val/a_segmentation.png", None),
        ("train_images/a.dcm", "train_masks/a.png", None),
        ("images/benign/a.png", "masks/a.png", None),
        ("images/a.png", "masks/liver/a.png", "liver"),
        ("images/IDRiD_01.jpg", "masks/IDRiD_01_MA.png", "MA"),
        ("img/img0001.nii.gz", "label/label0001.nii.gz", None),
        ("x.png", "x_mask.png", None),
        ("benign (1).png", "benign (1)_mask_1.png", None),
        ("x.png", "x_cyst_mask.png", "cyst"),
        ("x.nrrd", "x.seg.nrrd", None),
        ("volume-3.nii", "segmentation-3.nii", None),
        ("case/imaging.nii.gz", "case/segmentation.nii.gz", None),
        ("B_001_t1.nii.gz", "B_001_seg.nii.gz", None),
    ],
)
def test_a_mask_is_paired_by_its_name(root, image, drawn, label):
    assert pairs(root, image, drawn) == [(image, drawn, label)]


@pytest.mark.parametrize(
    "names",
    [
        ("x.png", "x_1_mask.png"),
        ("x_1.nii", "x_seg.nii"),
        ("image.png", "other_mask.png"),
        ("images/case_1.png", "masks/case_1_2.png"),
        ("images/train/1.png", "masks/val/1.png"),
        ("images/1.png", "masks/val/1.png"),
        ("images/a/1.png", "images/b/1.png", "masks/1.png"),
        ("train_images/1.png", "test_masks/1.png"),
        ("first.nii", "second.nii", "mask.nii"),
        ("scans/lung_001.nii", "scans/lung_002.nii", "template.nii"),
        ("scans/liver.nii", "scans/brain.nii", "docs/notes.pdf"),
    ],
)
def test_a_mask_that_may_be_another_images_is_not_paired(root, names):
    assert pairs(root, *names) == []


@pytest.mark.parametrize("together", [True, False])
def test_a_table_that_names_a_layouts_mask_gives_its_label_and_no_copy(empty, root, together):
    picture(root / "a.png"), mask(root / "a_mask.png", LEFT)
    cases = table(root / "cases.csv", "path,mask,mask_label", "a.png,a_mask.png,cyst")
    if not together:
        assert empty.add(root).hints == [
            f"{cases} may be a case table; add it too, to bring in its columns"
        ]
    assert empty.add(*[root][:together], cases).hints == []
    empty.add(root)
    assert outlines(empty) == [("a.png", 0, "cyst", LEFT)]


def test_coco_gives_boxes_polygons_and_run_lengths(empty, root):
    picture(root / "train2017/a.png"), picture(root / "val2017/a.png", 1)
    shapes = [
        {"bbox": [1, 1, 5, 5], "segmentation": []},
        {"bbox": [0, 0, 1, 1], "segmentation": [[14, 9, 20, 9, 20, 15, 14, 15]]},
        {"segmentation": {"size": [18, 22], "counts": [146, 3, 15, 3, 229]}},
        {"segmentation": {"size": [18, 22], "counts": "`64>Oi4"}},
    ]
    coco = {
        "images": [{"id": 7, "file_name": "a.png", "height": 18, "width": 22}],
        "categories": [{"id": n, "name": name} for n, name in enumerate("abcd")],
        "annotations": [{"image_id": 7, "category_id": n} | s for n, s in enumerate(shapes)],
    }
    as_json(root / "annotations/instances_val2017.json", coco)
    boxes = [LEFT, RIGHT, (8, 2, 10, 5), (11, 10, 13, 14)]
    assert added(empty, root, "COCO") == list(zip(["a.png"] * 4, "abcd", boxes, strict=True))
    assert [(h.fields.get("split"), h.fields.get("label")) for h in hits(empty)] == [
        *((None, None), ("val", "a|b|c|d"))
    ]
    assert sorted(region.mask.sum() for region in empty.regions()) == [6, 7, 25, 36]


def test_annotations_that_do_not_fit_are_reported_and_the_images_added(empty, root):
    picture(root / "a.png")
    images = [{"id": 1, "file_name": "a.png", "height": 36, "width": 44}]
    coco = {
        "images": [*images, {"id": 2, "file_name": "../outside.png"}],
        "categories": [],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5]}],
    }
    as_json(root / "coco.json", coco), picture(root / "../outside.png", 1)
    save(root / "cut.json", json.dumps(coco).encode()[:-9])
    report = empty.add(root)
    assert (report.added, report.regions) == (1, 0)
    said = reasons(report.failed)
    assert said["coco.json"] == "1 of its images are not found, such as ../outside.png"
    assert said["data"] == "the annotated picture is 44 x 36, but a.png is 22 x 18"
    assert said["cut.json"].startswith("cannot be read")


@pytest.mark.parametrize(
    ("image", "text", "classes"),
    [
        ("images/val/a.png", "labels/val/a.txt", ("data.yaml", "names: [no, mass]")),
        ("val/images/a.png", "val/labels/a.txt", ("x.yml", "names:", "  1: mass", "  0: no")),
        ("val/a.png", "val/a.txt", ("val/classes.txt", "no", "mass")),
    ],
)
def test_yolo_gives_boxes_and_polygons(empty, root, image, text, classes):
    picture(root / image), table(root / classes[0], *classes[1:])
    box = np.divide([3.5, 3.5, 5, 5], [22, 18] * 2)
    polygon = np.divide([14, 9, 20, 9, 20, 15, 14, 15], [22, 18] * 4)
    table(root / text, *(" ".join(map(str, [n, *each])) for n, each in enumerate([box, polygon])))
    assert added(empty, root, "YOLO") == [("a.png", "mass", RIGHT), ("a.png", "no", LEFT)]
    assert fields(empty, "split") == {"a.png": ("val",)}


def test_a_report_beside_a_picture_is_not_yolo(root):
    picture(root / "a.png"), table(root / "a.txt", "1 2 3 4 5 lesions were seen")
    assert (survey(root).rows, survey(root).used) == ({}, set())


def test_voc_counts_from_one_and_has_lists_of_splits(empty, root):
    picture(root / "JPEGImages/a.png"), table(root / "ImageSets/Main/val.txt", "a")
    box = "<xmin>2</xmin><ymin>2</ymin><xmax>6</xmax><ymax>6</ymax>"
    table(
        root / "Annotations/a.xml",
        "<annotation><filename>old.jpg</filename><size><width>22</width><height>18</height></size>",
        f"<object><name>cyst</name><bndbox>{box}</bndbox></object></annotation>",
    )
    assert added(empty, root, "Pascal VOC") == [("a.png", "cyst", LEFT)]
    assert fields(empty, "split", "label") == {"a.png": ("val", "cyst")}


def test_class_folders_get_a_hint_whose_pattern_labels_them(cli, empty, root, tmp_path):
    picture(root / "set/train/normal/a.png"), picture(tmp_path / "elsewhere/b.png", 1)
    (root / "set/test").mkdir()
    (root / "set/test/pneumonia").symlink_to(tmp_path / "elsewhere")
    assert '--pattern "set/{split}/{label}/*"' in cli("add", root, "--archive", empty.path).out
    ran = cli("add", root, "--pattern", "set/{split}/{label}/*", "--archive", empty.path)
    assert (ran.status, "hint" in ran.out) == (0, False)
    assert fields(empty, "split", "label") == {
        "a.png": ("train", "normal"),
        "b.png": ("test", "pneumonia"),
    }
    [hint] = empty.add(root, pattern="*/train/{finding}").hints
    assert hint.endswith("such as set/test/pneumonia/b.png")
    assert fields(empty, "label", "finding")["a.png"] == (None, "normal")
    assert "its paths do not fit" in empty.add(root, pattern="x/{label}").failed[0].reason


def test_folders_of_patients_get_no_hint(root):
    picture(root / "case_01/a.png"), picture(root / "case_02/a.png")
    assert survey(root).class_pattern is None


def test_a_zip_with_masks_gets_a_hint(empty, root):
    files = picture(root / "x.png"), mask(root / "x_mask.png", LEFT)
    packed = save(root / "set.zip", zip_bytes({file.name: file.read_bytes() for file in files}))
    assert empty.add(packed).hints == [f"{packed} holds masks; unpack it to bring them in"]


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        ("{patient}/{Visit No}", "007/2/series/1.dcm", {"patient": "007", "visit_no": 2}),
        ("{label}_*.png", "cyst_1_a.png", {"label": "cyst"}),
        ("**/{label}/*.png", "a/b/c (1)/x.png", {"label": "c (1)"}),
        ("{split}/{label}/*", "train/x.png", None),
        ("a.b/{label}", "axb/c", None),
    ],
)
def test_a_pattern_takes_fields_from_a_path(pattern, path, found):
    assert Pattern(pattern).fields(path.split("/")) == found


@pytest.mark.parametrize("pattern", ["", "*/*", "{label/*", "{a}/{a}", "{path}/*", "{}/*", 7])
def test_a_pattern_that_makes_no_sense_is_refused(empty, tmp_path, pattern):
    with pytest.raises(QueryError):
        empty.add(tmp_path, pattern=pattern)
