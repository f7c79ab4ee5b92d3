"""Linear layers in 8-bit integers, which a CPU runs three times as fast; and back, for a GPU."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from models.common.boxes import Floats

OPERATOR, DOMAIN = "DynamicQuantizeMatMul", "com.microsoft"
LEVELS, SCALES = ".levels", ".scales"
HIGHEST = 63  # with larger weights, sums overflow on a CPU that lacks VNNI


def rounded(weights: Floats) -> Floats:
    """A linear layer's weights, [outputs, inputs], as integers will hold them."""
    levels, scales = _split(weights)
    return _joined(levels, scales)


def to_integers(model: onnx.ModelProto, names: Sequence[str]) -> None:
    """Each named weight must be used as torch exports it: transposed, multiplied, then biased."""
    graph = model.graph
    for tensor in [tensor for tensor in graph.initializer if tensor.name in names]:
        transpose = next(node for node in graph.node if tensor.name in node.input)
        product = next(node for node in graph.node if transpose.output[0] in node.input)
        parts = [tensor.name + LEVELS, tensor.name + SCALES]
        values = _split(numpy_helper.to_array(tensor))
        graph.initializer.extend(map(numpy_helper.from_array, values, parts))
        product.op_type, product.domain = OPERATOR, DOMAIN
        bias = next(node for node in graph.node if product.output[0] in node.input)
        product.input[1:], product.output[:] = [*parts, "", bias.input[1]], bias.output
        graph.node.remove(transpose)
        graph.node.remove(bias)
        graph.initializer.remove(tensor)
    if names:
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))


def to_floats(model: onnx.ModelProto) -> None:
    """Undo `to_integers`. Any other graph stays as it is."""
    graph = model.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type != OPERATOR or not node.input[1].endswith(LEVELS):
            continue
        name, parts = node.input[1].removesuffix(LEVELS), [tensors[n] for n in node.input[1:3]]
        weights = _joined(*map(numpy_helper.to_array, parts))
        for part in parts:
            graph.initializer.remove(part)
        graph.initializer.append(numpy_helper.from_array(weights, name))
        steps = [
            helper.make_node("Transpose", [name], [f"{name}.T"], perm=[1, 0]),
            helper.make_node("MatMul", [node.input[0], f"{name}.T"], [f"{name}.product"]),
            helper.make_node("Add", [f"{name}.product", node.input[4]], node.output),
        ]
        del graph.node[index]
        for step in reversed(steps):
            graph.node.insert(index, step)


def _split(weights: Floats) -> tuple[np.ndarray, Floats]:
    scales = np.abs(weights).max(1).clip(1e-12) / np.float32(HIGHEST)
    return np.rint(weights.T / scales).astype(np.int8), scales


def _joined(levels: np.ndarray, scales: Floats) -> Floats:
    return np.ascontiguousarray((levels * scales).T, np.float32)
