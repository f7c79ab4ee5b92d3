"""What the sessions of `stories.py` left behind."""

import json
import shutil
import sys

import numpy as np
import pytest
from helpers import command
from real_lab import CONDITIONS
from stories import crosses_alone, interrupted, network_camera, plain, real_lab, windows
from virtual_study import NAME, Study, changed_settings, exact

from calibration.geometry.rigid import rms
from calibration.recording.build import build_outputs
from calibration.recording.folder import Recording
from calibration.rig import Rig
from calibration.simulator.people import Truth
from calibration.simulator.score import score
from models.common.images import read_image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process limits")


def after(story):
    return pytest.mark.parametrize("study", [story], indirect=True)


@after(plain)
def test_labels_match_the_simulators_truth(study):
    rows, summary = study.rows(), study.summary()
    assert study.status == 0 and summary.complete and study.is_true()
    assert {(row["pose"], row["target"]) for row in rows} == {
        (pose, target) for pose in ("left", "right") for target in "123"
    }
    assert {row["subject"] for row in rows} == {NAME} and summary.invalid["settling"]
    assert read_image(study.folder / rows[-1]["image"]).shape == (256, 320, 3)
    assert summary.blocks[0].head_yaw_deg == pytest.approx(30, abs=3)
    assert score(study.folder).gaze_rms_deg < summary.error_deg < 0.5


@after(plain)
def test_what_was_published_live_is_what_is_built_again(study):
    rows = {row["frame"]: row for row in study.rows()}
    for fields in study.published:
        row = rows[str(fields["frame"])]
        assert row == {name: "" if fields[name] is None else str(fields[name]) for name in row}
        assert fields["time"] == pytest.approx(fields["time_s"], abs=0.5)


@after(plain)
def test_the_report_has_its_plots_and_keeps_names_as_text(study):
    page = (study.folder / "report.html").read_text()
    assert "Zoë &amp; O&#39;Neil, 2" in page and page.count("<svg") == 3
    assert f"{study.summary().error_deg:.2f}°" in page and "http" not in page


@after(plain)
def test_build_takes_other_assumptions_and_notices_a_missing_picture(study, tmp_path):
    copy = Study(shutil.copytree(study.folder, tmp_path / NAME).parent)
    (copy.folder / study.rows()[20]["image"]).unlink()
    (tmp_path / "eye.toml").write_text("[eye]\nabove_mm = 10")
    assert command("calibration", "build", copy.folder, "--config", tmp_path / "eye.toml").stdout
    assert score(copy.folder).eye_rms_mm == pytest.approx(10, abs=1.5)
    assert copy.rows()[20]["reason"] == "no_image"
    late = build_outputs(copy.folder, Recording.open(copy.folder), delay_ms=145)[0].labels[0]
    assert late.time_s == pytest.approx(float(study.rows()[0]["time_s"]) - 0.1, abs=1e-3)


@after(interrupted)
def test_a_killed_recording_opens(study):
    assert study.built.returncode == 0 and "unfinished" in study.built.stdout
    assert study.rebuilt[: len(study.killed)] == study.killed
    assert len(study.pictures) - len(study.rebuilt) <= 30  # a second


@after(interrupted)
def test_a_pulled_adapter_ends_with_one_line_and_a_report(study):
    status, said, summary = study.unplugged
    assert status == 1 and "Traceback" not in said
    assert "has gone. What was recorded is kept: go on with --resume." in said
    assert summary.frames > len(study.rebuilt) and not summary.complete


@after(crosses_alone)
def test_a_full_disk_keeps_whole_rows(study):
    status, rows = study.full
    redone = {"valid": "0", "reason": "redone"}
    assert status == 1 and rows and study.rows()[: len(rows)] == [row | redone for row in rows]


@after(interrupted)
def test_resuming_goes_on_from_the_same_cross_and_overwrites_nothing(study):
    rows = study.rows()
    assert study.status == 0 and study.summary().complete and study.is_true()
    assert rows[: len(study.rebuilt)] == study.rebuilt and rows[len(study.rebuilt)]["target"] != "1"
    assert len({row["frame"] for row in rows}) == len(rows)
    assert all(path.read_bytes() == data for path, data in study.pictures.items())


