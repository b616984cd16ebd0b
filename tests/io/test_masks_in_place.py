"""A mask lands where it was drawn or is refused, and is never taken for a scan."""

from io import BytesIO

import cv2
import nibabel
import nrrd
import numpy as np
import PIL.Image
import pytest

from likecase.errors import MaskError
from likecase.geometry import bounding_box
from likecase.io.dicom.pixels import stored_frames
from likecase.io.masks import open_masks
from likecase.records import Placement
from tests.ingest.contents import outlines, picture, reasons, table
from tests.io.files import AFFINE, ct_slice, picture_bytes, save, save_series

BOX = 3, 2, 9, 6
DRAWN = np.zeros((18, 22), np.uint8)
DRAWN[2:6, 3:9] = 1


def laid(tmp_path, affine, target):
    file = save(tmp_path / "m.nii", nibabel.Nifti1Image(DRAWN.T[..., None], affine).to_bytes())
    return [bounding_box(each.mask) for each in open_masks(file).outlines(target)]


@pytest.mark.parametrize(
    "affine", [np.diag([-1.0, -1, 1, 1]), np.eye(4), np.diag([2, 2, 2, 1]), None]
)
def test_a_nifti_mask_lies_on_a_picture_voxel_for_pixel(tmp_path, affine):
    assert laid(tmp_path, affine, Placement("a.png", DRAWN.shape)) == [BOX]


def test_a_mask_that_could_lie_in_several_ways_is_refused(tmp_path):
    scanners = AFFINE * [1, -1, 1, 1]
    with pytest.raises(MaskError, match="could lie in several ways"):
        laid(tmp_path, scanners, Placement("a.png", DRAWN.shape))
    with pytest.raises(MaskError, match="saved without its geometry"):
        laid(tmp_path, None, Placement("a.nii", DRAWN.shape, affine=AFFINE))


def test_slicers_layers_keep_their_names_and_are_not_time(empty, tmp_path):
    save_series(tmp_path / "ct", map(ct_slice, range(4)))
    layers = np.zeros((2, 10, 8, 2), np.uint8)
    layers[0, :8, :6], layers[1, 2:4, 2:4, 1] = 1, 1
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": np.vstack([[np.nan] * 3, np.diag([0.8, 0.5, 3])]),
        "space origin": np.array([-10 + 0.8 * 5, -20 + 0.5 * 4, 33]),
    }
    for number, name in enumerate(["liver", "tumour"]):
        own = {"Name": name, "Layer": number, "LabelValue": 1}
        header |= {f"Segment{number}_{key}": str(value) for key, value in own.items()}
    nrrd.write(str(tmp_path / "s.seg.nrrd"), layers, header)
    empty.add(table(tmp_path / "t.csv", "path,mask", "ct,s.seg.nrrd"))
    assert outlines(empty) == [
        ("1.dcm", 0, "liver", (5, 4, 13, 10)),
        ("2.dcm", 0, "liver", (5, 4, 13, 10)),
        ("2.dcm", 0, "tumour", (7, 6, 9, 8)),
    ]


def test_frames_of_single_bits_follow_each_other_without_padding():
    frames = np.random.default_rng(0).integers(0, 2, (3, 217, 181)).astype(np.uint8)
    packed = np.packbits(frames, bitorder="little").tobytes()
    bits = {"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelData": packed}
    stored = stored_frames(ct_slice(0, frames, NumberOfFrames=3, **bits))
    assert np.array_equal(list(map(stored, range(3))), frames)


def test_resized_jpeg_and_dicom_masks_are_not_scans(empty, tmp_path):
    folder, disc = (
        tmp_path / "d",
        cv2.circle(np.zeros((256, 256), np.uint8), (99, 120), 40, 255, -1),
    )
    picture(folder / "scan.png")
    save(
        folder / "a.png", picture_bytes(cv2.resize(disc, (300, 300), interpolation=cv2.INTER_CUBIC))
    )
    PIL.Image.fromarray(disc).save(buffer := BytesIO(), "JPEG", quality=60)
    save(folder / "b.jpg", buffer.getvalue())
    save(folder / "c.dcm", ct_slice(0, disc, SeriesDescription="ROI mask images"))
    save(folder / "d.dcm", ct_slice(0, disc, Modality="MG", ImagePositionPatient=None))
    report = empty.add(folder)
    assert (report.added, list(reasons(report.skipped))) == (
        1,
        ["a.png", "b.jpg", "c.dcm", "d.dcm"],
    )
