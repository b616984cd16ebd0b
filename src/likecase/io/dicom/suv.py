"""The factor from PET activity to standardised uptake value, by body weight."""

from contextlib import suppress

from pydicom import Dataset
from pydicom.valuerep import TM

from likecase.io.dicom.dataset import number, text, values

DAY = 86_400


def suv_factor(dataset: Dataset) -> float | None:
    """Return what modality values are multiplied by, or None where the header lacks a term."""
    units = text(dataset, "Units")
    if units == "GML":
        return 1.0
    weight = number(dataset, "PatientWeight")
    for drug in values(dataset, "RadiopharmaceuticalInformationSequence"):
        dose, remaining = number(drug, "RadionuclideTotalDose"), _remaining(dataset, drug)
        if units == "BQML" and weight and dose and remaining:
            # Some scanners write megabecquerels; no real dose is as small as that in becquerels.
            return 1000 * weight / (dose * (1e6 if dose < 1e4 else 1) * remaining)
    return None


def _remaining(dataset: Dataset, drug: Dataset) -> float | None:
    """The share of the dose left at the moment that the pixels are corrected to."""
    correction = text(dataset, "DecayCorrection")
    if correction == "ADMIN":
        return 1.0
    given = _seconds(
        text(drug, "RadiopharmaceuticalStartTime")
        or text(drug, "RadiopharmaceuticalStartDateTime")[8:14]
    )
    # A reconstruction made later carries its own series time, not the scan's.
    times = [_seconds(text(dataset, keyword)) for keyword in ("SeriesTime", "AcquisitionTime")]
    half_life = number(drug, "RadionuclideHalfLife")
    if given is None or not half_life or correction == "NONE":
        return None
    delays = [(time - given) % DAY for time in times if time is not None]
    return 0.5 ** (min(delays) / half_life) if delays else None


def _seconds(value: str) -> int | None:
    with suppress(ValueError):
        if time := TM(value):
            return 3600 * time.hour + 60 * time.minute + time.second
    return None
