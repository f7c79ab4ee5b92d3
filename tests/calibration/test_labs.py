"""Imperfect labs, through the real procedures in virtual time."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import FIXTURES

from calibration.commands.record import build
from calibration.geometry.delay import Delay
from calibration.recording.build import build_outputs
from calibration.recording.folder import Recording
from calibration.report.budget import columns
from calibration.report.summary import Summary
from calibration.rig import Rig
from calibration.settings import load_settings
from calibration.simulator.conditions import Conditions
from calibration.simulator.score import score
from calibration.simulator.virtual_lab import VirtualLab, exact_rig
from calibration.stepped import stepped_recording, stepped_rig
from models.common.errors import GazelineError
from models.eyes.geometry import angular_error_deg

FRONTAL = [{"name": "a", "yaw_deg": 0}]


def lab(*faults, conditions=None, width=320, fps=15, **protocol):
    camera = {"width": width, "height": width * 4 // 5, "fps": fps}
    usual = {"crosses": [[0.9, 0.1]], "loops": 1, "poses": FRONTAL}
    settings = load_settings(None, camera=camera, protocol=usual | protocol)
    return settings, VirtualLab(settings, faults, conditions=conditions)


def recorded(folder, *faults, **more):
    settings, virtual = lab(*faults, **more)
    return stepped_recording(settings, virtual, exact_rig(virtual.camera), folder / "s")


def rows_in(folder):
    return list(csv.DictReader((folder / "s" / "labels.csv").read_text().splitlines()))


def is_true(folder):
    found = score(folder / "s")
    return found.gaze_rms_deg < 0.3 and found.eye_rms_mm < 3


def measured_again(folder, settings, virtual, *steps):
    Rig(simulated=True, **dict(exact_rig(virtual.camera))).save(folder / "rig.json")
    return stepped_rig(settings, virtual, folder / "rig.json", *steps)


def bent_by(field, **conditions):
    """A lab whose tracker reports `field(place)`, in the room's axes."""

    class Bent(Conditions):
        def bent(self, place, axes):
            return field(place), axes

    return Bent(**conditions)


def test_a_screen_that_measures_too_large_is_refused_with_its_worst_line(tmp_path):
    conditions = bent_by(lambda place: place * [1.047, 1, 1], screen_mm=(531, 299))
    with pytest.raises(
        GazelineError, match=r"(top|bottom) edge measures 55\d mm and is 531.* metal"
    ):
        measured_again(tmp_path, *lab(conditions=conditions), "screen")
    assert Rig.load(tmp_path / "rig.json").screen.size_mm == pytest.approx((531, 299))


def test_boards_that_measure_wrong_are_refused_with_the_worst_one(tmp_path):
    conditions = bent_by(lambda place: place * [1, 1, 1.05])  # in depth, which no one board shows
    with pytest.raises(GazelineError, match=r"most on board \d, by \d+ mm.* metal"):
        measured_again(tmp_path, *lab(conditions=conditions, width=480, fps=8), "camera")


def test_metal_too_slight_to_refuse_is_in_the_estimate(tmp_path):
    settings, virtual = lab(conditions=Conditions(seed=2, metal_mm=4), width=480, fps=8)
    rig = measured_again(tmp_path, settings, virtual, "camera", "screen")
    summary = stepped_recording(settings, virtual, rig, tmp_path / "s")
    assert 0.3 < score(tmp_path / "s").gaze_rms_deg < 1.5 * summary.error_deg
    assert summary.error_budget_deg["Bent field"] > 0.2


@pytest.mark.parametrize(
    ("moved", "message"),
    [
        ({"camera_turned_deg": (0, 0.7, 0)}, r"camera has moved.* 0\.7° .*--redo camera"),
        ({"camera_turned_deg": (0, 0, 2)}, r"camera has moved.* turned by [12]\.\d°"),
        ({"screen_moved_mm": (0, 0, 10)}, r"screen has moved.* 1[01] mm .*--redo screen"),
    ],
)
def test_a_camera_or_screen_that_was_moved_is_noticed_before_anything_is_kept(
    tmp_path, moved, message
):
    with pytest.raises(GazelineError, match=message):
        recorded(tmp_path, conditions=replace(Conditions(), **moved), fps=8)
    assert not list(tmp_path.iterdir())


def test_a_turned_head_is_asked_only_for_looks_that_it_can_make(tmp_path):
    crosses, poses = [[0.05, 0.1], [0.95, 0.1], [0.95, 0.9]], [{"name": "l", "yaw_deg": 30}]
    summary = recorded(tmp_path, crosses=crosses, poses=poses, seconds=0.8)
    places = {row["target"]: (row["screen_x"], row["screen_y"]) for row in rows_in(tmp_path)}
    assert places["1"] == ("0.05", "0.1") and float(places["2"][0]) < 0.6 > float(places["3"][0])
    assert set(summary.invalid) == {"settling"} and is_true(tmp_path)


def test_an_old_recordings_looks_out_of_reach_become_invalid(tmp_path, monkeypatch):
    """Earlier releases showed the protocol's own crosses, and stored no place."""
    monkeypatch.setattr("calibration.recording.hat.reachable_crosses", lambda asked, *_: asked)
    poses = [{"name": "l", "yaw_deg": 30}]
    recorded(tmp_path, crosses=[[0.5, 0.5], [0.95, 0.5]], poses=poses, seconds=0.8)
    journal = tmp_path / "s" / "run-001" / "events.jsonl"
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    old = ({key: event[key] for key in event if key not in ("place", "check")} for event in events)
    journal.write_text("".join(f"{json.dumps(event)}\n" for event in old))
    build_outputs(tmp_path / "s", Recording.open(tmp_path / "s"))
    reasons = {(row["target"], row["reason"]) for row in rows_in(tmp_path)}
    assert reasons == {("1", "settling"), ("1", ""), ("2", "settling"), ("2", "out_of_reach")}


