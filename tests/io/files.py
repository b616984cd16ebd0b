"""Small files of every format, written with the libraries that people use."""

import gzip
import zipfile
import zlib
from io import BytesIO

import highdicom
import imagecodecs
import nibabel
import nrrd
import numpy as np
import PIL.Image
import tifffile
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_encoder
from pydicom.sr.codedict import codes

import likecase
from likecase.records import Placement

SLICES, ROWS, COLUMNS = 5, 18, 22
AFFINE = np.array([[-0.8, 0, 0, 10], [0, -0.5, 0, 20], [0, 0, 3, 30], [0, 0, 0, 1]])
"""Of `ct_slice`: from (column, row, slice) to RAS."""

ENCODERS = {
    uid.JPEGLosslessSV1: lambda p: imagecodecs.jpeg8_encode(p, lossless=True, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda p: imagecodecs.jpeg2k_encode(p, codecformat="j2k", level=0),
    "1.2.840.10008.1.2.4.110": lambda p: imagecodecs.jpegxl_encode(p, lossless=True),
    "1.2.840.10008.1.2.1.98": lambda p: p.tobytes(),
    "1.2.840.10008.1.2.8.1": lambda p: zlib.compress(p.tobytes(), wbits=-15),
}
SYNTAXES = [*uid.UncompressedTransferSyntaxes, uid.RLELossless, *ENCODERS]


def noise(*shape, top=4000, dtype=np.uint16, seed=0):
    return np.random.default_rng(seed).integers(1, top, shape or (ROWS, COLUMNS)).astype(dtype)


def item(**tags):
    dataset = Dataset()
    dataset.update({keyword: value for keyword, value in tags.items() if value is not None})
    return dataset


def ct_slice(index=0, pixels=None, **tags):
    """An axial slice; a tag given as None is left out."""
    pixels = noise(seed=index) if pixels is None else pixels
    rows, columns = pixels.shape[:2] if "SamplesPerPixel" in tags else pixels.shape[-2:]
    usual = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": f"1.2.3.4.{index + 1}",
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.4",
        "FrameOfReferenceUID": "1.2.3.9",
        "Modality": "CT",
        "PatientID": "007",
        "PatientName": "Surname^Given",
        "PatientBirthDate": "19610423",
        "PatientSex": "F",
        "StudyDate": "20200102",
        "StudyTime": "",
        "StudyID": "",
        "AccessionNumber": "",
        "InstanceNumber": index + 1,
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "ImagePositionPatient": [-10, -20, 30 + 3 * index],
        "PixelSpacing": [0.5, 0.8],
        "SliceThickness": 3,
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": 8 * pixels.itemsize,
        "HighBit": 8 * pixels.itemsize - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": pixels.tobytes(),
    }
    dataset = item(**usual | tags)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def dicom_bytes(dataset, syntax=None):
    if syntax is not None:
        _encode(dataset, uid.UID(syntax))
    syntax = dataset.file_meta.TransferSyntaxUID
    dataset.preamble = bytes(128)
    buffer = BytesIO()
    dataset.save_as(
        buffer,
        implicit_vr=syntax == uid.ImplicitVRLittleEndian,
        little_endian=syntax != uid.ExplicitVRBigEndian,
        force_encoding=not syntax.is_transfer_syntax,
    )
    return buffer.getvalue()


def _encode(dataset, syntax):
    pixels = np.frombuffer(dataset.PixelData, "<u2").reshape(-1, dataset.Rows, dataset.Columns)
    if syntax == uid.RLELossless:
        dataset.PixelData = encapsulate(list(get_encoder(syntax).iter_encode(dataset)))
    elif syntax in ENCODERS:
        dataset.PixelData = encapsulate([bytes(ENCODERS[syntax](frame)) for frame in pixels])
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = pixels.astype(">u2").tobytes()
    dataset["PixelData"].VR = "OW" if syntax in uid.UncompressedTransferSyntaxes else "OB"
    dataset["PixelData"].is_undefined_length = syntax not in uid.UncompressedTransferSyntaxes
    dataset.file_meta.TransferSyntaxUID = syntax


