"""Write DINOv2's graphs into the package, without their weights.

They name the weights as `facebook/dinov2-small` does, and `features/dino.py` supplies them.
"""

import itertools
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from wavecut.features.dino import CHANNELS, LAYERS, ON_CPU, ON_GPU, PATCH

HEADS = 6
#: The side of the grid of patches for which the position embeddings were learned.
GRID = 37
EPSILON = 1e-6
#: ImageNet's, with which DINOv2 was trained.
MEAN, DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
FUSED = "com.microsoft"


class Graph:
    """`graph.Add(a, b)` adds a node and gives its output's name. Other inputs become constants."""

    def __init__(self, weights):
        self.weights, self.nodes, self.constants = weights, [], []
        self._names = map(str, itertools.count())

    def __getattr__(self, operator):
        def add(*inputs, output=None, **attributes):
            inputs = [each if isinstance(each, str) else self._constant(each) for each in inputs]
            output = output or next(self._names)
            self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
            return output

        return add

    def _constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self.constants[-1].name

    def initializers(self):
        used = {name for node in self.nodes for name in node.input}
        for name in sorted(used & self.weights.keys()):
            tensor = TensorProto(name=name, dims=self.weights[name].shape)
            tensor.data_type = helper.np_dtype_to_tensor_dtype(self.weights[name].dtype)
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="model.safetensors")
            yield tensor
        yield from self.constants


def linear(graph, values, name):
    weight, bias = f"{name}.weight", f"{name}.bias"
    if (steps := f"{weight}.steps") in graph.weights:
        return graph.DynamicQuantizeMatMul(values, weight, steps, "", bias, domain=FUSED)
    return graph.Add(graph.MatMul(values, graph.Transpose(weight)), bias)


def normalised(graph, values, name):
    return graph.LayerNormalization(values, f"{name}.weight", f"{name}.bias", epsilon=EPSILON)


def embedded(graph):
    """The class token, and then a token for each patch."""
    pixels = graph.Div(graph.Sub(graph.Cast("patches", to=TensorProto.FLOAT), MEAN), DEVIATION)
    name = "embeddings.patch_embeddings.projection"
    kernel = graph.Reshape(graph.Transpose(f"{name}.weight", perm=[2, 3, 1, 0]), [-1, CHANNELS])
    tokens = graph.MatMul(graph.Reshape(pixels, [1, -1, 3 * PATCH**2]), kernel)

    # Bicubic resizing is linear, and far quicker as a matrix for each axis.
    def resizing(axis):
        size = graph.Concat(graph.Shape("patches", start=axis, end=axis + 1), [GRID], axis=0)
        return graph.Resize(np.eye(GRID, dtype=np.float32), "", "", size, mode="cubic")

    table = "embeddings.position_embeddings"
    positions = graph.Reshape(graph.Slice(table, [1], [1 + GRID**2], [1]), [GRID, -1])
    positions = graph.Reshape(graph.MatMul(resizing(0), positions), [-1, GRID, CHANNELS])
    positions = graph.Reshape(graph.MatMul(resizing(1), positions), [1, -1, CHANNELS])
    first = graph.Add("embeddings.cls_token", graph.Slice(table, [0], [1], [1]))
    return graph.Concat(first, graph.Add(graph.Add(tokens, f"{name}.bias"), positions), axis=1)


def block(graph, tokens, name):
    inputs = normalised(graph, tokens, f"{name}.norm1")
    parts = "query", "key", "value"
    projected = (linear(graph, inputs, f"{name}.attention.attention.{part}") for part in parts)
    mixed = graph.MultiHeadAttention(*projected, num_heads=HEADS, domain=FUSED)
    change = linear(graph, mixed, f"{name}.attention.output.dense")
    tokens = graph.Add(tokens, graph.Mul(change, f"{name}.layer_scale1.lambda1"))
    hidden = linear(graph, normalised(graph, tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
    change = linear(graph, graph.Gelu(hidden, domain=FUSED), f"{name}.mlp.fc2")
    return graph.Add(tokens, graph.Mul(change, f"{name}.layer_scale2.lambda1"))


def model(weights):
    graph, kept = Graph(weights), []
    tokens = embedded(graph)
    for depth in range(max(LAYERS)):
        tokens = block(graph, tokens, f"encoder.layer.{depth}")
        if depth + 1 in LAYERS:
            kept.append(normalised(graph, tokens, "layernorm"))
    graph.Concat(*kept, axis=0, output="tokens")
    shape = ["rows", "columns", PATCH, PATCH, 3]
    patches = helper.make_tensor_value_info("patches", TensorProto.UINT8, shape)
    shape = [len(LAYERS), "tokens", CHANNELS]
    output = helper.make_tensor_value_info("tokens", TensorProto.FLOAT, shape)
    whole = helper.make_graph(graph.nodes, "dinov2", [patches], [output], graph.initializers())
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
    return helper.make_model(whole, opset_imports=opsets, ir_version=8)


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "src/wavecut/models"
    for network in (ON_CPU, ON_GPU):
        onnx.save(model(network.weights()), folder / f"{network.name}.onnx")
