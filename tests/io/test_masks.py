from dataclasses import replace

import nibabel
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from likecase.errors import MaskError, UnavailableError
from likecase.io.masks import open_mask_array, open_masks
from likecase.io.masks.grid import resample
from likecase.records import Placement
from tests.io import files
from tests.io.files import AFFINE, nifti_bytes, painted, picture_bytes, placements, save
from tests.io.test_volumes import AXIS_ORDERS

LABELS = files.label_volume()
PICTURE = Placement("xray.png", (64, 80))
DISTANCE = np.hypot(*(np.indices(PICTURE.shape) - [[[25]], [[33]]]))
DISC = DISTANCE < 12.5
WHITE = DISC * np.uint8(255)
SOFT = (np.clip(13 - DISTANCE, 0, 1) * 255).astype(np.uint8)
BLACK = np.zeros_like(WHITE)


def palette(indexes, colours):
    picture = PIL.Image.fromarray(indexes.astype(np.uint8))
    picture.putpalette(colours)
    return picture


DRAWINGS = {
    "0 and 1": picture_bytes(DISC.astype(np.uint8)),
    "0 and 255": picture_bytes(WHITE),
    "one bit": picture_bytes(DISC),
    "sixteen bits": picture_bytes(DISC * np.uint16(65535)),
    "rgb": picture_bytes(np.dstack([WHITE] * 3)),
    "red": picture_bytes(np.dstack([WHITE, BLACK, BLACK])),
    "red on white": picture_bytes(np.dstack([~BLACK, ~WHITE, ~WHITE])),
    "black on transparent": picture_bytes(np.dstack([BLACK, BLACK, BLACK, SOFT])),
    "white on transparent": picture_bytes(np.dstack([~BLACK, ~BLACK, ~BLACK, WHITE])),
    "palette": picture_bytes(palette(DISC, [68, 1, 84, 253, 231, 37])),
    "reordered palette": picture_bytes(palette(~DISC, [255, 255, 255, 0, 0, 0])),
    "anti-aliased": picture_bytes(SOFT),
    "anti-aliased gif": picture_bytes(SOFT, "GIF"),
    "anti-aliased orange": picture_bytes(np.dstack([SOFT, SOFT // 2, BLACK])),
    **{f"jpeg {q}": picture_bytes(WHITE, "JPEG", quality=q) for q in (20, 75, 95, 100)},
    "green jpeg": picture_bytes(np.dstack([BLACK, WHITE, BLACK]), "JPEG"),
    "probability tiff": files.tiff_bytes(SOFT / np.float32(255)),
}


@pytest.fixture
def opened(tmp_path):
    return lambda content: open_masks(save(tmp_path / "lesion.png", content))


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    """The placements of five DICOM slices."""
    slices = [files.ct_slice(index) for index in range(5)]
    return placements(files.save_series(tmp_path_factory.mktemp("scan"), slices))


@pytest.fixture
def volume(tmp_path):
    return placements(save(tmp_path / "mr.nii", nifti_bytes(files.noise(*LABELS.shape))))


@pytest.mark.parametrize("way", DRAWINGS)
def test_one_shape_gives_one_outline_however_it_is_saved(opened, way):
    (outline,) = opened(DRAWINGS[way]).outlines(PICTURE)
    assert outline.mask.dtype == bool
    assert np.count_nonzero(outline.mask != DISC) <= (8 if "jpeg" in way else 0)


@pytest.mark.parametrize("values", [(1, 2), (128, 255), (1, 255), (90, 91), (1001, 2035)])
def test_a_label_map_gives_an_outline_for_each_value(opened, scan, values):
    labels = np.array([0, *values], np.uint16)[LABELS[2]]
    assert np.array_equal(painted(opened(picture_bytes(labels)), scan[:1])[0], labels)


def test_close_and_distant_labels_are_not_taken_for_noise(scan):
    labels = np.kron([[0, 1, 2], [3, 90, 91]], np.ones((9, 8), int))[:, :22]
    assert np.array_equal(painted(open_mask_array(labels), scan[:1])[0], labels)


def test_colours_are_labels(opened, scan):
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 128, 0]], np.uint8)[LABELS[2]]
    expected = np.array([0, 0xFF0000, 0x008000])[LABELS[2]]
    assert np.array_equal(painted(opened(picture_bytes(colours)), scan[:1])[0], expected)


def test_an_empty_mask_has_no_outlines(opened):
    assert opened(picture_bytes(BLACK)).outlines(PICTURE) == []


