import numpy as np
import pytest
from pydicom import uid

import likecase
from likecase.errors import NotAnImageError, ReadError
from likecase.io.reader import read_frame
from tests.io.files import (
    AFFINE,
    COLUMNS,
    ROWS,
    SYNTAXES,
    ct_slice,
    dicom_bytes,
    item,
    noise,
    save,
    save_series,
    zip_bytes,
)


@pytest.fixture
def read(tmp_path):
    """Read one slice with the given tags."""
    return lambda pixels=None, **tags: likecase.read(
        save(tmp_path / "image", ct_slice(0, pixels, **tags))
    )[0]


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_every_lossless_syntax_gives_the_modality_values(tmp_path, syntax, dtype):
    stored = noise(3, ROWS, COLUMNS, top=2**16).view(dtype)
    dataset = ct_slice(0, stored, NumberOfFrames=3, RescaleSlope=0.5, RescaleIntercept=-1024)
    images = likecase.read(save(tmp_path / "no extension", dicom_bytes(dataset, syntax)))
    assert np.array_equal([image.pixels for image in images], stored * 0.5 - 1024)
    assert [image.frame for image in images] == [0, 1, 2]


def test_a_file_without_preamble_or_meta_header_is_read(tmp_path):
    dataset = ct_slice()
    del dataset.file_meta
    dataset.save_as(tmp_path / "bare", implicit_vr=True)
    assert np.array_equal(likecase.read(tmp_path / "bare")[0].pixels, noise())


def test_video_is_refused_by_name(tmp_path):
    content = dicom_bytes(ct_slice(), "1.2.840.10008.1.2.4.110")
    with pytest.raises(ReadError, match="not supported: MPEG2"):
        likecase.read(save(tmp_path / "cine", content.replace(b".4.110", b".4.100")))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_bits_above_those_stored_are_ignored(tmp_path, syntax):
    values = noise(top=4096, dtype=np.int16) - 2048
    dataset = ct_slice(0, values)
    dataset.PixelData = (values & 0x0FFF | 0x5000).tobytes()
    content = dicom_bytes(dataset, syntax)
    content = content.replace(b"\x28\0\x01\x01US\x02\0\x10", b"\x28\0\x01\x01US\x02\0\x0c")
    assert np.array_equal(likecase.read(save(tmp_path / "ct", content))[0].pixels, values)


def test_each_frame_has_its_own_rescale_and_position_in_stored_order(tmp_path):
    stored, slopes, levels = noise(3, ROWS, COLUMNS), [1, 2, 4], [36, 30, 33]
    groups = [
        item(
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=-slope)],
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, level])],
        )
        for slope, level in zip(slopes, levels, strict=True)
    ]
    dataset = ct_slice(0, stored, NumberOfFrames=3, PerFrameFunctionalGroupsSequence=groups)
    images = likecase.read(save(tmp_path / "enhanced", dataset))
    assert [image.affine[2, 3] for image in images] == levels
    for image, frame, slope in zip(images, stored, slopes, strict=True):
        assert np.array_equal(image.pixels, (frame - 1.0) * slope)


def test_a_modality_lut_clips_at_both_ends(read):
    lut = item(LUTData=np.array([100, 200, 300], "<u2").tobytes())
    lut["LUTData"].VR = "OW"
    lut.add_new("LUTDescriptor", "SS", [3, -1, 16])
    image = read(np.array([[-9, -1, 0, 1, 9, 0]], np.int16), ModalityLUTSequence=[lut])
    assert image.pixels.tolist() == [[100, 100, 200, 300, 300, 200]]


def test_ybr_becomes_rgb(read):
    red = np.tile(np.array([76, 85, 255], np.uint8), (2, 2, 1))
    image = read(
        red, SamplesPerPixel=3, PhotometricInterpretation="YBR_FULL", PlanarConfiguration=0
    )
    assert np.allclose(image.pixels, [255, 0, 0], atol=1)


def test_monochrome1_is_flagged_and_left_as_it_is(read):
    image = read(PhotometricInterpretation="MONOCHROME1")
    assert image.header.inverted
    assert np.array_equal(image.pixels, noise())


def test_pixel_spacing_is_between_rows_first(read):
    assert np.allclose(read().affine, AFFINE)
    assert read().header.spacing == (0.5, 0.8)


def test_zeroed_geometry_is_no_geometry(read):
    assert read(ImageOrientationPatient=[0] * 6).affine is None


def test_padding_is_given_in_modality_values(read):
    image = read(noise(dtype=np.int16), PixelPaddingValue=-2000, RescaleIntercept=-1024)
    assert image.header.padding == (-3024, -3024)


@pytest.mark.parametrize(
    ("dtype", "tags", "hounsfield"),
    [
        (np.uint16, {"RescaleIntercept": -1024}, True),
        (np.uint16, {"RescaleIntercept": -900}, True),
        (np.int16, {"RescaleIntercept": 0}, True),
        (np.uint16, {"RescaleIntercept": 0}, None),
        (np.int8, {"RescaleIntercept": 0}, None),
        (np.int16, {}, None),
        (np.int16, {"RescaleIntercept": -1024, "Modality": "MR"}, False),
    ],
)
def test_ct_is_in_hounsfield_units_where_it_can_reach_air(read, dtype, tags, hounsfield):
    assert read(noise(top=100, dtype=dtype), **tags).header.hounsfield is hounsfield


