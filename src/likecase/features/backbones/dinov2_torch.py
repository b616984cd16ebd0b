"""The blocks of `dinov2_graph` in PyTorch, for batches on a GPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from likecase.arrays import Floats
from likecase.errors import EncoderError
from likecase.features.backbones import Device
from likecase.features.backbones.dinov2_graph import (
    HEAD_INPUTS,
    HEADS,
    WIDTH,
    block_layers,
    class_token,
)
from likecase.features.backbones.pytorch import prepare


class Blocks:
    """DINOv2's transformer blocks, as a function of a batch.

    Products are in half precision on a GPU. The sums that run through the blocks are not.
    """

    def __init__(self, weights: Mapping[str, Floats], taps: Sequence[int], device: Device) -> None:
        prepare(device)
        self._taps, self._device = taps, device
        self._type = torch.float16 if device == "cuda" else torch.float32
        self._first = class_token(weights)[0]
        self._blocks = [
            {
                name: [torch.tensor(each).to(device, self._type) for each in (weight.T, bias)]
                for name, (weight, bias) in block_layers(weights, block).items()
            }
            for block in range(max(taps))
        ]

    def __call__(self, embedded: Sequence[Floats]) -> list[Floats]:
        """Turn each picture's embedded patches, (n, 384), into tokens, (n, 384 * taps)."""
        counts = np.array([1 + len(each) for each in embedded])
        present = torch.from_numpy(np.arange(counts.max()) < counts[:, np.newaxis]).to(self._device)
        joined = np.concatenate([part for each in embedded for part in (self._first, each)])
        x = torch.zeros((*present.shape, WIDTH), device=self._device)
        x[present] = torch.from_numpy(joined).to(self._device)
        tapped = []
        for number, layers in enumerate(self._blocks, 1):
            x = self._block(x, layers, present[:, None, None])
            if number in self._taps:
                tapped.append(functional.layer_norm(x, (WIDTH,)))
        tokens = torch.cat(tapped, dim=2)[present]
        if not tokens.isfinite().all():
            raise EncoderError("the encoder returned NaN or infinity")
        return [each[1:] for each in np.split(tokens.cpu().numpy(), counts.cumsum()[:-1])]

    def _block(self, x: Any, layers: Mapping[str, Any], present: Any) -> Any:
        def normalised(x: Any) -> Any:
            return functional.layer_norm(x, (WIDTH,), eps=1e-6).to(self._type)

        y = normalised(x)
        heads = (
            functional.linear(y, *layers[name]).unflatten(2, (HEADS, -1)).transpose(1, 2)
            for name in HEAD_INPUTS
        )
        y = functional.scaled_dot_product_attention(*heads, attn_mask=present)
        x = x + functional.linear(y.transpose(1, 2).flatten(2), *layers["attended"])
        y = functional.gelu(functional.linear(normalised(x), *layers["hidden"]))
        return x + functional.linear(y, *layers["output"])
