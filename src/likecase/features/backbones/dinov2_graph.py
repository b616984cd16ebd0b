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
        """`weight` is (inputs, outputs), and is rounded to ±`levels` unless that is None."""
        if levels is None:
            return self.node("Add", self.node("MatMul", x, weight), bias)
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / levels
        rounded = np.round(weight / scale).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", x, rounded, scale, "", bias, domain=MICROSOFT)

    def _constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), next(self._names)))
        return str(self.constants[-1].name)


def build_graph(weights: Mapping[str, Floats], *, taps: Sequence[int], levels: int | None) -> bytes:
    """Return a model from patches to their tokens after each block in `taps`, normalised.

    Inputs: `patches` (1, n, values), `kernel` (values, 384) and `offsets` (1, n, 384), so
    that one graph serves grey and colour, and any grid. Output: (1, n, 384 * len(taps)).
    """
    graph = _Builder()
    x = graph.node("Add", graph.node("MatMul", "patches", "kernel"), "offsets")
    first = weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]
    x = graph.node("Concat", first, x, axis=1)
    tapped = []
    for block in range(max(taps)):
        prefix = f"encoder.layer.{block}."
        own = {name.removeprefix(prefix): weights[name] for name in weights if prefix in name}
        x = _block(graph, x, own, levels=levels, exact_output=block == 0)
        if block + 1 in taps:
            tapped.append(graph.node("LayerNormalization", x, np.ones(WIDTH, np.float32)))
    joined = graph.node("Concat", *tapped, axis=2)
    output = graph.node("Slice", joined, np.array([1]), np.array([2**31]), np.array([1]))

    def floats(name: str, rank: int) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank)

    inputs = [floats("patches", 3), floats("kernel", 2), floats("offsets", 3)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", inputs, [floats(output, 3)], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


def _block(
    graph: _Builder,
    x: str,
    weights: Mapping[str, Floats],
    *,
    levels: int | None,
    exact_output: bool,
) -> str:
    def normalised(x: str) -> str:
        return graph.node("LayerNormalization", x, np.ones(WIDTH, np.float32), epsilon=1e-6)

    def after_norm(name: str, norm: str) -> tuple[Floats, Floats]:
        # The norm's gain has a few huge channels. In the weights, they spare the int8 range.
        weight = weights[f"{name}.weight"].T
        bias = weights[f"{name}.bias"] + weights[f"{norm}.bias"] @ weight
        return weights[f"{norm}.weight"][:, np.newaxis] * weight, bias

    def before_scale(name: str, scale: str) -> tuple[Floats, Floats]:
        gain = weights[f"{scale}.lambda1"]
        return weights[f"{name}.weight"].T * gain, weights[f"{name}.bias"] * gain

    y = normalised(x)
    heads = [
        graph.linear(y, *after_norm(f"attention.attention.{name}", "norm1"), levels=levels)
        for name in ("query", "key", "value")
    ]
    y = graph.node("MultiHeadAttention", *heads, num_heads=HEADS, domain=MICROSOFT)
    y = graph.linear(y, *before_scale("attention.output.dense", "layer_scale1"), levels=levels)
    x = graph.node("Add", x, y)
    y = graph.linear(normalised(x), *after_norm("mlp.fc1", "norm2"), levels=levels)
    y = graph.node("Gelu", y, domain=MICROSOFT)
    output = before_scale("mlp.fc2", "layer_scale2")
    return graph.node("Add", x, graph.linear(y, *output, levels=None if exact_output else levels))
