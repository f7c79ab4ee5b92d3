"""Fitting an ONNX graph to the GPU."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from models.downloads import download_folder
from models.inference.contracts import Inputs
from models.inference.integers import to_floats

DIMENSION = "{}.{}"  # an input's name and an axis


def for_gpu(graph: bytes, example: Inputs, outputs: Sequence[str]) -> bytes:
    """The same network, with only those outputs, all its weights inside, and pictures as bytes.

    Each free dimension of an input gets the name that `sizes_of` gives it.
    """
    model = onnx.load_from_string(graph)
    onnx.load_external_data_for_model(model, str(download_folder()))
    to_floats(model)
    for item in [item for item in model.graph.output if item.name not in outputs]:
        model.graph.output.remove(item)
    for item in model.graph.input:
        if item.name not in example:  # a weight, as old exporters list them
            continue
        tensor = item.type.tensor_type
        for axis, dimension in enumerate(tensor.shape.dim):
            if not dimension.HasField("dim_value"):
                dimension.dim_param = DIMENSION.format(item.name, axis)
        if example[item.name].dtype == np.uint8:
            _cast_first(model.graph, item.name)
            tensor.elem_type = TensorProto.UINT8
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())


def sizes_of(inputs: Inputs) -> dict[str, int]:
    return {
        DIMENSION.format(name, axis): size
        for name, value in inputs.items()
        for axis, size in enumerate(value.shape)
    }


def _cast_first(graph: onnx.GraphProto, name: str) -> None:
    """A cast is the only thing that TensorRT can do to bytes; even their shape is read after it."""
    cast = f"{name}.cast"
    for node in graph.node:
        node.input[:] = [cast if given == name else given for given in node.input]
    graph.node.insert(0, helper.make_node("Cast", [name], [cast], cast, to=TensorProto.FLOAT))
