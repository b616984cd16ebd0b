"""Measure a region: its area, its volume, and the mean and spread of its values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likecase.arrays import Booleans
from likecase.records import Image


@dataclass(frozen=True)
class Measurements:
    pixels: int
    """How many of the region's pixels hold a value."""
    mean: float | None
    deviation: float | None
    """Both in modality values, such as HU, or in SUV for PET. None if no pixel holds a value."""
    area_mm2: float | None
    """None without a pixel spacing."""
    volume_ml: float | None
    """None without a slice thickness."""


def measure(image: Image, mask: Booleans) -> Measurements:
    """Measure under a mask of the image's stored (rows, columns). Colour is averaged to grey."""
    header = image.header
    values = image.pixels[mask].astype(np.float64)
    values = values.mean(axis=1) if values.ndim == 2 else values
    covered = len(values)
    values = values[np.isfinite(values)]
    if header.padding is not None:
        values = values[(values < header.padding[0]) | (values > header.padding[1])]
    values *= header.suv_factor or 1
    voxel = None if header.affine is None else abs(float(np.linalg.det(header.affine[:3, :3])))
    return Measurements(
        pixels=len(values),
        mean=float(values.mean()) if len(values) else None,
        deviation=float(values.std()) if len(values) else None,
        area_mm2=covered * header.spacing[0] * header.spacing[1] if header.spacing else None,
        volume_ml=covered * voxel / 1000 if voxel else None,
    )


def of_lesion(slices: Sequence[Measurements]) -> Measurements:
    """Join the measurements of a lesion's slices. Its area is that of the largest."""
    areas = [each.area_mm2 for each in slices if each.area_mm2 is not None]
    volumes = [each.volume_ml for each in slices if each.volume_ml is not None]
    area, volume = max(areas, default=None), sum(volumes) if volumes else None
    valued = [(each.pixels, each.mean, each.deviation) for each in slices if each.pixels]
    if not valued:
        return Measurements(0, None, None, area, volume)
    counts, means, deviations = np.array(valued, np.float64).T
    mean = np.average(means, weights=counts)
    variance = np.average(deviations**2 + (means - mean) ** 2, weights=counts)
    return Measurements(int(counts.sum()), float(mean), float(np.sqrt(variance)), area, volume)
