"""Fit the default encoder's projection. A new projection needs a new encoder name."""

from pathlib import Path

from likecase.features.backbones.dinov2 import Dinov2
from likecase.features.image import encoder
from likecase.features.image.calibration import calibrate

preset = encoder.PRESETS["default"]
backbone = Dinov2(taps=preset.taps, patches=preset.patches, quantised=False)
projection = calibrate(backbone, pictures=600)
Path(encoder.__file__).with_name(f"{preset.name}.npz").write_bytes(projection.pack())
