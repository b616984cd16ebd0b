from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

import likecase
from likecase.errors import ContoursError, MaskError, NotAnImageError, ReadError
from likecase.io.masks import open_masks
from likecase.io.masks.polygons import fill
from tests.io import files
from tests.io.files import contour, ct_slice, painted, rectangle, save, segmentation, structure_set

LABELS = files.label_volume()
SLICES = [ct_slice(index) for index in range(5)]
SQUARE = rectangle(4, 2, 10, 8)


@pytest.fixture
def opened(tmp_path):
    return lambda dataset: open_masks(save(tmp_path / "mask.dcm", dataset))


@pytest.fixture
def placed(tmp_path):
    """The placements of five slices with the given tags."""
    return lambda **tags: files.placements(
        files.save_series(tmp_path / "scan", [ct_slice(index, **tags) for index in range(5)])
    )


def names(masks, targets):
    return [[outline.label for outline in masks.outlines(target)] for target in targets]


@pytest.mark.parametrize(
    ("kind", "syntax"),
    [
        ("BINARY", uid.ExplicitVRLittleEndian),
        ("FRACTIONAL", uid.ExplicitVRLittleEndian),
        ("FRACTIONAL", uid.RLELossless),
        ("LABELMAP", uid.ExplicitVRLittleEndian),
        ("LABELMAP", uid.JPEGLSLossless),
    ],
)
def test_every_kind_of_seg_gives_back_its_labels(opened, placed, kind, syntax):
    order = [3, 0, 2, 4, 1]
    seg = segmentation([SLICES[n] for n in order], LABELS[order], kind, transfer_syntax_uid=syntax)
    masks, scan = opened(seg), placed()
    assert np.array_equal(painted(masks, scan), LABELS)
    assert names(masks, scan) == [[], ["liver"], ["liver", "cyst"], ["cyst"], []]
    assert masks.references == {target.uid for target in scan}
    assert masks.frame_of_reference == scan[0].frame_of_reference


def test_a_seg_is_a_mask_to_the_reader(tmp_path):
    image = likecase.read(save(tmp_path / "a", segmentation(SLICES, LABELS)))[0]
    assert (image.header.role, image.fields["modality"]) == ("mask", "SEG")


def test_fractions_are_cut_at_a_half_and_segments_may_overlap(opened, placed):
    chances = np.stack([np.array([0.1, 0.6, 0.4])[LABELS], (LABELS > 0) * 0.9], axis=-1)
    first, second = opened(segmentation(SLICES, chances, "FRACTIONAL")).outlines(placed()[2])
    assert np.array_equal(first.mask, LABELS[2] == 1)
    assert np.array_equal(second.mask, LABELS[2] > 0)


@pytest.mark.parametrize(
    "tags",
    [
        {"SOPInstanceUID": "1.2.3.4.2"},
        {"SOPInstanceUID": "9.9"},
        {"SOPInstanceUID": "", "FrameOfReferenceUID": ""},
        {"FrameOfReferenceUID": "9.9"},
        {"ImagePositionPatient": None},
    ],
    ids=["colliding", "replaced", "empty", "other space", "no position"],
)
def test_a_seg_is_matched_by_what_is_left_of_reference_and_position(opened, placed, tags):
    assert np.array_equal(painted(opened(segmentation(SLICES, LABELS)), placed(**tags)), LABELS)


def test_a_seg_lands_on_another_grid_in_the_same_space(opened, placed):
    scan = placed(SOPInstanceUID="9.9", pixels=files.noise(9, 11), PixelSpacing=[1, 1.6])
    assert np.array_equal(painted(opened(segmentation(SLICES, LABELS)), scan), LABELS[:, ::2, ::2])


def test_a_thick_slice_does_not_spill_onto_those_that_overlap_it(opened, placed):
    labels = LABELS * (np.arange(5) == 2)[:, None, None]
    seg = segmentation(SLICES, labels)
    measures = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.SliceThickness = measures.SpacingBetweenSlices = 10
    assert np.array_equal(painted(opened(seg), placed()), labels)


