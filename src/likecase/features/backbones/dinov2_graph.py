"""Build the first blocks of DINOv2-small as an ONNX graph, straight from its weights."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from likecase.arrays import Floats

WIDTH = 384
HEADS = 6
MICROSOFT = "com.microsoft"
HEAD_INPUTS = "query", "key", "value"

Layer = tuple[Floats, Floats]
"""Weights, (inputs, outputs), and a bias."""


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names = (f"t{number}" for number in count())

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator whose inputs are names or arrays, and return its output's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = next(self._names)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def linear(self, x: str, weight: Floats, bias: Floats, *, levels: int | None) -> str:
        """Add a linear layer, and return its output's name.

        `weight` is (inputs, outputs), and is rounded to ±`levels` unless that is None.
        """
        if levels is None:
            return self.node("Add", self.node("MatMul", x, weight), bias)
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / levels
        rounded = np.round(weight / scale).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", x, rounded, scale, "", bias, domain=MICROSOFT)

    def serialised(self, inputs: Mapping[str, int], output: str) -> bytes:
        """Return the ONNX model as bytes. `inputs` gives the rank of each input."""
        ports = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank)
            for name, rank in {**inputs, output: 3}.items()
        ]
        model = helper.make_model(
            helper.make_graph(self.nodes, "dinov2", ports[:-1], ports[-1:], self.constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)],
            ir_version=8,
        )
        return bytes(model.SerializeToString())

    def _constant(self, array: Any) -> str:
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return str(self.constants[-1].name)


def build_graph(weights: Mapping[str, Floats], *, taps: Sequence[int], levels: int | None) -> bytes:
    """Return a model from patches to their tokens after each block in `taps`, normalised.

    Inputs: `patches` (1, n, values), `kernel` (values, 384) and `offsets` (1, n, 384), so
    that one graph serves grey and colour, and any grid. Output: (1, n, 384 * len(taps)).
    """
    graph = _Builder()
    x = graph.node("Add", graph.node("MatMul", "patches", "kernel"), "offsets")
    x = graph.node("Concat", class_token(weights), x, axis=1)
    tapped = []
    for block in range(max(taps)):
        x = _block(graph, x, block_layers(weights, block), levels=levels, exact_output=block == 0)
        if block + 1 in taps:
            tapped.append(graph.node("LayerNormalization", x, np.ones(WIDTH, np.float32)))
    joined = graph.node("Concat", *tapped, axis=2)
    output = graph.node("Slice", joined, np.array([1]), np.array([2**31]), np.array([1]))
    return graph.serialised({"patches": 3, "kernel": 2, "offsets": 3}, output)


def class_token(weights: Mapping[str, Floats]) -> Floats:
    return weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]


def block_layers(weights: Mapping[str, Floats], block: int) -> dict[str, Layer]:
    """Return a block's linear layers, with the gains of its norms and scales folded in."""
    prefix = f"encoder.layer.{block}."
    own = {name.removeprefix(prefix): weights[name] for name in weights if prefix in name}

    def after_norm(name: str, norm: str) -> Layer:
        # The norm's gain has a few huge channels. In the weights, they spare the int8 range.
        weight = own[f"{name}.weight"].T
        bias = own[f"{name}.bias"] + own[f"{norm}.bias"] @ weight
        return own[f"{norm}.weight"][:, np.newaxis] * weight, bias

    def before_scale(name: str, scale: str) -> Layer:
        gain = own[f"{scale}.lambda1"]
        return own[f"{name}.weight"].T * gain, own[f"{name}.bias"] * gain

    return {name: after_norm(f"attention.attention.{name}", "norm1") for name in HEAD_INPUTS} | {
        "attended": before_scale("attention.output.dense", "layer_scale1"),
        "hidden": after_norm("mlp.fc1", "norm2"),
        "output": before_scale("mlp.fc2", "layer_scale2"),
    }


def _block(
    graph: _Builder, x: str, layers: Mapping[str, Layer], *, levels: int | None, exact_output: bool
) -> str:
    def normalised(x: str) -> str:
        return graph.node("LayerNormalization", x, np.ones(WIDTH, np.float32), epsilon=1e-6)

    y = normalised(x)
    heads = [graph.linear(y, *layers[name], levels=levels) for name in HEAD_INPUTS]
    y = graph.node("MultiHeadAttention", *heads, num_heads=HEADS, domain=MICROSOFT)
    x = graph.node("Add", x, graph.linear(y, *layers["attended"], levels=levels))
    y = graph.linear(normalised(x), *layers["hidden"], levels=levels)
    y = graph.node("Gelu", y, domain=MICROSOFT)
    y = graph.linear(y, *layers["output"], levels=None if exact_output else levels)
    return graph.node("Add", x, y)
