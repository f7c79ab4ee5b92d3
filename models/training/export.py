"""Torch networks to checked ONNX files, and back again for fine-tuning."""

import copy
import json
import logging
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxscript import ir, optimizer
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.export import Dim

from models.catalogue import Backbone, Kind, ModelFile, find_model
from models.common.errors import GazelineError
from models.common.files import written
from models.common.images import resize
from models.cues import CUES
from models.design import Design
from models.inference import integers
from models.inference.chooser import SIDE
from models.inference.session import FORMAT_VERSION, METADATA_KEY, Session
from models.looks import company_of
from models.networks.chooser import INPUTS, ChooserNet
from models.networks.detector import DetectorNet
from models.networks.direction import DirectionNet
from models.networks.gaze import GazeNet
from models.networks.teacher import TeacherNet

log = logging.getLogger(__name__)

TOLERANCE = 1e-3  # of an output's largest value
HALF = ".half"
FROZEN = ".vit."
BOXES = torch.tensor([[0.3, 0.1, 0.6, 0.4], [0.7, 0.5, 0.8, 0.6], [0.0, 0.6, 0.2, 0.9]])
Inputs = dict[str, Tensor]


def export_detector(net: DetectorNet, path: Path, training: dict[str, Any]) -> None:
    examples = [{"image": _photos(1, *size)} for size in ((192, 128), (320, 224))]
    info = {"kind": "heads", "training": training}
    _export(net, path, examples, ["boxes", "scores"], {"image": {1: Dim.AUTO, 2: Dim.AUTO}}, info)


def export_gaze(net: GazeNet, path: Path, training: dict[str, Any]) -> None:
    scene, crop = net.scene.side, net.gaze.side
    examples = [
        {
            "scene": _photos(2, scene, scene)[:fresh],
            "kept": torch.rand(kept, *net.scene.map_shape),
            "crops": _photos(len(owners), crop, crop),
            "heads": BOXES[: len(owners)],
            "aspect": torch.full([len(owners)], 1.5),
            "owners": torch.tensor(owners),
        }
        for fresh, kept, owners in ((2, 4, [0, 1, 3]), (1, 1, [0]), (0, 1, [0, 0]))
    ]
    people = Dim("people")
    varying = {name: {0: people} for name in examples[0]}
    varying |= {"scene": {0: Dim("scenes")}, "kept": {0: Dim("kept")}}
    info: dict[str, Any] = {"kind": "gaze", "design": asdict(net.design), "training": training}
    info |= {"scene_side": scene, "crop_side": crop}
    _export(net, path, examples, ["heatmap", "in_frame", "mask", "saliency"], varying, info)


def export_direction(
    net: DirectionNet, path: Path, training: dict[str, Any], verifies: bool = False
) -> None:
    """`verifies` is whether its verifier has learnt from its present features."""
    examples = [{"crops": _photos(1, net.side, net.side)}]
    info = {"kind": "direction", "training": training, "crop_side": net.side, "verifies": verifies}
    layers = [n for n, layer in net.blocks.named_modules() if isinstance(layer, nn.Linear)]
    in_bytes = [f"blocks.{name}.weight" for name in layers]
    _export(net, path, examples, ["cues", "is_head"], None, info, in_bytes)


def export_chooser(net: ChooserNet, path: Path, training: dict[str, Any]) -> None:
    examples = [
        {
            "heatmaps": (4 * torch.rand(count, SIDE**2)).softmax(1).unflatten(1, (SIDE, SIDE)),
            "in_frame": torch.rand(count),
            "cues": 4 * torch.randn(count, CUES),
            "heads": BOXES[:count],
            "aspect": torch.full([count], 1.5),
            "strong": torch.ones(count),
            "company": torch.tensor(company_of(np.array(counts))),
        }
        for count, counts in ((3, [2, 1]), (3, [3]), (1, [1]))
    ]
    varying = {name: {0: Dim.DYNAMIC} for name in INPUTS}
    varying["company"][1] = Dim.DYNAMIC
    info = {"kind": "chooser", "training": training}
    _export(net, path, examples, ["steered", "targets"], varying, info)


def load_direction(name: str) -> DirectionNet:
    net = DirectionNet()
    _load_weights(net, _open("direction", name))
    return net


def load_detector(name: str) -> DetectorNet:
    net = DetectorNet()
    _load_weights(net, _open("heads", name))
    return net


def load_gaze(name: str) -> GazeNet:
    session = _open("gaze", name)
    design = Design(**session.info["design"])
    net = GazeNet(design, pretrained=design.network == "large")
    _load_weights(net, session)
    return net


def load_teacher(name: str) -> GazeNet:
    """What `train teacher` made, or else any gaze model."""
    if not name.endswith(".safetensors"):
        return load_gaze(name)
    net = TeacherNet()
    try:
        net.load_state_dict(load_file(name))
    except (SafetensorError, RuntimeError) as error:
        raise GazelineError(f"{name} is not from `gazeline-models train teacher`.") from error
    return net.eval()


