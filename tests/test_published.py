"""The contracts of published models, pinned with tiny graphs that show what they were given."""

import numpy as np
import onnx
import pytest
from helpers import command

from models import GazelineError
from models.common.boxes import as_boxes, iou
from models.inference.detector import HeadDetector
from models.inference.gaze import GazeModel


def write_graph(path, text):
    header = '<ir_version: 8, opset_import: ["": 17]>\n'
    onnx.save(onnx.parser.parse_model(header + text), path)
    return path


def gazelle(path, side=320, heads="heads", inout=True, gain=1.0):
    """Its heatmap is the blue plane's patches. Its `inout` is a box's width in whole patches."""
    patch = 14 if side == 448 else 16
    outputs = "float[heads, rows, columns] heatmap" + ", float[heads] inout" * inout
    return write_graph(
        path,
        f"""gazelle (float[1, 3, {side}, {side}] image_bgr, float[1, {heads}, 4] bboxes_x1y1x2y2)
            => ({outputs})
            <int64 zero = {{0}}, int64 two = {{2}}, int64[2] last = {{1, 2}}, float full = {{255}},
             float grid = {{{side // patch}}}, float hundred = {{100}}, float gain = {{{gain}}}> {{
            pooled = AveragePool <kernel_shape = [{patch}, {patch}], strides = [{patch}, {patch}]>
                (image_bgr)
            blue = Gather <axis = 1> (pooled, zero)
            scaled = Div (blue, full)
            shaped = Pow (scaled, gain)
            boxes = Gather (bboxes_x1y1x2y2, zero)
            exact = Mul (boxes, grid)
            cells = Round (exact)
            left = Gather <axis = 1> (cells, zero)
            right = Gather <axis = 1> (cells, two)
            width = Sub (right, left)
            inout = Div (width, hundred)
            each = Unsqueeze (inout, last)
            heatmap = Mul (shaped, each)
        }}""",
    )


def deim(path, rows):
    """It gives `rows`, with each score scaled by how blue the picture is."""
    listed = ", ".join(map(str, np.ravel(rows).astype(float)))
    return write_graph(
        path,
        f"""deim (float[N, 3, H, W] input_bgr) => (float[N, {len(rows)}, 6] label_xyxy_score)
            <float[1, {len(rows)}, 6] rows = {{{listed}}}, int64 zero = {{0}},
             float[6] kept = {{255, 255, 255, 255, 255, 0}}, float full = {{255}}> {{
            plane = Gather <axis = 1> (input_bgr, zero)
            blue = ReduceMean (plane)
            factors = Max (blue, kept)
            scaled = Div (factors, full)
            label_xyxy_score = Mul (rows, scaled)
        }}""",
    )


def spots():
    """Blue at the upper right, red at the lower left."""
    image = np.zeros((240, 640, 3), np.uint8)
    image[24:72, 448:576, 0] = image[168:216, 64:192, 2] = 255
    return image


def heads_of_widths(cells):
    return as_boxes([(0.1, 0.4, 0.1 + count / 20, 0.6) for count in cells])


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
