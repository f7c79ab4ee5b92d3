"""The looks measure, and the labels that it reads."""

import json

import numpy as np
import pytest
from helpers import command, write_video

from models import GazelineError
from models.common.boxes import as_boxes
from models.data.cases import GazeCase, photo_of, size_of
from models.data.datasets import read_gaze
from models.data.native import write_labels
from models.evaluation.looks import HeadPrediction, answer, summarise
from realtime.analysis.batch import analyze

A, B, C = as_boxes([(0, 0, 0.2, 0.2), (0.4, 0, 0.6, 0.2), (0.8, 0, 1, 0.2)])
CAMERAMAN, ASTRONAUT = [0.15, 0.12, 0.27, 0.39], [0.65, 0.03, 0.8, 0.37]


def test_figures_worked_out_by_hand(tmp_path):
    def outcome(number, labels, call, target_head=None, in_frame=0.9, head=A):
        case = GazeCase(tmp_path / str(number), A, A[:2], np.zeros((1, 2)), **labels)
        return answer(
            case, [HeadPrediction(head, call, target_head, in_frame, np.array([1, 0, 0]))]
        )

    at_b = {"in_frame": True, "target_head": B, "direction": np.array([0, 1, 0])}
    at_lens = {"in_frame": False, "at_camera": True}
    rows = [
        (at_b, "person", B),
        (at_b, "person", C),
        (at_b, "camera", None, 0.2),
        (at_b, "unsure"),
        (at_lens, "camera", None, 0.1),
        (at_lens, "out_of_frame", None, 0.3),
        ({"in_frame": True}, "person", B),
        ({"in_frame": True}, "other", None, 0.9, B),
    ]
    scores = summarise([outcome(number, *row) for number, row in enumerate(rows)])
    expected = {"right": 2 / 8, "wrong": 4 / 8, "unsure": 1 / 8, "not_found": 1 / 8}
    expected |= {"person_precision": 1 / 3, "camera_precision": 1 / 2, "camera_recall": 1 / 2}
    expected |= {"out_ap": (1 + 2 / 3) / 2, "direction_deg": 90}
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert scores["intervals"]["right"][0] < 0.25 < scores["intervals"]["right"][1]


@pytest.fixture
def cases(tmp_path, scene):
    (tmp_path / "inputs").mkdir()
    write_video(tmp_path / "inputs" / "a.mp4", [0 * scene] * 2 + [scene] * 6)
    entries = [
        {"frame": 7, "head": ASTRONAUT, "kind": "camera"},
        {"frame": 7, "head": CAMERAMAN, "kind": "out_of_frame", "direction": "left"},
        {"frame": 1, "head": CAMERAMAN, "kind": "other", "point": [0.3, 0.3]},
    ]
    (tmp_path / "looks.json").write_text(json.dumps([{"file": "a.mp4"} | e for e in entries]))
    return tmp_path / "looks.json"


def test_stills_and_a_study_are_scored_alike(tmp_path, cases):
    analyze([tmp_path / "inputs"], tmp_path / "study")
    for options in ([], ["--study", tmp_path / "study"]):
        result = command("models", "evaluate", "looks", cases, "--json", *options)
        scores = json.loads(result.stdout)
        assert (scores["cases_not_detected"], scores["camera_recall"]) == (1, 1)
        assert scores["right"] == pytest.approx(1 / 3)
    assert "Eye contact, recall" in command("models", "evaluate", "looks", cases).stdout
    result = command("models", "evaluate", "looks", cases, "--study", tmp_path)
    assert result.returncode == 1 and "frames.csv" in result.stderr
    assert "Traceback" not in result.stderr


def test_labels_keep_their_frame_window_and_kind(tmp_path, cases):
    entry = {"image": "inputs/a.mp4", "frame": 3, "window": [0, 0, 512, 400], "head": CAMERAMAN}
    entry |= {"gaze": [[0.7, 0.2]], "target_head": ASTRONAUT, "direction": [1, 0, 0], "guess": True}
    (tmp_path / "a.json").write_text(json.dumps([entry]))
    write_labels(tmp_path / "b.json", read_gaze(tmp_path / "a.json") + read_gaze(cases))
    first, *others = read_gaze(tmp_path / "b.json")
    assert (first.kind, first.is_guess, first.direction.tolist()) == ("person", True, [1, 0, 0])
    assert photo_of(first).shape[1::-1] == size_of(first) == (512, 400) and photo_of(first).any()
    assert [case.kind for case in others] == ["camera", "out_of_frame", "other"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"frame": 8}, "has no frame 8"),
        ({"kind": "lens"}, "kind"),
        ({"kind": "other"}, "needs a point"),
        ({"kind": "person", "point": [0, 0]}, "target_head"),
    ],
)
def test_a_bad_label_is_named(cases, change, cause):
    cases.write_text(json.dumps([json.loads(cases.read_text())[0] | change]))
    with pytest.raises(GazelineError, match=f"line 1: .*{cause}"):
        photo_of(read_gaze(cases)[0])
