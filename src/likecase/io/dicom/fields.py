"""The allow-list of DICOM tags that become fields. Nothing else leaves a header."""

import re
from contextlib import suppress
from datetime import date

from pydicom import Dataset

from likecase.io.dicom.dataset import FrameTags, number, text, values
from likecase.io.scrubbing import scrub_text
from likecase.patient_ids import is_placeholder
from likecase.records import Fields

CODED = {
    "modality": ["Modality"],
    "body_part": ["BodyPartExamined"],
    "laterality": ["ImageLaterality", "Laterality"],
    "view": ["ViewPosition"],
    "sex": ["PatientSex"],
    "sequence": ["ScanningSequence", "PulseSequenceName"],
    "kernel": ["ConvolutionKernel"],
    "manufacturer": ["Manufacturer"],
    "scanner": ["ManufacturerModelName"],
}
TYPED = {
    "contrast": "ContrastBolusAgent",
    "description": "SeriesDescription",
    "study_description": "StudyDescription",
    "protocol": "ProtocolName",
}
"""Text that people type, and so may have typed a name into."""
MEASURED = {
    "slice_thickness": ("PixelMeasuresSequence", ["SliceThickness"]),
    "echo_time": ("MREchoSequence", ["EffectiveEchoTime", "EchoTime"]),
    "repetition_time": ("MRTimingAndRelatedParametersSequence", ["RepetitionTime"]),
    "field_strength": ("", ["MagneticFieldStrength"]),
    "kvp": ("CTXRayDetailsSequence", ["KVP"]),
}
NAMES = ["PatientName", "OtherPatientNames", "PatientBirthName", "ReferringPhysicianName"]
YEARS = {"D": 365.25, "W": 365.25 / 7, "M": 12, "Y": 1, "": 1}


def object_fields(dataset: Dataset) -> Fields:
    """Return the fields that hold for every frame of an object."""
    found: Fields = {
        name: next(filter(None, (text(dataset, keyword) for keyword in keywords)), "")
        for name, keywords in CODED.items()
    }
    found |= {name: scrub(text(dataset, keyword), dataset) for name, keyword in TYPED.items()}
    if not is_placeholder(patient := text(dataset, "PatientID")):
        found |= {"patient": patient, "issuer": text(dataset, "IssuerOfPatientID")}
    found["accession"] = text(dataset, "AccessionNumber")
    if day := _date(dataset, "StudyDate"):
        found["date"] = day.isoformat()
    if (age := _age(dataset, day)) is not None:
        found["age"] = age
    return {name: value for name, value in found.items() if value != ""}


def frame_fields(tags: FrameTags) -> Fields:
    found: Fields = {}
    for name, (macro, keywords) in MEASURED.items():
        item = tags.group(macro) if macro else tags.dataset
        if value := next(filter(None, (number(item, keyword) for keyword in keywords)), None):
            found[name] = round(value, 3)
    return found


def _date(dataset: Dataset, keyword: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text(dataset, keyword).replace(".", ""))
    return None


def _age(dataset: Dataset, day: date | None) -> int | None:
    """Whole years only: an age in days, beside the study date, is a birth date."""
    if stated := re.fullmatch(r"([0-9]{1,3}) ?([DWMY]?)", text(dataset, "PatientAge")):
        return int(int(stated[1]) / YEARS[stated[2]])
    if day and (born := _date(dataset, "PatientBirthDate")) and born <= day:
        return day.year - born.year - ((day.month, day.day) < (born.month, born.day))
    return None


def scrub(typed: str, dataset: Dataset) -> str:
    """Take the header's names and birth date out of text that a person typed."""
    if not typed:
        return typed
    names = [str(name) for keyword in NAMES for name in values(dataset, keyword)]
    return scrub_text(typed, names, _date(dataset, "PatientBirthDate"))
