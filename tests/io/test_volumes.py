from itertools import permutations, product

import nibabel
import numpy as np
import pytest

import likecase
from likecase.errors import ReadError, UnavailableError
from likecase.geometry import Turn
from tests.io.files import (
    AFFINE,
    COLUMNS,
    ROWS,
    SLICES,
    ct_slice,
    metaimage_bytes,
    nifti_bytes,
    noise,
    nrrd_bytes,
    save,
    save_series,
)

VOLUME = noise(SLICES, ROWS, COLUMNS)
AXIS_ORDERS = [
    np.transpose([axes, signs])
    for axes in permutations(range(3))
    for signs in product([1, -1], repeat=3)
]
PLANES = {
    "axial": ([1, 0, 0], [0, 1, 0], [0, 0, 1]),
    "coronal": ([1, 0, 0], [0, 0, -1], [0, -1, 0]),
    "sagittal": ([0, 1, 0], [0, 0, -1], [-1, 0, 0]),
}
"""In LPS, as scanners store them: along a row, down a column, and from slice to slice."""


def pixels_of(path):
    return np.array([image.pixels for image in likecase.read(path)])


@pytest.mark.parametrize("plane", PLANES)
def test_dicom_and_nifti_in_all_48_axis_orders_give_the_same_slices(tmp_path, plane):
    across, down, onward = np.array(PLANES[plane])
    slices = [
        ct_slice(
            index,
            pixels,
            ImageOrientationPatient=[*across.tolist(), *down.tolist()],
            ImagePositionPatient=(3 * index * onward).tolist(),
        )
        for index, pixels in enumerate(VOLUME)
    ]
    scan = likecase.read(save_series(tmp_path / "dicom", slices))
    assert np.array_equal([Turn.upright(each.affine).apply(each.pixels) for each in scan], VOLUME)
    affine = np.eye(4)
    affine[:3, :3] = np.transpose([0.8 * across, 0.5 * down, 3 * onward]) * [[-1], [-1], [1]]
    for order in AXIS_ORDERS:
        stored = nibabel.Nifti1Image(VOLUME.T, affine).as_reoriented(order)
        images = likecase.read(save(tmp_path / "scan.nii", stored.to_bytes()))
        assert np.array_equal([image.pixels for image in images], VOLUME), order
        assert np.allclose(images[3].affine[:, [0, 1, 3]], scan[3].affine[:, [0, 1, 3]], atol=1e-4)
        assert images[0].fields["plane"] == plane


@pytest.mark.parametrize(
    "content",
    [
        nifti_bytes(VOLUME),
        nifti_bytes(VOLUME, kind=nibabel.Nifti2Image),
        *(nrrd_bytes(VOLUME, encoding) for encoding in ("raw", "ascii", "gzip", "bzip2")),
        metaimage_bytes(VOLUME),
        metaimage_bytes(VOLUME, compressed=True),
    ],
    ids=["nifti-1", "nifti-2", "nrrd", "ascii", "gzip", "bzip2", "metaimage", "zlib"],
)
def test_every_format_is_known_by_content_and_placed_alike(tmp_path, content):
    path = save(tmp_path / "misnamed.jpg", content)
    assert np.array_equal(pixels_of(path), VOLUME)
    assert np.allclose(likecase.read(path)[0].affine, AFFINE)


@pytest.mark.parametrize(("side", "plane"), [(1.1, "axial"), (1.2, "sagittal")])
def test_near_cubes_are_cut_axially(tmp_path, side, plane):
    path = save(tmp_path / "a.nii", nifti_bytes(VOLUME, np.diag([side, 1, 1, 1])))
    assert likecase.read(path)[0].fields["plane"] == plane


def test_time_is_the_slowest_index(tmp_path):
    cine = noise(3, SLICES, ROWS, COLUMNS)
    path = save(tmp_path / "a.nii", nifti_bytes(cine))
    assert np.array_equal(pixels_of(path), cine.reshape(-1, ROWS, COLUMNS))


def edited(**fields):
    content = nifti_bytes(VOLUME)
    header = nibabel.Nifti1Header(content[:348])
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + content[348:]


@pytest.mark.parametrize(
    ("slope", "values"), [(2, VOLUME * 2.0 - 7), (0, VOLUME), (np.nan, VOLUME)]
)
def test_a_slope_of_zero_means_no_scaling(tmp_path, slope, values):
    path = save(tmp_path / "a.nii", edited(scl_slope=slope, scl_inter=-7))
    assert np.array_equal(pixels_of(path), values)


def test_the_qform_stands_in_for_the_sform_with_a_qfac_of_zero(tmp_path):
    content = edited(sform_code=0, qform_code=1, pixdim=[0, 0.8, 0.5, 3, 1, 1, 1, 1])
    assert np.allclose(likecase.read(save(tmp_path / "a.nii", content))[0].affine, AFFINE)


def test_metres_become_millimetres(tmp_path):
    image = likecase.read(save(tmp_path / "a.nii", edited(xyzt_units=1)))[0]
    assert image.header.spacing == pytest.approx((500, 800))


def test_a_pair_is_read_through_its_header(tmp_path):
    nibabel.Nifti1Pair(VOLUME.T, AFFINE).to_filename(tmp_path / "a.hdr")
    assert np.array_equal(pixels_of(tmp_path), VOLUME)
    (tmp_path / "a.img").unlink()
    with pytest.raises(UnavailableError, match=r"a\.img is missing"):
        likecase.read(tmp_path / "a.hdr")


def test_a_header_cannot_name_data_outside_its_folder(tmp_path):
    save(tmp_path / "other.raw", VOLUME.tobytes())
    header = metaimage_bytes(VOLUME).split(b"LOCAL")[0] + b"../other.raw\n"
    with pytest.raises(ReadError, match="outside its folder"):
        likecase.read(save(tmp_path / "scan/a.mhd", header))