def test_a_head_that_turns_nods_and_rolls_is_labelled_truly_by_a_late_camera(tmp_path):
    recorded(tmp_path, "late", poses=[{"name": "free"}], seconds=6)
    labels = build_outputs(tmp_path / "s", Recording.open(tmp_path / "s"))[0].labels
    valid = [label for label in labels if label.valid]
    heads = columns(valid, "head_yaw_deg", "head_pitch_deg", "head_roll_deg")
    assert len(labels) in (90, 91) and len(valid) > 30 and is_true(tmp_path)
    assert np.ptp(heads, axis=0).min() > 10
    assert angular_error_deg(heads[:, :2], columns(valid, "yaw_deg", "pitch_deg")).max() < 50.01
    assert {label.reason for label in labels} == {"", "settling", "out_of_reach"}


@pytest.mark.parametrize("stored", [None, Delay(delay_ms=399.5, error_ms=0, correlation=0.9)])
def test_a_delay_that_the_rig_lacks_is_measured_at_the_sitting(tmp_path, stored):
    settings, virtual = lab("late", fps=8, seconds=1)
    rig = exact_rig(virtual.camera).model_copy(update={"delay": stored})
    summary = stepped_recording(settings, virtual, rig, tmp_path / "s")
    assert summary.rig.delay.delay_ms == pytest.approx(500, abs=5) and is_true(tmp_path)


def blinks_in(folder):
    """The seconds since the first frame of those that are marked."""
    times_s = np.array([(float(r["time_s"]), r["reason"] == "blink") for r in rows_in(folder)])
    return (times_s[:, 0] - times_s[0, 0])[times_s[:, 1] == 1]


def test_a_blink_is_invalid_and_no_other_frame_is(tmp_path):
    recorded(tmp_path, "blink@1", width=640, fps=30, seconds=2)
    marked_s = blinks_in(tmp_path)
    assert 0.9 < marked_s.min() < 1.01 and 1.2 < marked_s.max() < 1.35
    assert np.diff(marked_s).max() < 0.04


def test_frames_in_a_fault_are_kept_with_the_reason_and_the_rest_stay_true(tmp_path):
    summary = recorded(tmp_path, "gap@1", "flip@2", "error@3", "bytes@4", seconds=6)
    assert {"tracker_gap", "tracker_flip", "tracker_error"} <= summary.invalid.keys()
    assert "hat_slipped" not in summary.invalid and is_true(tmp_path)
    assert summary.lost_samples >= 30 and summary.skipped_bytes
    assert all((tmp_path / "s" / row["image"]).exists() for row in rows_in(tmp_path))


def test_no_frame_is_valid_while_a_station_gives_random_data(tmp_path):
    summary = recorded(tmp_path, "random@1", seconds=3)
    assert summary.invalid["tracker_error"] > 10 and summary.valid > 10 and is_true(tmp_path)


@pytest.mark.parametrize("fault", ["hat@1", "receiver@1"])
def test_a_hat_or_receiver_that_slips_is_found_and_the_block_redone(tmp_path, fault):
    summary = recorded(tmp_path, fault, fps=8)
    first = [row for row in rows_in(tmp_path) if row["take"] == "1"]
    reasons = {row["reason"] for row in first}
    assert reasons == {"hat_slipped"} or (fault, reasons) == (
        "receiver@1",
        {"hat_slipped", "redone"},
    )
    assert (float(first[-1]["residual_mm"]) > 3) == (fault == "receiver@1")
    assert summary.complete and is_true(tmp_path)


@pytest.fixture
def old_recording(tmp_path):
    shutil.unpack_archive(FIXTURES / "calibration-v1" / "recording.tar.xz", tmp_path, filter="data")
    return tmp_path / "s01"


def test_an_old_recording_is_checked_for_metal_once_the_screens_size_is_given(old_recording):
    def built(size_mm):
        (config := old_recording / "lab.toml").write_text(
            size_mm and f"display.size_mm = {size_mm}"
        )
        build([old_recording], config)
        return Summary.load(old_recording / "summary.json")

    unknown, right, bent = map(built, ["", [1150, 647], [1100, 647]])
    assert right.error_deg < 0.4 < unknown.error_deg and right.valid == unknown.valid == 17
    assert "display.size_mm" in unknown.warnings()[-1] and "etal" not in str(right.warnings())
    assert bent.valid == 0 and "Metal bent the field" in bent.warnings()[-1]


def test_an_old_delay_at_the_edge_of_its_search_gives_no_valid_frame_until_one_is_given(
    old_recording,
):
    journal = old_recording / "run-001" / "events.jsonl"
    first, rest = journal.read_text().split("\n", 1)
    started = json.loads(first)
    true_ms = started["rig"]["delay"]["delay_ms"]
    started["rig"]["delay"] = {"delay_ms": 399.5, "error_ms": 0, "correlation": 0.9}
    journal.write_text(f"{json.dumps(started)}\n{rest}")
    recording = Recording.open(old_recording)
    summary = build_outputs(old_recording, recording)[1]
    assert summary.valid == 0 and "--delay-ms" in str(summary.warnings())
    assert build_outputs(old_recording, recording, true_ms)[1].valid == 17
