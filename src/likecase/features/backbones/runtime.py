"""ONNX Runtime, without telemetry."""

import os
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, as the library loads.

import onnxruntime

onnxruntime.disable_telemetry_events()


def open_session(model: bytes | str) -> Any:
    """Return a session that runs on the caller's thread.

    One image a call on each core is as fast as batches, and leaves an image's int8 scales
    independent of any other image.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
