"""Seeded, simulated CT and MR series whose organs, lesions and classes are known.

The anatomy is drawn from outlines and not derived from any person's scan.
"""

from likecase.evaluation.simulation.collection import write_collection
from likecase.evaluation.simulation.dicom import write_series
from likecase.evaluation.simulation.patient import CLASSES, Scan, simulate_patient
from likecase.evaluation.simulation.tissues import ORGANS

__all__ = ["CLASSES", "ORGANS", "Scan", "simulate_patient", "write_collection", "write_series"]
