"""Run a PyTorch module: on the caller's thread, or on a CUDA GPU in half precision."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch

from likecase.arrays import Floats
from likecase.features.backbones.gpu import Accelerated, Outputs, RunBatch
from likecase.features.backbones.square import HALF_PRECISION_TOLERANCE

Forward = Callable[[Any, Any], Sequence[Any]]
"""From a module and a batch to tensors of tokens, maps or embeddings."""


def network_of(module: Any, forward: Forward) -> Accelerated[Floats]:
    torch.set_num_threads(1)  # The caller has a thread on each core.
    module.float().eval()

    def on_cpu(one: Floats) -> Outputs:
        return _run(module, forward, [one], device="cpu", half=False)[0]

    def start_gpu() -> RunBatch[Floats] | None:
        return in_half_precision(module, forward, "cuda") if torch.cuda.is_available() else None

    return Accelerated(on_cpu, start_gpu, tolerance=HALF_PRECISION_TOLERANCE)


def in_half_precision(module: Any, forward: Forward, device: str) -> RunBatch[Floats]:
    return partial(_run, deepcopy(module).to(device), forward, device=device, half=True)


def _run(
    module: Any, forward: Forward, inputs: Sequence[Floats], *, device: str, half: bool
) -> list[Outputs]:
    with torch.inference_mode(), torch.autocast(device, torch.float16, enabled=half):
        outputs = forward(module, torch.from_numpy(np.stack(inputs)).to(device))
    arrays = [output.float().cpu().numpy() for output in outputs]
    return [list(each) for each in zip(*arrays, strict=True)]
