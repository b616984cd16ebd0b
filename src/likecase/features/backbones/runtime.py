"""ONNX Runtime, without telemetry."""

import os
from typing import Any

from likecase.errors import EncoderError
from likecase.features.backbones import Device

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, as the library loads.

import onnxruntime

onnxruntime.disable_telemetry_events()

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def open_session(model: bytes | str, device: Device = "cpu") -> Any:
    """Return a session that runs on the caller's thread, or on the first visible GPU.

    One image a call on each core is as fast as batches, and leaves an image's int8 scales
    independent of any other image.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    provider = PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        raise EncoderError("an ONNX file needs onnxruntime-gpu in place of onnxruntime for a GPU")
    if device == "cuda":
        onnxruntime.preload_dlls()  # Finds CUDA's libraries where pip puts them.
    session = onnxruntime.InferenceSession(model, options, providers=[provider])
    if provider not in session.get_providers():
        raise EncoderError("the device is cuda, but ONNX Runtime could not start CUDA")
    return session
