"""The choice of mode, the options and the cache, with ONNX Runtime's CPU in place of a GPU."""

from pathlib import Path

import numpy as np
import pytest
from toy_models import deim, gazelle, heads_of_widths, spots

from models import GazeFollower, GazelineError, activity
from models.inference import session
from models.inference.detector import HeadDetector
from models.inference.gaze import GazeModel
from models.inference.gpu import builder, cache, driver, engines
from models.inference.gpu.graphs import for_gpu
from models.inference.runtime import open_runtime


class Card:
    """Opens real sessions on the CPU, and stores and finds engine files as TensorRT does."""

    def __init__(self):
        self.setup = {"card": "A", "tensorrt": 101601}
        self.opened, self.built, self.wrong_graphs = [], 0, {}
        self.refuses = lambda options: False

    def open(self, graph, threads, devices, sizes=None):
        options = next(iter(devices.values()))
        if self.refuses(options):
            raise RuntimeError("refused\nby the card")
        self.opened.append(options)
        mode = {True: "half", False: "full", None: "cuda"}[options.get("trt_fp16_enable")]
        if folder := options.get("trt_engine_cache_path"):
            engine = Path(folder, "model.engine")
            if not engine.exists():
                self.built += 1
                engine.write_bytes(self.wrong_graphs.get(mode, graph))
            graph = engine.read_bytes()
        return open_runtime(graph, 1, {"cpu": {}}, sizes)

    def get_wrong(self, path, outputs, *modes):
        example = {
            "image_bgr": np.zeros((1, 3, 1, 1), np.uint8),
            "input_bgr": np.zeros((1, 3, 1, 1), np.uint8),
            "bboxes_x1y1x2y2": np.zeros((1, 1, 4), np.float32),
        }
        self.wrong_graphs = dict.fromkeys(modes, for_gpu(path.read_bytes(), example, outputs))


@pytest.fixture
def card(tmp_path, monkeypatch):
    card = Card()
    monkeypatch.setattr(session, "why_no_gpu", lambda: None)
    monkeypatch.setattr(driver, "load_libraries", lambda device: card.setup)
    monkeypatch.setattr(builder, "open_runtime", card.open)
    monkeypatch.setattr(engines, "MEMORY", "cpu")
    monkeypatch.setattr(cache, "engine_folder", lambda: tmp_path / "engines")
    return card


@pytest.fixture
def path(tmp_path):
    return gazelle(tmp_path / "g.onnx")


def mode_of(model):
    return model.session.device, model.session.precision


def test_every_head_count_runs_on_engines_made_at_start(card, path, monkeypatch):
    told = []
    monkeypatch.setattr(activity, "listeners", [told.append])
    model = GazeModel(path)
    assert mode_of(model) == ("tensorrt", "half") and len(card.opened) == 4
    assert all(o["trt_cuda_graph_enable"] and o["trt_timing_cache_enable"] for o in card.opened)
    assert told[0].startswith("Building and checking engine 1 of 4 for g.onnx") and told[-1] is None
    expected, _ = GazeModel(path, "cpu").heatmaps(spots(), heads_of_widths([1]))
    for count in (1, 3, 2, 8, 17):
        heatmaps, widths = model.heatmaps(spots(), heads_of_widths(range(1, count + 1)))
        assert widths == pytest.approx(np.arange(1, count + 1) / 100)
        assert heatmaps[-1] == pytest.approx(expected[0], abs=1e-6)
    assert len(card.opened) == 4


def test_an_engine_is_kept_until_anything_that_it_depends_on_changes(card, path, tmp_path):
    def builds():
        before = card.built
        assert mode_of(GazeModel(path)) == ("tensorrt", "half")
        return card.built - before

    assert (builds(), builds()) == (4, 0)
    next((tmp_path / "engines").rglob("*.engine")).write_bytes(b"cut short")
    assert builds() == 1
    gazelle(path, gain=2.0)  # the same names, and other weights
    assert builds() == 4
    card.setup["tensorrt"] += 1
    assert builds() == 4


