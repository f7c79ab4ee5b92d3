"""Time per 720p frame with three heads, and the same networks in eager PyTorch, as JSON.

python benchmarks/gpu.py [MODEL] [--device DEVICE] [--random-weights]
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from models import GazeFollower
from models.catalogue import Device, catalogue, find_model
from models.common.boxes import as_boxes
from models.common.errors import GazelineError
from models.common.images import resize
from models.common.terminal import command_line, run_command
from models.inference.adapters.page import KIND
from models.inference.adapters.page_export import export_page
from models.inference.adapters.page_network import PageNet
from models.inference.adapters.page_weights import load_page
from models.inference.contracts import Inputs, sample_photos
from models.inference.gaze import contract_of
from models.inference.session import Session
from models.training.export import load_gaze

HEADS = as_boxes([(0.35, 0.1, 0.55, 0.4), (0.1, 0.3, 0.2, 0.5), (0.7, 0.4, 0.8, 0.6)])
TOWER_WIDTHS = {"page-s": 384, "page-b": 768}
INPUT_ORDER = ("scene", "kept", "crops", "cells", "heads", "aspect", "owners")

app = command_line("")


@app.command()
def measure(
    model: Annotated[str, typer.Argument(metavar="NAME|PATH")] = "builtin",
    detector: str = "builtin",
    device: Device = "tensorrt",
    runs: Annotated[int, typer.Option(min=1)] = 200,
    random_weights: Annotated[
        bool, typer.Option("--random-weights", help="For PaGE, with no download.")
    ] = False,
) -> None:
    net = None
    with tempfile.TemporaryDirectory() as folder:
        if random_weights:
            if model not in TOWER_WIDTHS:
                raise GazelineError(f"--random-weights is for {' and '.join(TOWER_WIDTHS)}.")
            torch.manual_seed(0)
            net, model = PageNet(TOWER_WIDTHS[model]), f"{folder}/random-{model}.onnx"
            export_page(net, Path(model))
        follower = GazeFollower(model, device, detector=detector)
    session, image = follower.model.session, resize(sample_photos()[0], 1280, 720)
    contract = contract_of(session)
    inputs = contract.scene(image) | contract.people(image, HEADS)
    steps: dict[str, Callable[[], object]] = {
        "frame_ms": lambda: (follower.detector(image), follower(image, HEADS)),
        "detector_ms": lambda: follower.detector(image),
        "gaze_ms": lambda: follower(image, HEADS),
        "network_ms": lambda: session.run(contract.outputs, inputs),
    }
    place = "cpu" if session.device == "cpu" else "cuda"
    twin = net or _in_torch(model, session)
    if twin and (place == "cpu" or torch.cuda.is_available()):
        steps["torch_ms"] = _eager(twin, inputs, place, half=False)
        if place == "cuda":
            steps["torch_half_ms"] = _eager(twin, inputs, place, half=True)
    times = {name: _median_ms(step, runs) for name, step in steps.items()}
    if eager := [value for name, value in times.items() if name.startswith("torch")]:
        times["speed_up"] = round(min(eager) / times["network_ms"], 2)
    setup = {"model": session.model.name, "provider": follower.provider}
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    print(json.dumps(setup | {"precision": session.precision, "gpu": card} | times))


def _in_torch(model: str, session: Session) -> torch.nn.Module | None:
    """None for a network that Gazeline has only as ONNX."""
    name = session.model.name if model in catalogue()["gaze"] else model
    if session.info.get("kind") == "gaze":
        return load_gaze(name)
    source = find_model("gaze", name).source
    return load_page(source.fetch()) if source and session.info.get("kind") == KIND else None


def _eager(net: torch.nn.Module, inputs: Inputs, place: str, half: bool) -> Callable[[], object]:
    """From arrays on the host to arrays on the host, as `network_ms` is."""
    net.to(place).eval()

    def step() -> object:
        with torch.inference_mode(), torch.autocast(place, enabled=half):
            given = [torch.from_numpy(inputs[k]).to(place) for k in INPUT_ORDER if k in inputs]
            return [output.cpu() for output in net(*given)[:2]]

    return step


def _median_ms(step: Callable[[], object], runs: int) -> float:
    spans_s = []
    for _ in range(runs + runs // 10):
        started_s = time.perf_counter()
        step()
        spans_s.append(time.perf_counter() - started_s)
    return round(1000 * float(np.median(spans_s[-runs:])), 2)


if __name__ == "__main__":
    run_command(app)
