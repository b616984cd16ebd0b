"""A local ONNX file."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from likecase.arrays import Floats
from likecase.errors import EncoderError
from likecase.features.backbones import Device, Outputs, runtime
from likecase.features.backbones.model_files import ModelFiles
from likecase.features.backbones.square import Preprocessing, SquareBackbone

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def recognise(files: ModelFiles) -> list[str]:
    path = Path(files.source)
    if not (files.is_local and path.is_file()):
        return []
    import onnx

    graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    entries = [entry for tensor in graph.initializer for entry in tensor.external_data]
    return [path.name, *sorted({entry.value for entry in entries if entry.key == "location"})]


def load(paths: Mapping[str, Path], device: Device) -> SquareBackbone:
    session = runtime.open_session(str(next(iter(paths.values()))), device)
    return SquareBackbone(_preprocessing(session), partial(_run, session))


def _preprocessing(session: Any) -> Preprocessing:
    inputs, usual = session.get_inputs(), Preprocessing()
    stated = session.get_modelmeta().custom_metadata_map
    shape = [each if isinstance(each, int) else None for each in inputs[0].shape] if inputs else []
    match shape:
        case [1 | None, 1 | 3 | None as channels, side, other] if (
            side == other and len(inputs) == 1 and inputs[0].type in TYPES
        ):
            pass
        case _:
            taken = ", ".join(f"{each.type} {each.shape}" for each in inputs)
            raise EncoderError(
                "an ONNX encoder must take one input of floats, (batch, 1 or 3, side, side), "
                f"but this one takes {taken or 'none'}"
            )

    def by_channel(name: str, default: Sequence[float]) -> list[float]:
        values = np.array(stated[name].split(",") if name in stated else default, float)
        return list(np.broadcast_to(values.mean() if channels == 1 else values, channels or 3))

    return Preprocessing(
        side or int(stated.get("side", usual.side)),
        by_channel("mean", usual.mean),
        by_channel("std", usual.deviation),
    )


def _run(session: Any, batch: Floats) -> list[Outputs]:
    [port] = session.get_inputs()
    if port.shape[0] == 1 and len(batch) > 1:
        return [_run(session, each[np.newaxis])[0] for each in batch]
    outputs = session.run(None, {port.name: batch.astype(TYPES[port.type])})
    return [list(each) for each in zip(*(o.astype(np.float32) for o in outputs), strict=True)]