def _open(kind: Kind, name: str) -> Session:
    return Session(find_model(kind, name), kind, "cpu")


def _load_weights(net: nn.Module, session: Session) -> None:
    model = onnx.load(session.model.path, load_external_data=False)
    integers.to_floats(model)
    stored = {
        tensor.name.removesuffix(HALF): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in model.graph.initializer
        if FROZEN not in tensor.name
    }
    missing = net.load_state_dict(stored, strict=False).missing_keys
    lost = [k for k in missing if FROZEN not in k and not k.endswith("num_batches_tracked")]
    design = Design(**session.info.get("design", {}))
    if lost and design.image and design.head:  # a switched-off pathway is not in the graph
        raise GazelineError(f"{session.model.path} lacks the weights {', '.join(lost[:3])}.")
    net.eval()


def _photos(count: int, width: int, height: int) -> Tensor:
    from skimage import data

    photo = np.ascontiguousarray(data.astronaut()[..., ::-1])
    return torch.tensor(np.stack([resize(photo[40 * i :], width, height) for i in range(count)]))


def _export(
    net: nn.Module,
    path: Path,
    examples: Sequence[Inputs],
    outputs: list[str],
    varying: dict[str, Any] | None,
    info: dict[str, Any],
    in_bytes: Sequence[str] = (),
) -> None:
    """Write `path` only if ONNX Runtime agrees with torch on every example.

    The weights named `in_bytes` are stored as integers, and multiplied as such on a CPU.
    """
    net.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    halved = {n: p for n, p in net.named_parameters() if p.ndim > 1 and FROZEN not in n}
    for name in in_bytes:
        weight = halved.pop(name)
        weight.data = torch.from_numpy(integers.rounded(weight.detach().numpy()))
    for parameter in halved.values():
        parameter.data = parameter.data.half().float()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Unoptimised, so that each weight keeps its name; ONNX Runtime folds them as it loads.
        program = torch.onnx.export(
            net,
            tuple(examples[0].values()),
            output_names=outputs,
            dynamic_shapes=varying,
            opset_version=20,  # the first with GELU as one operator
            optimize=False,
            verbose=False,
        )
    assert program is not None
    _fold_all_but_weights(program.model, set(net.state_dict()))
    model = program.model_proto
    for item in (*model.graph.node, *model.graph.initializer, *model.graph.input, model.graph):
        del item.metadata_props[:]  # stack traces, with the paths of the exporting machine
    del model.graph.value_info[:]
    _store_as_half(model.graph, halved)
    _refer_to_backbone(model.graph)
    integers.to_integers(model, in_bytes)
    helper.set_model_props(model, {METADATA_KEY: json.dumps({"version": FORMAT_VERSION, **info})})
    exact = copy.deepcopy(model)
    integers.to_floats(exact)
    with written(path) as partial:
        partial.write_bytes(exact.SerializeToString())
        error = _disagreement(net, Session(ModelFile(path.name, partial), None, "cpu"), examples)
        if not error <= TOLERANCE:
            raise GazelineError(
                f"The export differs from torch by {error:.1e}, so it was not kept."
            )
        partial.write_bytes(model.SerializeToString())
    log.info("Wrote %s; it agrees with torch within %.0e", path, error)


def _fold_all_but_weights(model: ir.Model, weights: set[str]) -> None:
    """The exporter computes each absent bias at run time, which stops ONNX Runtime from fusing."""

    def may_fold(node: ir.Node) -> bool:
        return not any(value and value.name in weights for value in node.inputs)

    optimizer.fold_constants(model, should_fold=may_fold, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(model)


def _store_as_half(graph: onnx.GraphProto, names: Iterable[str]) -> None:
    """Halves the file. The arithmetic stays float32."""
    for tensor in graph.initializer:
        if (name := tensor.name) in names:
            values = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, name + HALF))
            cast = helper.make_node("Cast", [name + HALF], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)


def _refer_to_backbone(graph: onnx.GraphProto) -> None:
    """Point frozen weights at their place in the published file, so that we do not ship them."""
    frozen = [tensor for tensor in graph.initializer if FROZEN in tensor.name]
    if not frozen:
        return
    source = Backbone.all()[0].fetch()
    with source.open("rb") as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_bytes))
    for tensor in frozen:
        entry = header[tensor.name.partition(FROZEN)[2]]
        if entry["shape"] == list(tensor.dims):  # all but the resampled position embedding
            start, end = entry["data_offsets"]
            offset = 8 + header_bytes + start
            onnx.external_data_helper.set_external_data(tensor, source.name, offset, end - start)
            tensor.ClearField("raw_data")


def _disagreement(net: nn.Module, session: Session, examples: Sequence[Inputs]) -> float:
    errors = []
    for inputs in examples:
        with torch.no_grad():
            expected = [output.numpy() for output in net(**inputs)]
        found = session.run(None, {name: value.numpy() for name, value in inputs.items()})
        pairs = zip(expected, found, strict=True)
        errors += [np.abs(a - b).max(initial=0) / np.abs(a).max(initial=1e-3) for a, b in pairs]
    return float(np.max(errors))
