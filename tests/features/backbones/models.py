"""Small models with seeded weights, and pictures to show them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from likecase.features.image.calibration import dead_leaves

WIDTH = 24
TAILS = {
    "map": [],
    "embedding": [("GlobalAveragePool", {})],
    "channels last": [("Transpose", {"perm": [0, 2, 3, 1]})],
    "noise": [("RandomNormalLike", {})],
    "nan": [("Neg", {}), ("Sqrt", {})],
}


def pictures(count, seed=3):
    random = np.random.default_rng(seed)
    return [dead_leaves(random) for _ in range(count)]


def relative_error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def write_onnx(path, *, gives="map", seed=0, shape=("batch", 3, 64, 64), stated=None, **saving):
    """One convolution over 8 x 8 patches, a ReLU, and then what `gives` names."""
    kernel = np.random.default_rng(seed).normal(size=(WIDTH, shape[1], 8, 8)).astype(np.float32)
    nodes = [helper.make_node("Conv", ["pixels", "kernel"], ["0"], strides=[8, 8])]
    for step, (operator, options) in enumerate([("Relu", {}), *TAILS[gives]]):
        nodes.append(helper.make_node(operator, [str(step)], [str(step + 1)], **options))
    graph = helper.make_graph(
        nodes,
        "small",
        [helper.make_tensor_value_info("pixels", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [None] * 4)],
        [numpy_helper.from_array(kernel, "kernel")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, stated or {})
    onnx.save(model, path, **saving)
    return path
