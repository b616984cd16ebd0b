"""The allow-list of DICOM tags that become fields. Nothing else leaves a header."""

import re
from contextlib import suppress
from datetime import date

from pydicom import Dataset

from likecase.io.dicom.dataset import FrameTags, number, text, values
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
NO_ID = re.compile(r"anon(ym(ous|i[sz]ed))?|unknown|none|null|n/?a|removed|[-_?. ]*", re.IGNORECASE)
YEARS = {"D": 365.25, "W": 365.25 / 7, "M": 12, "Y": 1, "": 1}


def object_fields(dataset: Dataset) -> Fields:
    """Return the fields that hold for every frame of an object."""
    found: Fields = {
        name: next(filter(None, (text(dataset, keyword) for keyword in keywords)), "")
        for name, keywords in CODED.items()
    }
    found |= {name: scrub(text(dataset, keyword), dataset) for name, keyword in TYPED.items()}
    if not NO_ID.fullmatch(patient := text(dataset, "PatientID")):
        found |= {"patient": patient, "issuer": text(dataset, "IssuerOfPatientID")}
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
    """Take out every part of the names in the header, and the birth date in any usual order."""
    if not typed:
        return typed
    names = " ".join(str(name) for keyword in NAMES for name in values(dataset, keyword))
    # Short names are only taken as whole words: "Li" must not cost "liver" its start.
    patterns = [
        re.escape(word) if len(word) > 4 else rf"(?<![^\W\d_]){re.escape(word)}(?![^\W\d_])"
        for word in sorted(re.findall(r"[^\W\d_]{2,}", names), key=len, reverse=True)
    ]
    if born := _date(dataset, "PatientBirthDate"):
        year, month, day = f"(?:{born.year // 100})?{born:%y}", f"0?{born.month}", f"0?{born.day}"
        orders = [(year, month, day), (day, month, year), (month, day, year)]
        patterns += [r"[-./ ]?".join(order) for order in orders]
    for pattern in patterns:
        typed = re.sub(pattern, "*", typed, flags=re.IGNORECASE)
    return typed
