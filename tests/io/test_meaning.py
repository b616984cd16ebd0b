"""Values, sizes and directions are what the header says, and none are invented."""

from collections import defaultdict
from io import BytesIO

import imagecodecs
import nibabel
import nrrd
import numpy as np
import PIL.Image
import pytest
import tifffile
from pydicom.uid import generate_uid

import likecase
from likecase.features.display import hounsfield_zero, show
from likecase.io.entry import Entry
from likecase.io.parts import open_parts
from likecase.web.pixels import pixels_response
from likecase.web.replies import hit_reply
from tests.io.files import ct_slice, item, nifti_bytes, noise, picture_bytes, save, save_series

UNPLACED = dict.fromkeys(["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"])


@pytest.fixture
def read(tmp_path):
    return lambda content: likecase.read(save(tmp_path / "file", content))


def projection(modality, pixels=None, **tags):
    return ct_slice(0, pixels, Modality=modality, **UNPLACED | tags)


def nrrd_with(voxels, header):
    nrrd.write(buffer := BytesIO(), voxels, header)
    return buffer.getvalue()


def tiff_with(pixels, **options):
    tifffile.imwrite(buffer := BytesIO(), pixels, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("offset", [1024, 2048, 32768])
def test_ct_stored_with_an_offset_is_shown_as_ct(data, read, offset):
    for image in likecase.read(data / "body/ct.nii.gz")[::12]:
        values = np.rint(image.pixels).clip(-1024)
        stored = (values + offset).astype(np.uint16)
        for content in (picture_bytes(stored), nifti_bytes(stored[np.newaxis])):
            assert hounsfield_zero(read(content)[0]) == offset
        difference = show(likecase.Image(stored)).astype(int) - show(likecase.Image(values))
        assert np.abs(difference).max() <= 1
        viewed = pixels_response(likecase.Image(stored)).body
        assert np.array_equal(np.frombuffer(viewed, "<f4"), values.ravel())


def test_mr_is_not_taken_for_ct_with_an_offset(data):
    for image in likecase.read(data / "body/mr.nii.gz"):
        for top in (1200, 2200, 4095):
            scaled = image.pixels.clip(0) * (top / image.pixels.max())
            assert hounsfield_zero(likecase.Image(scaled.astype(np.uint16))) is None


@pytest.mark.parametrize("unit", ["MGML", "Z_EFF", "EDW"])
def test_a_spectral_map_is_not_in_hounsfield_units(read, unit):
    scale = {"RescaleSlope": 0.01, "RescaleIntercept": -10.24}
    [image] = read(ct_slice(RescaleType=unit, **scale))
    assert image.header.hounsfield is False
    assert np.ptp(show(image)) > 200


def test_every_suv_reference_object_peaks_at_four(data):
    peaks = defaultdict(float)
    with open_parts(Entry(data / "suv-reference.zip")) as (parts, _):
        for part in parts:
            [image], name = part.images(), part.entry.member.split("/")[1]
            peaks[name] = max(peaks[name], image.pixels.max() * image.header.suv_factor)
    # That one stores 1.056 per surface area as 1.05.
    assert peaks.pop("DRO_2_3") == pytest.approx(4, abs=0.03)
    assert list(peaks.values()) == pytest.approx([4] * 16, abs=0.005)


@pytest.mark.parametrize(
    ("half_life", "given", "scanned", "hours"),
    [
        (282_276, "20200101100000", "20200107110000", 145),
        (6586, "20200101233000", "20200102003000", 1),
        (6586, "20240601100000", "20200101110000", 1),
    ],
    ids=["days later", "past midnight", "dates shifted by an anonymiser"],
)
def test_suv_counts_the_time_since_the_injection(read, half_life, given, scanned, hours):
    drug = item(
        RadionuclideTotalDose=2e8,
        RadionuclideHalfLife=half_life,
        RadiopharmaceuticalStartDateTime=given,
    )
    pet = {"Modality": "PT", "Units": "BQML", "PatientWeight": 70, "DecayCorrection": "START"}
    when = {"SeriesDate": scanned[:8], "SeriesTime": scanned[8:]}
    [image] = read(ct_slice(RadiopharmaceuticalInformationSequence=[drug], **pet, **when))
    left = 2e8 * 0.5 ** (hours * 3600 / half_life)
    assert image.header.suv_factor == pytest.approx(70_000 / left)


def test_pixels_that_are_not_square_are_shown_square_with_no_size(read):
    PIL.Image.fromarray(squat := noise(20, 40)).save(buffer := BytesIO(), "PNG", dpi=(200, 100))
    for content in (projection("OT", squat, PixelAspectRatio=[2, 1]), buffer.getvalue()):
        [image] = read(content)
        assert (show(image).shape, image.header.spacing) == ((40, 40), None)


@pytest.mark.parametrize(
    ("tags", "size"),
    [
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, 0.1 / 1.8),
        ({"DistanceSourceToDetector": 660, "DistanceSourceToPatient": 440}, 0.1 / 1.5),
        ({"EstimatedRadiographicMagnificationFactor": 1.8, "PixelSpacing": [0.06, 0.06]}, 0.06),
        ({}, 0.1),
    ],
)
def test_a_magnified_mammogram_is_measured_in_the_breast(read, tags, size):
    [image] = read(projection("MG", ImagerPixelSpacing=[0.1, 0.1], **tags))
    assert image.header.spacing == pytest.approx((size, size))


