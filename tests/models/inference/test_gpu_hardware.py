"""On a real NVIDIA GPU: `pytest -m gpu`. The first run builds engines, for some minutes."""

import numpy as np
import pytest
from safetensors.numpy import save_file
from toy_models import gazelle, heads_of_widths, published_weights

from models import GazeFollower, activity
from models.common.boxes import as_boxes, iou
from models.inference.adapters.page_export import export_page
from models.inference.adapters.page_weights import load_page
from models.inference.gaze import GazeModel
from models.inference.gpu.builder import TOLERANCE
from models.inference.gpu.driver import why_no_gpu

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(bool(why_no_gpu()), reason=f"{why_no_gpu()}")]
on_each_device = pytest.mark.parametrize("device", ["tensorrt", "cuda"])


@pytest.fixture(scope="module", params=["builtin", "gazelle", "page"])
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    if request.param == "page":
        save_file(published_weights(), path.with_name("weights"))
        export_page(load_page(path.with_name("weights")), path)
    elif request.param == "gazelle":
        gazelle(path)
    return path if path.exists() else request.param


@on_each_device
def test_any_crowd_in_any_picture_agrees_with_the_cpu(model, device, scene):
    on_gpu, on_cpu = GazeModel(model, device), GazeModel(model, "cpu")
    assert on_gpu.session.device == device
    for count, image in ((3, scene), (3, scene[::-1, ::-1].copy()), (1, scene), (11, scene[100:])):
        heads = heads_of_widths(range(2, count + 2))
        found, expected = on_gpu.heatmaps(image, heads), on_cpu.heatmaps(image, heads)
        assert np.abs(found[0] - expected[0]).sum((1, 2)).max() / 2 < TOLERANCE
        assert found[1] == pytest.approx(expected[1], abs=TOLERANCE)


@on_each_device
def test_heads_are_found_at_any_picture_size(device, follower, scene):
    on_gpu = GazeFollower(device=device)
    for image in (scene, scene[:, 512:]):
        found, expected = (as_boxes([gaze.head for gaze in f(image)]) for f in (on_gpu, follower))
        assert len(found) == len(expected) and iou(found, expected).max(1).min() > 0.9


def test_the_built_in_models_hold_in_half_precision_and_are_built_once(monkeypatch):
    GazeFollower(device="tensorrt")
    told = []
    monkeypatch.setattr(activity, "listeners", [told.append])
    again = GazeFollower(device="tensorrt")
    assert (again.model.session.precision, again.detector.session.precision) == ("half", "half")
    assert {step.split()[0] for step in told if step} == {"Loading"}
