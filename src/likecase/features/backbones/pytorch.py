"""Run a PyTorch module: on the caller's thread, or on a CUDA GPU in half precision."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from likecase.arrays import Floats
from likecase.errors import EncoderError
from likecase.features.backbones import Device, Network, Outputs

Forward = Callable[[Any, Any], Sequence[Any]]
"""From a module and a batch to tensors of tokens, maps or embeddings."""


def network_of(module: Any, forward: Forward, device: Device) -> Network:
    """Move a module to a device, and wrap it to take and give NumPy arrays."""
    prepare(device)
    module.float().eval().to(device)

    def network(batch: Floats) -> list[Outputs]:
        with torch.inference_mode(), torch.autocast("cuda", enabled=device == "cuda"):
            outputs = forward(module, torch.from_numpy(batch).to(device))
        arrays = [output.float().cpu().numpy() for output in outputs]
        return [list(each) for each in zip(*arrays, strict=True)]

    return network


def prepare(device: Device) -> None:
    """Set PyTorch up for a device, or raise EncoderError if that is not there."""
    torch.set_num_threads(1)  # The caller has a thread or a process on each core.
    if device == "cuda" and not torch.cuda.is_available():
        raise EncoderError("the device is cuda, but PyTorch sees no GPU; is it a CUDA build?")
