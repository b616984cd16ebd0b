"""A simulated scan as DICOM files that are plainly marked as simulated."""

import uuid
from pathlib import Path

from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import UID, CTImageStorage, ExplicitVRLittleEndian, MRImageStorage

from .patient import Scan

_MAKER = "likecase simulator"
_DISPLAY = {  # the protocol's name, then its window's centre and width
    ("head", "MR"): ("T1 post-contrast", 500, 1000),
    ("head", "CT"): ("non-contrast", 45, 130),
    ("chest", "CT"): ("post-contrast", -500, 1500),
    ("abdomen", "CT"): ("post-contrast", 50, 400),
    ("pelvis", "MR"): ("T2", 550, 1100),
}
_CT_OFFSET = 1024
# Type 2 attributes must be present, though they may be empty (PS3.5 7.4.3).
_EMPTY = (
    "PatientName",
    "PatientBirthDate",
    "ReferringPhysicianName",
    "AccessionNumber",
    "PositionReferenceIndicator",
)


def write_series(scan: Scan, folder: str | Path) -> list[Path]:
    """Write one CT or MR Image Storage file a slice, and return their paths, inferior first."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    dataset = _series_header(scan)
    count, size, _ = scan.pixels.shape
    corner = round(-scan.spacing[1] * (size - 1) / 2, 4)
    paths = [Path(folder) / f"{index + 1:03d}.dcm" for index in range(count)]
    for index, path in enumerate(paths):
        dataset.SOPInstanceUID = _uid(scan, f"slice {index}")
        dataset.InstanceNumber = index + 1
        dataset.SliceLocation = round(index * scan.spacing[0], 4)
        dataset.ImagePositionPatient = [corner, corner, dataset.SliceLocation]
        stored = scan.pixels[index] + (_CT_OFFSET if scan.modality == "CT" else 0)
        dataset.set_pixel_data(stored.astype("u2"), "MONOCHROME2", 16, generate_instance_uid=False)
        dataset.save_as(path, enforce_file_format=True)
    return paths


def _series_header(scan: Scan) -> Dataset:
    body = scan.label.split("/")[0]
    protocol, centre, width = _DISPLAY[body, scan.modality]
    attributes: dict[str, object] = dict.fromkeys(_EMPTY) | {
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        "Manufacturer": _MAKER,
        "PatientID": scan.patient,
        "IssuerOfPatientID": _MAKER,
        "PatientAge": f"{scan.age:03d}Y",
        "PatientSex": scan.sex,
        "PatientPosition": "HFS",
        "StudyInstanceUID": _uid(scan, "study"),
        "StudyID": "1",
        "StudyDate": f"{scan.study_date:%Y%m%d}",
        "StudyTime": "120000",
        "SeriesInstanceUID": _uid(scan, "series"),
        "SeriesNumber": 1,
        "SeriesDescription": f"SIMULATED {scan.modality} {body} {protocol}",
        "Modality": scan.modality,
        "BodyPartExamined": body.upper(),
        "FrameOfReferenceUID": _uid(scan, "frame of reference"),
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [round(step, 6) for step in scan.spacing[1:]],
        "SliceThickness": round(scan.spacing[0], 4),
        "WindowCenter": centre,
        "WindowWidth": width,
    }
    if scan.modality == "CT":  # CT Image module, PS3.3 C.8.2.1
        attributes |= {
            "SOPClassUID": CTImageStorage,
            "RescaleIntercept": -_CT_OFFSET,
            "RescaleSlope": 1,
            "RescaleType": "HU",
            "KVP": None,
            "AcquisitionNumber": 1,
        }
    else:  # MR Image module, PS3.3 C.8.3.1
        attributes |= {
            "SOPClassUID": MRImageStorage,
            "ScanningSequence": "SE",
            "SequenceVariant": "NONE",
            "ScanOptions": None,
            "MRAcquisitionType": "2D",
            "RepetitionTime": 4000 if protocol == "T2" else 550,
            "EchoTime": 100 if protocol == "T2" else 12,
            "EchoTrainLength": None,
        }
    if "post-contrast" in protocol:
        attributes["ContrastBolusAgent"] = "SIMULATED"
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return dataset


def _uid(scan: Scan, role: str) -> UID:
    """Return a repeatable UID (PS3.5 B.2); other samplings of a patient get others."""
    name = f"{_MAKER} {scan.patient} {scan.pixels.shape} {role}"
    return UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, name).int}")
