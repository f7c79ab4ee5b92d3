"""Whole sessions in the virtual lab, as processes.

They run in real time and mostly wait, so several run at once, and each test takes its own.
Their heads keep still, so that a busy machine's late frames do not decide the result.
"""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import numpy as np
import psutil
import pytest
from helpers import command, virtual_screen
from PIL import ImageGrab
from virtual_study import NAME, ONE_CROSS, PATIENCE_S, Study, exact, press

from calibration.recording.build import build_outputs
from calibration.recording.folder import Recording
from calibration.rig import Rig
from calibration.simulator.score import score
from models.common.images import read_image
from realtime.client import messages

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process limits")

AT_ONCE = 4


def plain(study):
    address, rig = f"ipc://{study.out}/truth", study.out / "rig.json"
    Rig(simulated=True, **dict(exact())).save(rig)
    with (
        study.recording("--bind", address, "--rig", rig),
        closing(messages(address, ["truth"], timeout_s=PATIENCE_S)) as stream,
    ):
        study.published = [message.fields for message in islice(stream, 60)]


def rig(study):
    (config := study.out / "lab.toml").write_text("[camera]\nwidth = 640\nheight = 512")
    options = ("--simulate", "--no-window", "--config", config)
    study.runs = [command("calibration", "rig", *options, cwd=study.out) for _ in range(2)]


def crosses_alone(study):
    study.record("--no-tracker", protocol=ONE_CROSS + "1.5")
    study.refused = study.record("--resume", "--tracker", protocol="").said
    study.record("--resume", "--redo", "a", protocol="")


def faulty(study):
    faults = ("gap@1", "flip@2", "error@3", "bytes@4")
    study.record(*(f"--fault={fault}" for fault in faults), protocol=ONE_CROSS + "6")


def slipped(study):
    study.record("--fault", "hat@1", protocol=ONE_CROSS + "2")


def loose_receiver(study):
    with study.recording("--fault", "receiver@1", protocol=ONE_CROSS + "600") as process:
        study.until(lambda: any(row["reason"] == "hat_slipped" for row in study.rows()))
        process.terminate()


def interrupted(study):
    """One recording, stopped in three ways and resumed each time."""
    with study.recording() as process:
        study.until(lambda: any(row["target"] == "2" for row in study.rows()))
        process.kill()
    study.killed = study.rows()
    study.pictures = {path: path.read_bytes() for path in study.folder.rglob("*.jpg")}
    with (study.folder / "run-001" / "events.jsonl").open("a") as events:
        events.write('{"kind":"chu')  # as a power cut leaves it
    study.built = command("calibration", "build", study.out)
    study.rebuilt = study.rows()

    study.record("--resume", "--fault", "unplug@1.2")
    study.unplugged = (study.status, study.said, study.summary())

    with study.recording("--resume") as process:
        study.until(lambda: any(row["image"].startswith("run-003") for row in study.rows()))
        process.rlimit(psutil.RLIMIT_FSIZE, (4000, 4000))  # no file can grow beyond that
    study.full = (study.status, study.rows())
    study.record("--resume")


def windows(study):
    protocol = ONE_CROSS + "600\n[display]\nsize = [1600, 900]"
    with virtual_screen() as display, study.recording(protocol=protocol, display=display):
        study.until(study.rows)
        study.screen = np.array(ImageGrab.grab(xdisplay=display))
        press(display, "p")
        study.until_said("Paused")
        press(display, "r")
        study.until(lambda: sum(row["take"] == "2" for row in study.rows()) > 30)
        press(display, "q")


