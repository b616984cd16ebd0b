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
FLOAT, HALF, INTEGER = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.INT32


class _Builder:
    def __init__(self, floats: type[np.floating[Any]] = np.float32) -> None:
        self._floats = floats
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

    def serialised(self, inputs: Mapping[str, tuple[int, int]], output: str) -> bytes:
        """`inputs` gives the type and the rank of each."""
        ports = [
            helper.make_tensor_value_info(name, kind, [None] * rank)
            for name, (kind, rank) in {**inputs, output: (FLOAT, 3)}.items()
        ]
        model = helper.make_model(
            helper.make_graph(self.nodes, "dinov2", ports[:-1], ports[-1:], self.constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)],
            ir_version=8,
        )
        return bytes(model.SerializeToString())

    def _constant(self, array: Any) -> str:
        array = array.astype(self._floats) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return str(self.constants[-1].name)


def build_graph(weights: Mapping[str, Floats], *, taps: Sequence[int], levels: int | None) -> bytes:
    """Return a model from patches to their tokens after each block in `taps`, normalised.

    Inputs: `patches` (1, n, values), `kernel` (values, 384) and `offsets` (1, n, 384), so
    that one graph serves grey and colour, and any grid. Output: (1, n, 384 * len(taps)).
    """
    graph = _Builder()
    x = graph.node("Add", graph.node("MatMul", "patches", "kernel"), "offsets")
    x = graph.node("Concat", _class_token(weights), x, axis=1)
    output = _tapped(graph, x, weights, taps=taps, levels=levels)
    inputs = {"patches": (FLOAT, 3), "kernel": (FLOAT, 2), "offsets": (FLOAT, 3)}
    return graph.serialised(inputs, output)


def build_batch_graph(weights: Mapping[str, Floats], *, taps: Sequence[int]) -> bytes:
    """Return the same blocks for a GPU: in half precision, on a batch that is padded to one length.

    Inputs: `embedded` patches, (batch, n, 384), and `present`, (batch, 1 + n), which is 1 for
    the class token and each real patch. Output: (batch, n, 384 * len(taps)).
    """
    graph = _Builder(np.float16)
    batch = graph.node("Shape", "embedded", end=1)
    shape = graph.node("Concat", batch, np.array([1, WIDTH]), axis=0)
    first = graph.node("Expand", _class_token(weights), shape)
    x = graph.node("Concat", first, graph.node("Cast", "embedded", to=HALF), axis=1)
    output = _tapped(graph, x, weights, taps=taps, levels=None, mask="present")
    inputs = {"embedded": (FLOAT, 3), "present": (INTEGER, 2)}
    return graph.serialised(inputs, graph.node("Cast", output, to=FLOAT))


def _class_token(weights: Mapping[str, Floats]) -> Floats:
    return weights["embeddings.cls_token"] + weights["embeddings.position_embeddings"][:, :1]


def _tapped(
    graph: _Builder,
    x: str,
    weights: Mapping[str, Floats],
    *,
    taps: Sequence[int],
    levels: int | None,
    mask: str | None = None,
) -> str:
    tapped = []
    for block in range(max(taps)):
        prefix = f"encoder.layer.{block}."
        own = {name.removeprefix(prefix): weights[name] for name in weights if prefix in name}
        x = _block(graph, x, own, mask, levels=levels, exact_output=block == 0)
        if block + 1 in taps:
            tapped.append(graph.node("LayerNormalization", x, np.ones(WIDTH, np.float32)))
    joined = graph.node("Concat", *tapped, axis=2)
    return graph.node("Slice", joined, np.array([1]), np.array([2**31]), np.array([1]))


def _block(
    graph: _Builder,
    x: str,
    weights: Mapping[str, Floats],
    mask: str | None,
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
    masking = ["", mask] if mask else []  # The input between them is a bias.
    y = graph.node("MultiHeadAttention", *heads, *masking, num_heads=HEADS, domain=MICROSOFT)
    y = graph.linear(y, *before_scale("attention.output.dense", "layer_scale1"), levels=levels)
    x = graph.node("Add", x, y)
    y = graph.linear(normalised(x), *after_norm("mlp.fc1", "norm2"), levels=levels)
    y = graph.node("Gelu", y, domain=MICROSOFT)
    output = before_scale("mlp.fc2", "layer_scale2")
    return graph.node("Add", x, graph.linear(y, *output, levels=None if exact_output else levels))
