"""ONNX Runtime, without telemetry."""

import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, as the library loads.

import onnxruntime

onnxruntime.disable_telemetry_events()

CUDA = "CUDAExecutionProvider"


def open_session(model: bytes | str) -> Any:
    """Return a session that runs on the caller's thread.

    One image a call on each core is as fast as batches, and leaves an image's int8 scales
    independent of any other image.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def has_gpu() -> bool:
    """Whether this is the CUDA build of ONNX Runtime. Only a session can tell if CUDA starts."""
    return CUDA in onnxruntime.get_available_providers()


def open_gpu_session(model: bytes | str) -> Any:
    """Return a session on the first visible GPU, or raise RuntimeError."""
    onnxruntime.preload_dlls()  # Finds CUDA's libraries where pip puts them.
    session = onnxruntime.InferenceSession(model, providers=[CUDA])
    if CUDA not in session.get_providers():
        raise RuntimeError("ONNX Runtime could not start CUDA")
    return session