def test_suv_allows_for_decay_across_midnight(read):
    drug = item(
        RadionuclideTotalDose=4e8, RadionuclideHalfLife=3600, RadiopharmaceuticalStartTime="233000"
    )
    image = read(
        Modality="PT",
        Units="BQML",
        DecayCorrection="START",
        SeriesTime="003000",
        PatientWeight=80,
        RadiopharmaceuticalInformationSequence=[drug],
    )
    assert image.header.suv_factor == pytest.approx(80_000 / 2e8)


def test_a_mosaic_is_cut_into_placed_slices(tmp_path):
    tiles = noise(2, 2, ROWS, COLUMNS)
    dataset = ct_slice(0, np.block([list(row) for row in tiles]), ImageType=["ORIGINAL", "MOSAIC"])
    dataset.add_new(0x0019100A, "US", 3)
    images = likecase.read(save(tmp_path / "mosaic", dataset))
    assert np.array_equal([image.pixels for image in images], tiles.reshape(4, ROWS, -1)[:3])
    assert np.allclose(images[2].affine[:, 3], AFFINE @ [COLUMNS / 2, ROWS / 2, 2, 1])


@pytest.mark.parametrize(
    ("tags", "role"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "localiser"),
        ({"SeriesDescription": "Topogram 0.6"}, "localiser"),
        ({"SeriesDescription": "Dose Report"}, "screen"),
        ({"ImageType": ["DERIVED", "SCREEN SAVE"], "Modality": "US"}, "scan"),
    ],
)
def test_localisers_and_dose_screens_are_marked(read, tags, role):
    assert read(**tags).header.role == role


def test_a_report_is_not_an_image(read):
    with pytest.raises(NotAnImageError, match="Basic Text SR"):
        read(SOPClassUID=uid.BasicTextSRStorage, PixelData=None, BitsAllocated=None)


def test_no_name_or_birth_date_reaches_the_header(read):
    header = read(
        SeriesDescription="liver GIVEN_surname 23.04.1961",
        StudyDescription="Li 19610423 lipoma",
        ProtocolName="4/23/61",
        ReferringPhysicianName="Li",
        PatientComments="Surname",
    ).header
    assert header.fields["description"] == "liver *_* *"
    assert header.fields["study_description"] == "* * lipoma"
    assert header.fields["protocol"] == "*"
    assert (header.fields["age"], header.fields["date"]) == (58, "2020-01-02")
    assert not any(secret in repr(header).lower() for secret in ("surname", "19610423", "1.2.3"))


@pytest.mark.parametrize("patient", ["", "ANONYMOUS", "unknown", "-"])
def test_a_placeholder_is_no_patient_id(read, patient):
    assert "patient" not in read(PatientID=patient).fields


def test_an_empty_uid_is_no_key(read):
    header = read(SOPInstanceUID="", FrameOfReferenceUID="").header
    assert (header.uid, header.frame_of_reference) == (None, None)


def test_slices_follow_position_and_not_name_or_number(tmp_path):
    order = [3, 0, 4, 1, 2]
    slices = [ct_slice(index, InstanceNumber=n) for n, index in enumerate(order)]
    members = {f"scan/{n}": dicom_bytes(each) for n, each in enumerate(slices)}
    zipped = save(tmp_path / "a.zip", zip_bytes(members | {"notes.txt": b"text"}))
    for path in (save_series(tmp_path / "scan", slices), zipped):
        images = likecase.read(path)
        assert [image.affine[2, 3] for image in images] == [30, 33, 36, 39, 42]
        assert len({image.header.series for image in images}) == 1
        image, count = read_frame(path, 3)
        assert count == 5
        assert np.array_equal(image.pixels, noise(seed=3))


def test_time_is_the_slowest_index(tmp_path):
    slices = [ct_slice(number // 2, InstanceNumber=number) for number in range(4)]
    images = likecase.read(save_series(tmp_path, slices))
    assert [image.header.instance for image in images] == [0, 2, 1, 3]


@pytest.mark.parametrize(
    "difference",
    [
        {"EchoTime": 80},
        {"pixels": noise(8, 8)},
        {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]},
        {"PatientID": "008"},
        {"IssuerOfPatientID": "elsewhere"},
    ],
)
def test_one_series_uid_is_split_where_its_images_differ(tmp_path, difference):
    slices = [ct_slice(0), ct_slice(0, **difference), ct_slice(1), ct_slice(1, **difference)]
    keys = [image.header.series for image in likecase.read(save_series(tmp_path, slices))]
    assert keys[0] == keys[1] != keys[2] == keys[3]


@pytest.mark.parametrize("empty", ["SeriesInstanceUID", "PatientID"])
def test_folders_part_series_that_lack_an_identifier(tmp_path, empty):
    for name in "ab":
        save_series(tmp_path / name, [ct_slice(index, **{empty: ""}) for index in range(2)])
    keys = [image.header.series for image in likecase.read(tmp_path)]
    assert keys[0] == keys[1] != keys[2] == keys[3]