@pytest.mark.parametrize("gain", [3.0, -200.0], ids=["skewed", "overflowing"])
def test_wrong_half_precision_falls_back_with_a_warning_and_is_remembered(card, path, caplog, gain):
    card.get_wrong(gazelle(path.with_name("wrong.onnx"), gain=gain), ["heatmap", "inout"], "half")
    for _ in range(2):
        caplog.clear()
        assert mode_of(GazeModel(path, "tensorrt")) == ("tensorrt", "full")
        assert "half precision: its result differs from the CPU's" in caplog.text
        assert card.built == 1 + 4


def test_a_named_device_is_never_swapped_for_another(card, path):
    wrong = gazelle(path.with_name("wrong.onnx"), gain=3.0)
    card.get_wrong(wrong, ["heatmap", "inout"], "half", "full")
    with pytest.raises(GazelineError, match="tensorrt is not available: its result differs"):
        GazeModel(path, "tensorrt")
    assert mode_of(GazeModel(path)) == mode_of(GazeModel(path, "cuda")) == ("cuda", "full")


def test_auto_ends_on_the_cpu_and_tries_again_next_time(card, path, caplog):
    card.refuses = lambda options: True
    assert mode_of(GazeModel(path)) == ("cpu", "full")
    assert "on the GPU: refused by the card" in caplog.text
    card.refuses = lambda options: options["trt_cuda_graph_enable"]
    assert mode_of(GazeModel(path)) == ("tensorrt", "half") and len(card.opened) == 4


def test_a_picture_that_overflows_is_redone_on_the_cpu(card, path, caplog):
    # Near enough to the model on the parity check's photos, and infinite on a black picture.
    model = GazeModel(gazelle(path, gain=0.0), "cpu")
    expected = model(np.zeros_like(spots()), heads_of_widths([1]))
    card.get_wrong(gazelle(path.with_name("wrong.onnx"), gain=-1e-4), ["heatmap", "inout"], "half")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("models.inference.gaze.sample_photos", lambda: [spots() | 1] * 2)
        model = GazeModel(path)
    found = model(np.zeros_like(spots()), heads_of_widths([1]))
    assert mode_of(model) == ("tensorrt", "half") and "overflows" in caplog.text
    assert found.heatmaps == pytest.approx(expected.heatmaps)


@pytest.mark.parametrize(("moved", "precision"), [(0.01, "half"), (0.2, "full")])
def test_detections_may_change_order_but_not_place(card, tmp_path, moved, precision):
    rows = [(7, 0.1, 0.1, 0.3, 0.3, 1), (7, 0.5, 0.5, 0.7, 0.7, 1)]
    other = deim(tmp_path / "other.onnx", [rows[1], (7, 0.1, 0.1, 0.3 + moved, 0.3, 1)])
    card.get_wrong(other, ["label_xyxy_score"], "half")
    assert mode_of(HeadDetector(deim(tmp_path / "d.onnx", rows))) == ("tensorrt", precision)


def test_the_built_in_models_keep_their_answers_at_any_picture_size(card, follower, scene):
    on_card = GazeFollower(device="tensorrt")
    assert on_card.provider == "tensorrt" and card.built == 4 + 1 + 1
    assert [card.opened[-1][f"trt_profile_{bound}_shapes"] for bound in ("min", "opt", "max")] == [
        "image:1x32x32x3",
        "image:1x352x640x3",
        "image:1x2048x2048x3",
    ]
    for image in (scene, scene[:, 512:]):
        for found, expected in zip(on_card(image), follower(image), strict=True):
            assert found.head == pytest.approx(expected.head, abs=1e-3)
            # The CPU finds directions in integers, and they steer the heatmap.
            assert found.direction == pytest.approx(expected.direction, abs=0.05)
            assert np.abs(found.heatmap - expected.heatmap).sum() / 2 < builder.TOLERANCE
        heads = heads_of_widths([1, 2])
        assert on_card.model(image, heads).points == pytest.approx(
            follower.model(image, heads).points, abs=1e-3
        )
    masks, _ = on_card.model.pathways(scene, heads_of_widths([1, 2, 3]))
    assert len(masks) == 3 and card.built == 6