def save(path, content):
    """Write bytes or a DICOM object, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else dicom_bytes(content))
    return path


def save_series(folder, datasets):
    for index, dataset in enumerate(datasets):
        save(folder / f"{index}.dcm", dataset)
    return folder


def nifti_bytes(slices, affine=AFFINE, kind=nibabel.Nifti1Image):
    """`slices` is ([time,] slices, rows, columns), as for the other volume formats."""
    return kind(slices.T, affine).to_bytes()


def nrrd_bytes(slices, encoding="gzip"):
    buffer = BytesIO()
    header = {
        "encoding": encoding,
        "space": "left-posterior-superior",
        "space directions": np.diag([0.8, 0.5, 3]),
        "space origin": np.array([-10.0, -20, 30]),
    }
    nrrd.write(buffer, slices.T, header)
    return buffer.getvalue()


def metaimage_bytes(slices, *, compressed=False):
    header = (
        f"ObjectType = Image\nNDims = 3\nCompressedData = {compressed}\nOffset = -10 -20 30\n"
        f"ElementSpacing = 0.8 0.5 3\nDimSize = {' '.join(map(str, slices.shape[::-1]))}\n"
        "ElementType = MET_USHORT\nElementDataFile = LOCAL\n"
    )
    data = slices.astype("<u2").tobytes()
    return header.encode() + (zlib.compress(data) if compressed else data)


def picture_bytes(picture, kind="PNG", **options):
    buffer = BytesIO()
    picture = PIL.Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def tiff_bytes(pages, **options):
    buffer = BytesIO()
    tifffile.imwrite(buffer, pages, **{"photometric": "minisblack"} | options)
    return buffer.getvalue()


def zip_bytes(members):
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def segmentation(sources, pixels, kind="BINARY", labels=("liver", "cyst"), **options):
    segments = [
        highdicom.seg.SegmentDescription(
            number, label, codes.SCT.Tissue, codes.SCT.Tissue, algorithm_type="MANUAL"
        )
        for number, label in enumerate(labels, start=1)
    ]
    identity = ("1.2.3.5", 2, "1.2.3.5.1", 1, "maker", "model", "1", "1")
    return highdicom.seg.Segmentation(sources, pixels, kind, segments, *identity, **options)


def contour(index, corners, *, refer=True, kind="CLOSED_PLANAR"):
    """A contour on a `ct_slice`, through (column, row) points."""
    points = [(-10 + 0.8 * column, -20 + 0.5 * row, 30 + 3 * index) for column, row in corners]
    source = item(ReferencedSOPInstanceUID=f"1.2.3.4.{index + 1}")
    return item(
        ContourImageSequence=[source] if refer else None,
        ContourGeometricType=kind,
        ContourData=np.round(points, 3).ravel().tolist(),
    )


def rectangle(left, top, right, bottom):
    """The corners around the pixels [top:bottom, left:right]."""
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) - 0.5


def structure_set(contours_by_name, space="1.2.3.9"):
    """The two sequences are in opposite orders, since only their numbers tie them."""
    numbered = list(enumerate(contours_by_name, start=1))
    dataset = item(
        SOPClassUID=uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        PatientName="Surname^Given",
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=space)
            for number, name in numbered
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ContourSequence=contours_by_name[name])
            for number, name in reversed(numbered)
        ],
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset


def label_volume():
    """Labels 1 and 2 on slices 1 to 3 of five, with no symmetry."""
    labels = np.zeros((SLICES, ROWS, COLUMNS), np.uint8)
    labels[1:3, 2:8, 4:10] = 1
    labels[2:4, 10:16, 12:20] = 2
    labels[3, 10:12, 12:14] = 0
    return labels


def placements(path):
    images = likecase.read(path)
    return [
        Placement(
            f"slice {index} of {path.name}",
            image.pixels.shape[:2],
            image.frame,
            sum(other.path == image.path for other in images),
            image.affine,
            image.header.uid,
            image.header.frame_of_reference,
        )
        for index, image in enumerate(images)
    ]


def painted(masks, targets):
    """Lay a mask file over images, and paint its outlines back into a label map."""
    labels = np.zeros((len(targets), *targets[0].shape), int)
    for page, target in zip(labels, targets, strict=True):
        for outline in masks.outlines(target):
            page[outline.mask] = int(outline.key)
    return labels


def samples():
    """One valid file of each format and encoding, by name."""
    volume, grey = noise(SLICES, ROWS, COLUMNS), noise(top=256, dtype=np.uint8)
    frames = {"NumberOfFrames": 2, "RescaleSlope": 2, "RescaleIntercept": -1024}
    return {
        **{
            f"{syntax}.dcm": dicom_bytes(ct_slice(0, volume[:2], **frames), syntax)
            for syntax in SYNTAXES
        },
        "one.nii": nifti_bytes(volume),
        "two.nii": nifti_bytes(volume, kind=nibabel.Nifti2Image),
        "one.nii.gz": gzip.compress(nifti_bytes(volume), mtime=0),
        **{f"{name}.nrrd": nrrd_bytes(volume, name) for name in ("raw", "gzip", "bzip2")},
        "raw.mha": metaimage_bytes(volume),
        "zlib.mha": metaimage_bytes(volume, compressed=True),
        "deep.png": picture_bytes(volume[0]),
        **{
            f"grey.{kind.lower()}": picture_bytes(grey, kind)
            for kind in ("PNG", "JPEG", "GIF", "BMP", "WEBP", "JPEG2000")
        },
        "raw.tif": tiff_bytes(volume),
        "lzw.tif": tiff_bytes(volume, compression="lzw"),
        "series.zip": zip_bytes({f"{index}": dicom_bytes(ct_slice(index)) for index in range(2)}),
    }
