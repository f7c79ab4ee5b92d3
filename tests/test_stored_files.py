"""What an earlier release stored still opens, with the same values. See fixtures/README.md."""

import csv
import json
import lzma
import shutil
import subprocess
import sys
from contextlib import closing

import msgpack
import numpy as np
import pytest
from helpers import FIXTURES, PATIENCE_S, command

from calibration.eyes.landmarks import COORDINATES, Landmarks
from calibration.rig import Rig
from models import GazeFollower
from models.common.boxes import as_boxes
from models.eyes.model import EyeModel
from realtime.client import subscribe
from realtime.transport.recording import read_recording

LAB, STREAM = FIXTURES / "calibration-v1", FIXTURES / "stream-v1" / "demo.stream"


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def contains(loaded, stored):
    """Whether every stored value is there. A later version may add keys."""
    if isinstance(stored, dict):
        return all(key in loaded and contains(loaded[key], stored[key]) for key in stored)
    return loaded == stored


@pytest.fixture
def landmarks():
    _, made_by = np.load(LAB / "landmarks" / "landmarks-cache.npz")["made_by"]
    return Landmarks(LAB / "landmarks", str(made_by))


def test_a_stream_recording_reads_whole_and_replays_to_the_client(address):
    with STREAM.open("rb") as file:
        _, *entries = msgpack.Unpacker(file)
    assert [[s, *message.pack()] for s, message in read_recording(STREAM)] == entries
    stored = [msgpack.unpackb(entry[2]) for entry in entries if entry[1] == b"gaze"]
    program = "from realtime.cli import main; main()"
    with (
        subprocess.Popen([sys.executable, "-c", program, "replay", STREAM, "--bind", address]),
        closing(subscribe(address, max_lag_s=None, timeout_s=PATIENCE_S)) as stream,
    ):
        frames = [next(stream) for _ in stored]
    assert len(frames) == 24
    for frame, fields in zip(frames, stored, strict=True):
        assert (frame.frame, frame.time) == (fields["frame"], fields["time"])
        for person, was in zip(frame.people, fields["people"], strict=True):
            assert [person.id, *person.point] == [was["id"], *was["point"]]
            assert person.target._asdict() == was["target"] and person.direction is None
    assert frames[0].people[0].heatmap.sum() == pytest.approx(1)


def test_an_exported_model_gives_the_same_heatmaps(tmp_path, scene):
    path, stored = tmp_path / "gaze.onnx", np.load(FIXTURES / "model-v1" / "values.npz")
    path.write_bytes(lzma.decompress((FIXTURES / "model-v1" / "gaze.onnx.xz").read_bytes()))
    follower = GazeFollower(path, "cpu")
    heads = as_boxes([(0.15, 0.12, 0.27, 0.39), (0.65, 0.03, 0.8, 0.37)])
    heatmaps, in_frame = follower.model.heatmaps(scene, heads)
    assert heatmaps == pytest.approx(stored["heatmaps"], abs=1e-3)
    assert in_frame == pytest.approx(stored["in_frame"], abs=1e-3)
    assert len(follower(scene, heads)) == 2


@pytest.mark.parametrize(("kind", "name"), [(Rig, "rig.json"), (EyeModel, "eye-model.json")])
def test_a_rig_and_an_eye_model_keep_every_value(kind, name):
    stored = json.loads((LAB / name).read_text("utf-8"))
    del stored["version"]
    assert contains(kind.load(LAB / name).model_dump(mode="json"), stored)


def test_a_calibration_recording_builds_the_same_labels(tmp_path):
    shutil.unpack_archive(LAB / "recording.tar.xz", tmp_path, filter="data")
    labels = tmp_path / "s01" / "labels.csv"
    stored = rows_of(labels)
    labels.unlink()
    built = command("calibration", "build", labels.parent)
    assert built.returncode == 0, built.stderr
    assert sum(row["valid"] == "1" for row in stored) == 17
    for row, was in zip(rows_of(labels), stored, strict=True):
        assert contains(row, {name: was[name] for name in was if name != "version"})


def test_a_landmarks_table_keeps_every_point(landmarks):
    rows = rows_of(landmarks.table)
    assert len(rows) == len(landmarks.found) == 40
    for (key, entry), row in zip(landmarks.entries.items(), rows, strict=True):
        assert entry.five.ravel().tolist() == [float(row[name]) for name in COORDINATES]
        assert landmarks.found[key].face.five == pytest.approx(entry.five, abs=1e-4)


def test_an_eye_model_gives_the_same_angles_and_screen_points(landmarks):
    model = EyeModel.load(LAB / "eye-model.json")
    stored = json.loads((LAB / "eye-values.json").read_text("utf-8"))
    for found, (flaw, yaw, pitch, point, _) in zip(landmarks.found.values(), stored, strict=True):
        gaze = model(found.face)
        assert gaze[:3] == pytest.approx((flaw, yaw, pitch))
        assert gaze.screen_point == pytest.approx(point and tuple(point))