def test_references_tell_apart_images_at_one_position(opened, placed):
    phases = [ct_slice(index, ImagePositionPatient=[-10, -20, 30]) for index in range(5)]
    seg = segmentation(SLICES, LABELS, "LABELMAP", omit_empty_frames=False)
    for groups in seg.PerFrameFunctionalGroupsSequence:
        groups.PlanePositionSequence[0].ImagePositionPatient = phases[0].ImagePositionPatient
    scan = placed(ImagePositionPatient=phases[0].ImagePositionPatient)
    assert np.array_equal(painted(opened(seg), scan), LABELS)


def test_masks_of_another_scan_are_refused(opened, placed):
    other = placed(SOPInstanceUID="9.9", FrameOfReferenceUID="9.8")[1]
    for dataset in (segmentation(SLICES, LABELS), structure_set({"a": [contour(1, SQUARE)]})):
        with pytest.raises(MaskError, match="drawn on another scan"):
            opened(dataset).outlines(other)
        with pytest.raises(MaskError, match=r"has no position|has none"):
            opened(dataset).outlines(replace(other, affine=None))


def test_no_patient_name_reaches_a_label(opened, placed):
    seg = segmentation(SLICES, LABELS, labels=("GTV Surname", "cyst"))
    for dataset in (seg, structure_set({"GTV Surname": [contour(1, SQUARE)]})):
        assert names(opened(dataset), placed())[1] == ["GTV *"]


@pytest.mark.parametrize("refer", [True, False])
def test_contours_fill_their_slices_and_leave_holes(opened, placed, refer):
    cyst, hole = rectangle(12, 10, 20, 16), rectangle(12, 10, 14, 12)
    rois = {
        "liver": [contour(index, SQUARE, refer=refer) for index in (2, 1)],
        "cyst": [contour(*each, refer=refer) for each in ((3, cyst), (2, cyst), (3, hole))],
        "marker": [contour(0, [(3, 3)], kind="POINT")],
        "never drawn": None,
    }
    masks, scan = opened(structure_set(rois)), placed()
    assert np.array_equal(painted(masks, scan), LABELS)
    assert names(masks, scan) == [[], ["liver"], ["liver", "cyst"], ["cyst"], []]
    assert masks.references == ({target.uid for target in scan[1:4]} if refer else set())
    assert np.array_equal(painted(masks, placed(SOPInstanceUID="1.2.3.4.2")), LABELS)


def test_a_contour_traced_through_pixel_centres_keeps_them(opened, placed):
    masks = opened(structure_set({"a": [contour(1, [(3, 2), (9, 2), (9, 8)])]}))
    expected = np.zeros(LABELS.shape[1:], bool)
    expected[2:9, 3:10] = np.triu(np.ones((7, 7), bool))
    assert np.array_equal(masks.outlines(placed()[1])[0].mask, expected)


def test_slices_between_sparse_contours_stay_empty(opened, placed):
    masks = opened(structure_set({"a": [contour(0, SQUARE), contour(4, SQUARE)]}))
    assert names(masks, placed()) == [["a"], [], [], [], ["a"]]


def test_contours_in_another_plane_are_refused(opened, placed):
    sagittal = placed(ImageOrientationPatient=[0, 1, 0, 0, 0, -1])[0]
    with pytest.raises(MaskError, match="another plane"):
        opened(structure_set({"a": [contour(1, SQUARE)]})).outlines(sagittal)


def test_a_structure_set_is_contours_to_the_reader(tmp_path):
    with pytest.raises(ContoursError):
        likecase.read(save(tmp_path / "a", structure_set({"a": [contour(1, SQUARE)]})))


def test_a_half_copied_structure_set_is_refused(opened):
    content = files.dicom_bytes(structure_set({"a": [contour(n, SQUARE) for n in range(3)]}))
    for length in range(content.index(b"Surname"), len(content), 7):
        with pytest.raises(ReadError) as caught:
            opened(content[:length])
        assert not isinstance(caught.value, NotAnImageError)


@given(st.integers(0, 1000))
def test_a_pixel_is_filled_if_its_centre_is_inside(seed):
    corners = np.random.default_rng(seed).uniform(0.1, 0.9, (3, 2))
    corners += np.random.default_rng(seed).integers(-6, 20, (3, 2))
    rows, columns = np.indices((12, 15))
    sides = [
        (end[0] - start[0]) * (rows - start[1]) > (end[1] - start[1]) * (columns - start[0])
        for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True)
    ]
    assert np.array_equal(fill([corners.T], (12, 15)), np.sum(sides, axis=0) % 3 == 0)