@pytest.fixture(scope="module")
def studies(request, tmp_path_factory):
    """Starts the sessions that the chosen tests name."""
    marks = (item.get_closest_marker("parametrize") for item in request.session.items)
    chosen = {mark.args[1][0] for mark in marks if mark and mark.args[0] == "study"}
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        chosen -= {windows}
    stories = sorted(chosen, key=lambda story: (story not in (interrupted, rig), story.__name__))
    with ThreadPoolExecutor(AT_ONCE) as pool:  # the longest first
        made = {story: Study(tmp_path_factory.mktemp("study")) for story in stories}
        yield {story: (study, pool.submit(story, study)) for story, study in made.items()}


@pytest.fixture
def study(request, studies):
    if request.param not in studies:
        pytest.skip("needs Xvfb and xdotool")
    study, session = studies[request.param]
    session.result()
    return study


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


@after(faulty)
def test_frames_in_a_fault_are_kept_with_the_reason_and_the_rest_stay_true(study):
    summary = study.summary()
    assert {"tracker_gap", "tracker_flip", "tracker_error"} <= summary.invalid.keys()
    assert "hat_slipped" not in summary.invalid and study.is_true()
    assert summary.lost_samples >= 30 and summary.skipped_bytes
    assert all((study.folder / row["image"]).exists() for row in study.rows())


@after(slipped)
def test_a_hat_that_slips_whole_is_found_by_the_check_and_the_block_redone(study):
    rows = study.rows()
    assert {row["reason"] for row in rows if row["take"] == "1"} == {"hat_slipped"}
    assert study.summary().complete and study.is_true()


@after(loose_receiver)
def test_a_receiver_that_moves_shows_at_once_and_a_signal_ends_with_a_report(study):
    first = next(row for row in study.rows() if row["reason"] == "hat_slipped")
    assert float(first["residual_mm"]) > 3
    assert study.status == 0 and "unfinished" in study.said and study.summary().frames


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


@after(interrupted)
def test_a_full_disk_keeps_whole_rows(study):
    status, rows = study.full
    assert status == 1 and study.rows()[: len(rows)] == rows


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
    assert study.status == 0 and study.summary().invalid["redone"] and study.is_true()


@after(rig)
def test_the_guided_rig_matches_the_virtual_one_and_is_measured_once(study):
    first, second = study.runs
    assert first.stdout == second.stdout and len(first.stdout.splitlines()) == 5
    assert "Touch" in first.stderr and "Touch" not in second.stderr
    found, true = Rig.load(study.out / "simulated-rig.json"), exact(640, 512)
    assert found.lens.focal_px == pytest.approx(true.lens.focal_px, rel=0.005)
    assert found.stylus.tip_mm == pytest.approx(true.stylus.tip_mm, abs=0.5)
    assert found.camera.position_mm == pytest.approx(true.camera.position_mm, abs=3)
    assert found.camera.rotation_vector == pytest.approx(true.camera.rotation_vector, abs=0.004)
    assert found.screen.point([1, 1]) == pytest.approx(true.screen.point([1, 1]), abs=1)
    assert found.delay.delay_ms > 0.5 * true.delay.delay_ms  # a busy machine only adds to it


@after(crosses_alone)
def test_without_a_tracker_frames_get_the_cross_and_no_angles(study):
    rows, summary = study.rows(), study.summary()
    assert study.status == 0 and summary.complete and "begun without a tracker" in study.refused
    valid = {(r["take"], r["screen_x"], r["yaw_deg"]) for r in rows if r["valid"] == "1"}
    assert valid == {("2", "0.9", "")} and {"redone", "settling"} <= set(summary.invalid)
    assert "Not tracker-verified" in (study.folder / "report.html").read_text()
    assert "has no angles" in command("calibration", "baselines", study.out, cwd=study.out).stderr


@after(plain)
def test_a_header_with_no_tracker_key_means_a_tracked_recording(study, tmp_path):
    folder = shutil.copytree(study.folder, tmp_path / "old")
    fields = json.loads((folder / "recording.json").read_text())
    del fields["tracker"]
    (folder / "recording.json").write_text(json.dumps(fields))
    assert build_outputs(folder, Recording.open(folder))[1] == study.summary()
