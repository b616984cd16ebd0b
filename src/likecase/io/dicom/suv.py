"""The factor from PET values to standardised uptake value, by body weight.

The private tags and the formulae are those of the QIBA and IBSI reference objects.
"""

import math
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

from pydicom import Dataset
from pydicom.valuerep import DA, DT, TM

from likecase.io.dicom.dataset import number, text, values

DAY = 86_400
PHILIPS_SUV_SCALE, PHILIPS_ACTIVITY_SCALE = 0x70531000, 0x70531009
SCAN_TIME = {"GE": 0x0009100D, "SIEMENS": 0x00711022}
"""Where each maker states the moment that decay is corrected to."""
UNDATED = date(2000, 1, 1)
LONGEST_WAIT = 15
"""In half-lives. After that nothing is left to scan, so the dates must have been altered."""


def suv_factor(dataset: Dataset) -> float | None:
    """Return what modality values are multiplied by, or None where the header lacks a term."""
    units, weight = text(dataset, "Units"), number(dataset, "PatientWeight") or 0.0
    weight /= 1000 if weight >= 1000 else 1  # Grams.
    if units in ("GML", "CM2ML"):
        return _to_body_weight(dataset, weight, "BSA" if units == "CM2ML" else "")
    scale = 1.0 if units == "BQML" else 0.0
    if units == "CNTS" and "PHILIPS" in text(dataset, "Manufacturer").upper():
        scale = _private_number(dataset, PHILIPS_ACTIVITY_SCALE)
        if stated := _private_number(dataset, PHILIPS_SUV_SCALE):
            return stated
    for drug in values(dataset, "RadiopharmaceuticalInformationSequence"):
        dose, remaining = number(drug, "RadionuclideTotalDose"), _remaining(dataset, drug)
        if scale and weight > 0 and dose and dose > 0 and remaining:
            # Some scanners write megabecquerels; no real dose is as small as that in becquerels.
            return scale * 1000 * weight / (dose * (1e6 if dose < 1e4 else 1) * remaining)
    return None


def _to_body_weight(dataset: Dataset, weight: float, kind: str) -> float | None:
    """Return the factor for values that are an SUV of some type (PS3.3 C.8.9.1.1.3)."""
    kind = kind or text(dataset, "SUVType") or "BW"
    if kind == "BW":
        return 1.0
    height = number(dataset, "PatientSize") or 0.0
    height *= 100 if height < 3 else 1
    if weight <= 0 or height <= 0:
        return None
    squared, index = (weight / height) ** 2, weight / (height / 100) ** 2
    area = 0.007184 * weight**0.425 * height**0.725  # Du Bois, in square metres.
    male, female = {
        "BSA": (10 * area, 10 * area),
        "LBM": (1.10 * weight - 120 * squared, 1.07 * weight - 148 * squared),
        "LBMJAMES128": (1.10 * weight - 128 * squared, 1.07 * weight - 148 * squared),
        "LBMJANMA": (9270 * weight / (6680 + 216 * index), 9270 * weight / (8780 + 244 * index)),
        "IBW": (48.0 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)),
    }.get(kind, (0.0, 0.0))
    mass = {"M": male, "F": female}.get(text(dataset, "PatientSex"), (male + female) / 2)
    return float(weight / mass) if mass > 0 else None


def _remaining(dataset: Dataset, drug: Dataset) -> float | None:
    """Return the share of the dose left at the moment that the pixels are corrected to."""
    if text(dataset, "DecayCorrection") == "ADMIN":
        return 1.0
    half_life = number(drug, "RadionuclideHalfLife")
    if not half_life or half_life < 0 or not (scanned := _reference_time(dataset, half_life)):
        return None
    dated = _date_time(text(drug, "RadiopharmaceuticalStartDateTime"))
    given = _moment(drug, "", "RadiopharmaceuticalStartTime") or dated
    if given is None:
        return None
    delay = (scanned - dated).total_seconds() if dated else math.inf
    # Anonymisers shift the study's dates and overlook the injection's.
    if not -3600 < delay < LONGEST_WAIT * half_life:
        # A dynamic scan may start a little before the injection.
        delay = ((scanned - given).total_seconds() + 3600) % DAY - 3600
    return float(0.5 ** min(max(delay / half_life, -20), 1000))


def _reference_time(dataset: Dataset, half_life: float) -> datetime | None:
    """Return the moment whose activity the pixels show. With correction, a series has one."""
    series = _moment(dataset, "SeriesDate", "SeriesTime")
    acquired = _moment(dataset, "AcquisitionDate", "AcquisitionTime")
    # The moment in a frame at which the activity equals its average (PS3.3 C.8.9.4.1.5).
    rate, duration = math.log(2) / half_life, (number(dataset, "ActualFrameDuration") or 0) / 1000
    average = (
        math.log(rate * duration / -math.expm1(-rate * duration)) / rate if duration > 0 else 0
    )
    if text(dataset, "DecayCorrection") == "NONE":
        return acquired and acquired + timedelta(seconds=average)
    maker = text(dataset, "Manufacturer").upper()
    for name, tag in SCAN_TIME.items():
        stated = _date_time(_private(dataset, tag)) if maker.startswith(name) else None
        if stated and (known := acquired or series):
            # Anonymisers leave private dates as they were, so take the time of day alone.
            return stated + timedelta(days=round((known - stated) / timedelta(days=1)))
    if not acquired or (series and series <= acquired):
        return series
    # A reconstruction made later carries its own series time, not the scan's.
    offset = (number(dataset, "FrameReferenceTime") or 0) / 1000
    if maker.startswith("GE"):  # It counts to a frame's start.
        average = 0
    return acquired + timedelta(seconds=average - offset if offset else 0)


def _moment(dataset: Dataset, day: str, time: str) -> datetime | None:
    with suppress(ValueError):
        if clock := TM(text(dataset, time).replace(":", "")):
            days = (text(dataset, each) for each in (day or "StudyDate", "SeriesDate", "StudyDate"))
            return datetime.combine(DA(next(filter(None, days), "")) or UNDATED, clock)
    return None


def _date_time(value: str) -> datetime | None:
    with suppress(ValueError):
        if len(value) > 8 and (moment := DT(value)):
            return datetime.combine(moment.date(), moment.time())
    return None


def _private(dataset: Dataset, tag: int) -> str:
    """Return a private element's text. With implicit VR it comes as bytes."""
    with suppress(ValueError, KeyError):
        value: Any = dataset[tag].value
        return (value.decode() if isinstance(value, bytes) else str(value)).strip(" \0")
    return ""


def _private_number(dataset: Dataset, tag: int) -> float:
    with suppress(ValueError):
        if 0 < (value := float(_private(dataset, tag))) < math.inf:
            return value
    return 0.0
