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
VIEWS = {
    "CC": ("R-10242", "399162004"), "MLO": ("R-10226", "399368009"),
    "ML": ("R-10224", "399260004"), "LM": ("R-10228", "399352003"),
    "LMO": ("R-10230", "399099002"), "FB": ("R-10244", "399196006"),
    "SIO": ("R-102D0", "399188001"), "ISO": ("R-40AAA", "441555000"),
    "XCCL": ("R-1024A", "399192008"), "XCCM": ("R-1024B", "399101009"),
    "AP": ("R-10206", "399348003"), "PA": ("R-10214", "272479007"),
    "LL": ("R-10236", "399173006"), "RL": ("R-10232", "399198007"),
}  # fmt: skip
"""The View Position for each SNOMED view code, old and new (PS3.16 CID 4010 and 4014)."""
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
    found["view"] = found["view"] or _coded_view(dataset)
    found["accession"] = text(dataset, "AccessionNumber")
    if day := date_of(dataset, "StudyDate"):
        found["date"] = day.isoformat()
    if (age := _age(dataset, day)) is not None:
        found["age"] = age
    return {name: value for name, value in found.items() if value != ""}


def frame_fields(tags: FrameTags) -> Fields:
    """Return the fields that may differ between an object's frames."""
    found: Fields = {}
    for name, (macro, keywords) in MEASURED.items():
        item = tags.group(macro) if macro else tags.dataset
        if value := next(filter(None, (number(item, keyword) for keyword in keywords)), None):
            found[name] = round(value, 3)
    anatomy = tags.group("FrameAnatomySequence")
    if side := text(anatomy, "FrameLaterality").replace("U", ""):
        found["laterality"] = side
    if not text(tags.dataset, "BodyPartExamined"):
        for code in values(anatomy, "AnatomicRegionSequence")[:1]:
            if part := scrub(text(code, "CodeMeaning"), tags.dataset):
                found["body_part"] = part.upper()
    return found


def _coded_view(dataset: Dataset) -> str:
    """Return the view that a code names. Nuclear medicine has it by detector (PS3.3 C.8.4.11)."""
    detectors = values(dataset, "DetectorInformationSequence")
    for item in [dataset, *(detectors if len(detectors) == 1 else ())]:
        for code in values(item, "ViewCodeSequence"):
            named = (view for view, codes in VIEWS.items() if text(code, "CodeValue") in codes)
            return next(named, "") or scrub(text(code, "CodeMeaning"), dataset)
    return ""


def date_of(dataset: Dataset, keyword: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text(dataset, keyword).replace(".", ""))
    return None


def _age(dataset: Dataset, day: date | None) -> int | None:
    """Return the age in whole years. One in days, beside the study date, is a birth date."""
    if stated := re.fullmatch(r"([0-9]{1,3}) ?([DWMY]?)", text(dataset, "PatientAge")):
        return int(int(stated[1]) / YEARS[stated[2]])
    if day and (born := date_of(dataset, "PatientBirthDate")) and born <= day:
        return day.year - born.year - ((day.month, day.day) < (born.month, born.day))
    return None


def scrub(typed: str, dataset: Dataset) -> str:
    """Take the header's names and birth date out of text that a person typed."""
    if not typed:
        return typed
    names = [str(name) for keyword in NAMES for name in values(dataset, keyword)]
    return scrub_text(typed, names, date_of(dataset, "PatientBirthDate"))