@pytest.mark.parametrize(
    "content",
    [
        picture_bytes(files.noise(top=256, dtype=np.uint8)),
        picture_bytes(np.sqrt(files.noise(64, 64, top=2**16)).astype(np.uint8)),
        picture_bytes(files.noise(20, 20, 3, top=256, dtype=np.uint8)),
        picture_bytes(np.where(DISTANCE < 6, 255, WHITE // 2).astype(np.uint8), "JPEG"),
        nifti_bytes(files.noise(*LABELS.shape, dtype=np.int16) - 1000),
    ],
    ids=["grey", "bright", "colour", "labels as jpeg", "ct"],
)
def test_a_scan_is_refused_as_a_mask(opened, content):
    with pytest.raises(MaskError, match="scan"):
        opened(content)


def test_a_mask_of_another_size_names_both_sizes(opened, volume):
    with pytest.raises(MaskError) as caught:
        opened(picture_bytes(WHITE)).outlines(volume[4])
    assert str(caught.value) == "mask lesion.png is 80 x 64, but slice 4 of mr.nii is 22 x 18"


def test_pages_and_arrays_follow_the_frames(opened, volume):
    for masks in (opened(files.tiff_bytes(LABELS)), open_mask_array(LABELS.astype(float))):
        assert np.array_equal(painted(masks, volume), LABELS)
    assert np.array_equal(painted(open_mask_array(LABELS[1] > 0), volume)[4], LABELS[1])
    with pytest.raises(MaskError, match=r"has 4 frames, but .* has 5"):
        open_mask_array(LABELS[:4]).outlines(volume[0])


@pytest.mark.parametrize("array", [[1, 2], [["a"]], np.zeros((0, 3)), np.zeros((1, 1, 1, 1))])
def test_an_array_that_is_no_mask_is_refused(array):
    with pytest.raises(MaskError, match="must be numbers of shape"):
        open_mask_array(array)


def test_a_volume_in_any_axis_order_or_format_lands_on_dicom_slices(opened, scan):
    stored = nibabel.Nifti1Image(LABELS.T, AFFINE)
    contents = [stored.as_reoriented(order).to_bytes() for order in AXIS_ORDERS]
    for content in (*contents, files.nrrd_bytes(LABELS), files.metaimage_bytes(LABELS)):
        assert np.array_equal(painted(opened(content), scan), LABELS)


def test_a_cropped_or_finer_volume_lands_in_the_same_place(opened, scan, volume):
    cropped = nibabel.Nifti1Image(LABELS.T, AFFINE).slicer[4:20, 2:16, 1:4].to_bytes()
    thirds = nibabel.affines.from_matvec(np.eye(3) / 3, [-1 / 3] * 3)
    finer = nifti_bytes(np.kron(LABELS, np.ones((3, 3, 3), np.uint8)), AFFINE @ thirds)
    for content in (cropped, finer):
        assert np.array_equal(painted(opened(content), scan), LABELS)
        assert np.array_equal(painted(opened(content), volume), LABELS)


@given(st.integers(0, 1000))
def test_oblique_slices_take_the_nearest_voxel(seed):
    turn = Rotation.random(random_state=seed).as_matrix()
    to_labels = nibabel.affines.from_matvec(turn, [9.3, 8.1, 2.2])
    expected = np.zeros((7, 9), int)
    for row, column in np.ndindex(expected.shape):
        index = np.floor(to_labels @ [column, row, 0, 1] + 0.5001).astype(int)[2::-1]
        if (index >= 0).all() and (index < LABELS.shape).all():
            expected[row, column] = LABELS[tuple(index)]
    assert np.array_equal(resample(LABELS, to_labels, expected.shape), expected)


def test_a_probability_map_is_cut_at_a_half(opened, scan):
    chances = np.array([0.2, 0.7, np.nan], np.float32)[LABELS]
    assert np.array_equal(painted(opened(nifti_bytes(chances)), scan), LABELS == 1)


def test_a_fourth_axis_is_time_for_a_cine_and_layers_otherwise(opened, scan, tmp_path):
    layers = np.array([LABELS > 0, LABELS == 2], np.uint8)
    masks = opened(nifti_bytes(layers))
    assert {each.key: each.mask.sum() for each in masks.outlines(scan[2])} == {"0.1": 84, "1.1": 48}
    cine = placements(save(tmp_path / "cine.nii", nifti_bytes(files.noise(*layers.shape))))
    assert np.array_equal(painted(masks, cine), np.concatenate(layers))


def test_a_volume_fits_an_image_without_geometry_by_its_pixels(opened, volume):
    unplaced = [replace(target, affine=None) for target in volume]
    assert np.array_equal(painted(opened(nifti_bytes(LABELS)), unplaced), LABELS)


@pytest.mark.parametrize("shift", [(300, 0, 0), (0, 0, 300)])
def test_a_volume_that_lies_elsewhere_is_refused(opened, volume, shift):
    moved = nibabel.affines.from_matvec(np.eye(3), shift) @ AFFINE
    with pytest.raises(MaskError, match=r"lies outside slice 2 of mr\.nii, 300 mm"):
        opened(nifti_bytes(LABELS, moved)).outlines(volume[2])


def test_a_volume_that_lost_its_geometry_is_refused(opened, volume, tmp_path):
    masks = opened(nifti_bytes(LABELS, np.eye(4)))
    with pytest.raises(MaskError, match="without its geometry"):
        masks.outlines(volume[2])
    alike = save(tmp_path / "alike.nii", nifti_bytes(files.noise(*LABELS.shape), np.eye(4)))
    assert np.array_equal(painted(masks, placements(alike)), LABELS[:, ::-1, ::-1])


def test_a_mask_is_found_inside_nested_zips(tmp_path, scan):
    inner = files.zip_bytes({"masks/a.nii": nifti_bytes(LABELS)})
    path = save(tmp_path / "a.zip", files.zip_bytes({"b.zip": inner}))
    assert np.array_equal(painted(open_masks(path, "b.zip/masks/a.nii"), scan), LABELS)
    with pytest.raises(UnavailableError, match=r"no member c\.nii"):
        open_masks(path, "c.nii")


def test_a_label_table_in_a_nifti_header_names_the_structures(tmp_path):
    image = nibabel.Nifti1Image(
        np.arange(3, dtype="B").repeat(8).reshape(6, 2, 2), np.eye(4) * [2, 2, 3, 1]
    )
    table = b'<LabelTable><Label Key="2" Red="1.0"><![CDATA[kidney_left]]></Label></LabelTable>'
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, table))
    nibabel.save(image, path := tmp_path / "organs.nii.gz")
    outlines = open_masks(path).outlines(files.placements(path)[0])
    assert [(each.key, each.label) for each in outlines] == [("1", None), ("2", "kidney_left")]