@after(windows)
def test_the_cross_is_where_the_labels_say_and_the_keys_work(study):
    rows, columns = np.nonzero((study.screen == (255, 0, 0)).all(2))
    assert (columns.mean(), rows.mean()) == pytest.approx((0.9 * 1600, 0.1 * 900), abs=1.5)
    assert study.status == 0 and study.summary().invalid["redone"]


@after(real_lab)
def test_the_guided_rig_asks_for_the_screens_size_matches_the_lab_and_is_measured_once(study):
    first, second = study.outcome["rig"], study.outcome["again"]
    assert first["status"] == 0 and first["said"].count("width and height") == 2, first["said"]
    assert first["printed"] == second["printed"] and len(first["printed"].splitlines()) == 5
    assert "Touch" not in second["said"] and "width and height" not in second["said"]
    found, true = Rig.load(study.out / "rig.json"), exact(480, 384, CONDITIONS)
    assert found.lens.focal_px == pytest.approx(true.lens.focal_px, rel=0.005)
    assert found.stylus.tip_mm == pytest.approx(true.stylus.tip_mm, abs=0.5)
    assert found.camera.position_mm == pytest.approx(true.camera.position_mm, abs=3)
    assert found.camera.rotation_vector == pytest.approx(true.camera.rotation_vector, abs=0.004)
    assert found.screen.point([1, 1]) == pytest.approx(true.screen.point([1, 1]), abs=1)
    assert found.screen.true_size_mm == (886, 498) and not found.simulated
    assert -10 < found.delay.delay_ms - true.delay.delay_ms < 200  # a busy machine adds to it


@after(real_lab)
def test_a_real_labs_labels_are_true_and_ctrl_c_ends_with_a_report(study):
    record, summary = study.outcome["record"], study.summary()
    assert record["status"] == 0 and "unfinished" in record["printed"], record["said"]
    assert "moved within the eyes' reach: 2." in record["said"] and summary.check
    rows = study.rows()
    valid = [n for n, row in enumerate(rows) if row["valid"] == "1"]
    labels = np.array([[rows[n][name] for name in Truth._fields] for n in valid], float)
    errors = labels - np.array(study.outcome["truths"])[valid]
    assert {rows[n]["target"] for n in valid} == {"1", "2"}
    assert rms(errors[:, :2]) < min(0.3, summary.error_deg)


@after(real_lab)
def test_a_real_labs_unit_is_left_as_found(study):
    for run in ("rig", "record"):
        assert not changed_settings(study.outcome["unit"], study.outcome[run]["unit"])


@after(crosses_alone)
def test_without_a_tracker_frames_get_the_cross_and_no_angles(study):
    rows, summary = study.rows(), study.summary()
    assert study.status == 0 and summary.complete and "begun without a tracker" in study.refused
    valid = {(r["take"], r["screen_x"], r["yaw_deg"]) for r in rows if r["valid"] == "1"}
    assert valid == {("2", "0.9", "")} and {"redone", "settling"} <= set(summary.invalid)
    assert "Not tracker-verified" in (study.folder / "report.html").read_text()
    assert "has no angles" in command("calibration", "baselines", study.out, cwd=study.out).stderr


@after(network_camera)
def test_a_network_camera_and_the_space_bar_are_enough_to_record(study):
    assert study.status == 0 and study.summary().complete and not study.summary().simulated
    assert {row["screen_x"] for row in study.rows() if row["valid"] == "1"} == {"0.9"}
    assert study.camera not in (study.folder / "recording.json").read_text()
    assert "Blinks could not be looked for" in study.said  # with neither tracker nor landmarker


@after(plain)
def test_a_header_with_no_tracker_key_means_a_tracked_recording(study, tmp_path):
    folder = shutil.copytree(study.folder, tmp_path / "old")
    fields = json.loads((folder / "recording.json").read_text())
    del fields["tracker"]
    (folder / "recording.json").write_text(json.dumps(fields))
    assert build_outputs(folder, Recording.open(folder))[1] == study.summary()