def test_patient_orientation_turns_a_radiograph_and_gives_it_letters(empty, tmp_path):
    for name, pixels, sides in [("a", noise(), ["L", "F"]), ("b", noise()[::-1, ::-1], ["R", "H"])]:
        tags = {"PatientOrientation": sides, "ImagerPixelSpacing": [1, 1]}
        empty.add(save(tmp_path / name, projection("DX", pixels, **tags)))
    first, second = map(empty.get, empty.ids())
    assert first.thumbnail == second.thumbnail
    assert hit_reply(first)["view"]["letters"] == hit_reply(second)["view"]["letters"] != []
    empty.add_region(first.id, box=(1, 1, 9, 9))
    assert empty.ids(where={"area_mm2": (1, None)}) == [first.id]
    assert empty.ids(where={"volume_ml": (0, None)}) == []


def test_an_ultrasound_is_measured_by_its_regions_unless_they_differ(read):
    def region(step):
        units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3}
        return item(RegionSpatialFormat=1, PhysicalDeltaX=step, PhysicalDeltaY=0.02, **units)

    for steps, spacing in [([0.03], pytest.approx((0.2, 0.3))), ([0.03, 0.01], None)]:
        [image] = read(projection("US", SequenceOfUltrasoundRegions=list(map(region, steps))))
        assert image.header.spacing == spacing


def test_a_spect_is_placed_by_its_detectors_item(read):
    place = item(ImagePositionPatient=[0, 0, 90], ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    tags = {"ImageType": ["ORIGINAL", "PRIMARY", "RECON TOMO"], "NumberOfFrames": 3}
    tags |= {"PixelSpacing": [4, 4], "SpacingBetweenSlices": -4}
    images = read(projection("NM", noise(3, 18, 22), DetectorInformationSequence=[place], **tags))
    assert [image.affine[2, 3] for image in images] == [90, 86, 82]
    assert images[0].fields["plane"] == "axial"


def test_a_view_code_and_a_frames_laterality_are_fields(read):
    groups = item(FrameAnatomySequence=[item(FrameLaterality="L")])
    view = item(CodeValue="399368009", CodeMeaning="medio-lateral oblique")
    [image] = read(
        projection("MG", ViewCodeSequence=[view], SharedFunctionalGroupsSequence=[groups])
    )
    assert (image.fields["view"], image.fields["laterality"]) == ("MLO", "L")


def test_a_deep_colour_png_keeps_its_low_bits(read):
    pixels = noise(18, 22, 3, top=1024)
    assert np.array_equal(read(bytes(imagecodecs.png_encode(pixels)))[0].pixels, pixels)


def test_a_tiff_is_calibrated_as_imagej_says(read):
    about = {"cf": 0, "c0": -32768, "c1": 1, "unit": "um"}
    [image] = read(tiff_with(noise() + 31744, imagej=True, resolution=(2, 2), metadata=about))
    assert np.array_equal(image.pixels, noise() - 1024.0)
    assert image.header.spacing == pytest.approx((0.0005, 0.0005))


def test_a_ycbcr_tiff_has_its_colours(read):
    red = np.full((18, 22, 3), (76, 85, 255), np.uint8)
    [image] = read(tiff_with(red, photometric="ycbcr", subsampling=(1, 1)))
    assert np.abs(image.pixels[0, 0] - np.array([255, 0, 0])).max() <= 2


def test_nrrd_units_are_converted(read):
    header = {"space": "RAS", "space directions": 20 * np.eye(3), "space units": ["um"] * 3}
    assert read(nrrd_with(noise(22, 18, 2), header))[0].header.spacing == pytest.approx(
        (0.02, 0.02)
    )


def test_a_volume_that_states_no_geometry_gets_none_in_any_format(read):
    slices = noise(3, 18, 22)
    meta = b"NDims = 3\nDimSize = 22 18 3\nElementType = MET_USHORT\nElementDataFile = LOCAL\n"
    formless = nibabel.Nifti1Image(slices.T, None).to_bytes()
    for content in (formless, nrrd_with(slices.T, {}), meta + slices.tobytes()):
        images = read(content)
        assert np.array_equal([image.pixels for image in images], slices)
        assert {(i.affine, i.header.spacing, i.fields.get("plane")) for i in images} == {
            (None,) * 3
        }


@pytest.mark.parametrize(
    "tags",
    [
        lambda error: {"PixelSpacing": [round(0.625 + error, 6)] * 2},
        lambda error: {"ImageOrientationPatient": [1, 0, 0, 0, 0.988686, round(0.15 + error, 6)]},
    ],
    ids=["spacing", "tilt"],
)
def test_rounding_does_not_split_a_series(tmp_path, tags):
    save_series(tmp_path, [ct_slice(n, **tags(1e-6 * (-1) ** n)) for n in range(4)])
    assert len({image.header.series for image in likecase.read(tmp_path)}) == 1


def test_a_series_uid_for_each_slice_does_not_split_a_scan(empty, tmp_path):
    def scan(number, places):
        uids = ({"SeriesInstanceUID": generate_uid()} for _ in places)
        return [ct_slice(n, SeriesNumber=number, **u) for n, u in zip(places, uids, strict=True)]

    slices = scan(5, range(5)) + scan(6, range(5, 9)) + scan(7, [10, 11, 30])
    empty.add(save_series(tmp_path / "scans", slices[:3]))
    empty.add(save_series(tmp_path / "scans", slices))
    assert sorted(len(empty.series(image)) for image in empty.ids()) == [1] * 3 + [4] * 4 + [5] * 5
    assert len({image.header.series for image in likecase.read(tmp_path / "scans")}) == 5
