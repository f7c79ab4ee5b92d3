"""The contracts of published models, pinned with tiny graphs that show what they were given."""

import numpy as np
import pytest
from helpers import command
from toy_models import deim, gazelle, heads_of_widths, spots

from models import GazelineError
from models.common.boxes import as_boxes, iou
from models.inference.detector import HeadDetector
from models.inference.gaze import GazeModel


def test_gazelle_gets_stretched_bgr_and_fractions(tmp_path):
    found = GazeModel(gazelle(tmp_path / "g.onnx"))(spots(), heads_of_widths([3, 5]))
    assert found.points == pytest.approx(np.tile([0.8, 0.2], (2, 1)), abs=0.01)
    assert found.heatmaps.sum((1, 2)) == pytest.approx([1, 1])
    assert found.in_frame == pytest.approx([0.03, 0.05])


@pytest.mark.parametrize("side", [320, 416, 448, 640])
def test_a_small_head_keeps_one_cell(tmp_path, side):
    heads = as_boxes([(x, 0.5, x + 0.004, 0.504) for x in np.linspace(0, 0.996, 50)])
    _, widths = GazeModel(gazelle(tmp_path / "g.onnx", side)).heatmaps(spots(), heads)
    assert widths == pytest.approx(np.full(50, 0.01))


@pytest.mark.parametrize("heads", ["heads", 1, 4])
def test_a_crowd_keeps_its_order_whatever_count_the_graph_takes(tmp_path, heads):
    model = GazeModel(gazelle(tmp_path / "g.onnx", heads=heads))
    _, widths = model.heatmaps(spots(), heads_of_widths(range(1, 12)))
    assert widths == pytest.approx(np.arange(1, 12) / 100)


def test_a_file_without_inout_says_in_frame_and_a_blank_heatmap_sums_to_one(tmp_path):
    model = GazeModel(gazelle(tmp_path / "g.onnx", inout=False))
    found = model(np.zeros_like(spots()), heads_of_widths([2]))
    assert (found.in_frame[0], found.heatmaps.sum()) == pytest.approx((1, 1))
    with pytest.raises(GazelineError, match="no gaze mask"):
        model.pathways(spots(), heads_of_widths([2]))


def test_deim_gives_one_box_per_head_and_no_other_class(tmp_path):
    head, body = (0.1, 0.2, 0.3, 1.2), (0.5, 0.1, 0.9, 0.9)
    rows = [(0, *body, 1), (7, *head, 0.9), (7, *head, 0.8), (7, *body, 0.3)]
    detector = HeadDetector(deim(tmp_path / "deim_320x320.onnx", rows))
    # One way round, as this graph gives the same box for a mirror image.
    boxes, scores = detector.find(np.full((90, 60, 3), (255, 0, 0), np.uint8), 0.45, [False], None)
    assert boxes == pytest.approx(as_boxes([0.1, 0.2, 0.3, 1])) and scores == pytest.approx([0.9])
    assert not len(detector(np.full((90, 60, 3), (0, 0, 255), np.uint8)).boxes)


def test_a_model_of_the_other_kind_is_refused(tmp_path):
    with pytest.raises(GazelineError, match="not a Gazeline heads model"):
        HeadDetector(gazelle(tmp_path / "g.onnx"))
    with pytest.raises(GazelineError, match="not a Gazeline gaze model"):
        GazeModel(deim(tmp_path / "d.onnx", [(7, 0, 0, 1, 1, 1)]))


def test_evaluate_takes_a_published_file(tmp_path, labels):
    result = command("models", "evaluate", "gaze", labels, "--model", gazelle(tmp_path / "g.onnx"))
    assert result.returncode == 0 and "g.onnx" in result.stdout, result.stderr


def test_mediapipe_finds_a_face_and_grows_it_to_the_head(landmarker, scene):
    detector = HeadDetector(landmarker)
    boxes, _ = detector(scene[:, 512:], 0.5)
    assert len(boxes) == 1 and iou(boxes, as_boxes([0.3, 0.03, 0.6, 0.37]))[0, 0] > 0.6


def test_a_mediapipe_that_reports_to_google_is_refused_before_any_download(tmp_path, monkeypatch):
    (tmp_path / "mediapipe-0.10.35.dist-info").mkdir()
    (tmp_path / "mediapipe-0.10.35.dist-info" / "METADATA").write_text("Version: 0.10.35\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(GazelineError, match=r"0.10.35.*mediapipe==0.10.33"):
        HeadDetector("mediapipe")
