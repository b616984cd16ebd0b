"""Fit the default encoder's projection. A new projection needs a new encoder name."""

from pathlib import Path

from likecase.features import encoder
from likecase.features.backbones.dinov2 import Dinov2
from likecase.features.calibration import calibrate

projection = calibrate(Dinov2(taps=(4, 6), patches=144, quantised=False), pictures=600)
Path(encoder.__file__).with_name(f"{encoder.DEFAULT}.npz").write_bytes(projection.pack())
