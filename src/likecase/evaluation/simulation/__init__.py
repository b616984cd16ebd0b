"""Seeded, simulated CT and MR series whose organs, lesions and classes are known.

The anatomy is drawn from outlines and not derived from any person's scan.
"""

from .collection import write_collection
from .dicom import write_series
from .patient import CLASSES, Scan, simulate_patient
from .tissues import ORGANS

__all__ = ["CLASSES", "ORGANS", "Scan", "simulate_patient", "write_collection", "write_series"]
