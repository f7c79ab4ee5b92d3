"""Writing a PaGE network as ONNX, so that running it needs no torch."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from models.catalogue import ModelFile
from models.common.boxes import as_boxes
from models.common.errors import GazelineError
from models.common.files import written
from models.inference.adapters.page import KIND, Page
from models.inference.adapters.page_network import PageNet
from models.inference.contracts import sample_photos
from models.inference.session import FORMAT_VERSION, METADATA_KEY, Session

TOLERANCE = 1e-3
HEADS = as_boxes([(0.3, 0.05, 0.6, 0.4), (0.7, 0.5, 0.8, 0.6)])


def export_page(net: PageNet, path: Path) -> None:
    """Writes `path` only if ONNX Runtime agrees with torch, on another photo and head count."""
    page, people = Page(), torch.export.Dim("people", min=1)
    traced, tried = (
        page.scene(photo) | page.people(photo, heads)
        for photo, heads in zip(sample_photos(), (HEADS, HEADS[:1]), strict=True)
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            net.eval(),
            tuple(map(torch.tensor, traced.values())),
            output_names=page.outputs,
            dynamic_shapes=(None, {0: people}, {0: people}),
            opset_version=18,  # from 17, TensorRT sees a layer norm whole and keeps it exact
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    info = {"version": FORMAT_VERSION, "kind": KIND}
    program.model.metadata_props[METADATA_KEY] = json.dumps(info)
    with torch.no_grad():
        expected = net(*map(torch.tensor, tried.values()))
    with written(path, shared=True) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
        found = Session(ModelFile(path.name, partial), None, "cpu").run(page.outputs, tried)
        error = np.max([np.abs(a.numpy() - b).max() for a, b in zip(expected, found, strict=True)])
        if not error <= TOLERANCE:
            raise GazelineError(f"The export differs from torch by {error:.1e}, and was not kept.")
