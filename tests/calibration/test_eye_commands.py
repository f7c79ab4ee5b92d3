"""`baselines`, `fit`, `record` and `run` with MediaPipe's real model, as processes."""

import csv
import json
import shutil
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from helpers import PATIENCE_S, command, write_video
from virtual_study import NAME, SMALL, Study

from calibration.recording.blinks import find_blinks
from calibration.recording.folder import Recording
from calibration.recording.labels import Label
from calibration.settings import LabCamera, Settings, default_settings, load_settings
from calibration.simulator.study import draw_study
from calibration.simulator.virtual_lab import VirtualLab, exact_rig
from calibration.stepped import stepped_recording
from models.common.errors import GazelineError
from models.common.files import sha256_of
from models.common.images import read_image, resize, write_image
from models.eyes.model import EyeModel
from models.eyes.reader import EyeReader
from realtime.client import subscribe
from realtime.video.sources import open_source

METHODS = {
    f"{feature}-{space}" for feature in ("igo", "intensity") for space in ("dct", "pca", "mda")
}
FRONTAL = '[protocol]\nseconds = 0.9\nposes = [{name = "frontal", yaw_deg = 0}]\n'


def calibrate(folder, *arguments):
    result = command("calibration", *arguments, cwd=folder)
    assert result.returncode == 0, result.stderr
    return result


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def lab(landmarker, tmp_path_factory):
    """Three drawn subjects in study.csv, and eye-model.json from them."""
    folder = tmp_path_factory.mktemp("lab")
    draw_study(folder, ["a", "b", "=$c$"], 10, Settings(camera=LabCamera(width=640, height=512)))
    calibrate(folder, "fit", "study.csv")
    return folder


def test_baselines_gives_both_tables_and_ours_holds_across_poses(lab):
    said = calibrate(lab, "baselines", "study.csv", "--json")
    results = json.loads(said.stdout)
    scores, crossed = results["leave_one_out"], results["cross_pose"]
    assert set(scores) == METHODS | {"gazeline"} and "XNNPACK" not in said.stderr
    assert scores["gazeline"]["mae_yaw"] < 0.7 * min(scores[name]["mae_yaw"] for name in METHODS)
    assert scores["gazeline"]["pcc_yaw"] > 0.9 and scores["gazeline"]["pcc_pitch"] > 0.8
    errors = {name: crossed[name]["frontal"]["left"]["mae_yaw"] for name in crossed}
    assert min(errors, key=errors.get) == "gazeline"
    assert results == json.loads((lab / "baselines" / "results.json").read_text())
    assert len(list((lab / "baselines").glob("*.png"))) == 3
    assert rows_of(lab / "baselines" / "predictions.csv")[-1]["subject"] == "'=$c$"


def test_doubtful_pictures_are_shown_and_corrections_are_used(lab, tmp_path):
    shutil.copytree(lab / "a", tmp_path / "a")
    (tmp_path / "t.csv").write_text("".join((lab / "study.csv").read_text().splitlines(True)[:11]))
    first = tmp_path / "a" / "frontal-0000.jpg"
    alone, other = read_image(first), read_image(lab / "b" / "frontal-0003.jpg")
    pair = np.hstack([alone[:, 160:480], resize(other[40:440, 200:440], 320, 533)[:512]])
    write_image(first, pair)
    write_image(tmp_path / "a" / "frontal-0001.jpg", np.zeros_like(alone))
    said = calibrate(tmp_path, "fit", "t.csv").stderr
    assert "1 no_face" in said and "1 two_faces" in said
    table = tmp_path / "landmarks" / "landmarks.csv"
    rows, wrong = rows_of(table), EyeModel.load(tmp_path / "eye-model.json")
    assert (tmp_path / "landmarks" / "landmarks-doubtful-01.jpg").exists() and float(
        rows[0]["nose_x"]
    ) > 0.5

    right = rows_of(lab / "landmarks" / "landmarks.csv")[0]
    rows[0] |= {name: value for name, value in right.items() if name.endswith("_y")}
    rows[0] |= {name: float(x) - 0.25 for name, x in right.items() if name.endswith("_x")}
    rows[1]["use"] = "no"
    with table.open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    assert "Doubtful" not in calibrate(tmp_path, "fit", "t.csv").stderr
    assert not (tmp_path / "landmarks" / "landmarks-doubtful-01.jpg").exists()
    assert EyeModel.load(tmp_path / "eye-model.json").spans[1] < 0.9 * wrong.spans[1]


def test_a_personal_model_never_replaces_the_general_one(lab):
    (lab / "a.csv").write_text("".join((lab / "study.csv").read_text().splitlines(True)[:11]))
    general = (lab / "eye-model.json").read_bytes()
    calibrate(lab, "fit", "a.csv", "--personalise", "eye-model.json")
    for options, message in (
        (["eye-model.json", "--out", "./eye-model.json"], "would replace"),
        (["personal-model.json", "--out", "x.json"], "one person's already"),
        (["eye-model.json", "--out", "a.csv"], "exists and is not an eye model"),
    ):
        assert (
            message
            in command("calibration", "fit", "a.csv", "--personalise", *options, cwd=lab).stderr
        )
    assert (lab / "eye-model.json").read_bytes() == general


def test_a_broken_picture_is_named(lab, tmp_path):
    (tmp_path / "cut.jpg").write_bytes((lab / "a" / "frontal-0000.jpg").read_bytes()[:300])
    (tmp_path / "t.csv").write_text("image,subject,pose,yaw_deg,pitch_deg\ncut.jpg,a,a,1,1")
    said = command("calibration", "fit", "t.csv", cwd=tmp_path).stderr
    assert "t.csv, line 2" in said and "cut.jpg is not a picture" in said


def test_live_a_mirror_negates_yaw_and_keeps_pitch(lab, start_app, address, tmp_path):
    truth = rows_of(lab / "study.csv")[2]  # up, and to the subject's right
    image = read_image(lab / truth["image"])
    small = np.full_like(image, 130)
    small[200:353, 200:392] = resize(image, 192, 153)
    clip = [view for view in (image, image[:, ::-1].copy(), small) for _ in range(25)]
    source = write_video(tmp_path / "clip.mp4", clip)
    start_app("--source", source, "--loop", "--eye-model", lab / "eye-model.json")
    seen = {}
    for frame in islice(subscribe(address, timeout_s=PATIENCE_S), 2000):
        if frame.people and frame.media_time % 1 > 0.3:
            seen[int(frame.media_time)] = frame.people[0]
        if len(seen) == 3:
            break
    plain, mirrored, far = seen[0], seen[1], seen[2]
    assert plain.yaw_deg == pytest.approx(float(truth["yaw_deg"]), abs=6) and plain.yaw_deg < -25
    assert plain.pitch_deg == pytest.approx(float(truth["pitch_deg"]), abs=8)
    assert (-mirrored.yaw_deg, mirrored.pitch_deg) == pytest.approx(
        (plain.yaw_deg, plain.pitch_deg), abs=3
    )
    assert (plain.eye_state, plain.tracker_verified, plain.screen_point) == ("ok", False, None)
    assert (far.eye_state, far.yaw_deg, far.pitch_deg) == ("small", None, None)


def test_real_faces_are_mirrored_too_and_a_profile_gets_no_value(lab, scene, follower):
    reader = EyeReader(lab / "eye-model.json")
    portrait = resize(scene[:256, 580:900], 640, 512)
    plain, mirrored = (
        reader(image, [max(follower(image), key=lambda gaze: gaze.score).head])[0]
        for image in (portrait, portrait[:, ::-1].copy())
    )
    assert (-mirrored.yaw_deg, mirrored.pitch_deg) == pytest.approx(plain[1:3], abs=3)
    profile = resize(scene[:256, 60:380], 640, 512)
    assert reader(profile, [follower(profile)[0].head])[0].yaw_deg is None


def test_real_blinks_get_no_value_even_while_the_eyes_are_half_open(lab, shared, follower):
    reader, states = EyeReader(lab / "eye-model.json"), {}
    pictures = islice(enumerate(open_source(str(shared / "videos" / "close-up.mp4"))), 235, 295)
    for frame, (image, time_s, *_) in pictures:
        states[frame] = reader(image, [follower(image)[0].head], [1], time_s)[0].flaw
    assert [states[frame] for frame in (240, 248, 260, 288, 294)] == [None, "blink"] * 2 + [None]


@pytest.mark.parametrize("tracker", ["--tracker", "--no-tracker"])
def test_a_recording_becomes_a_model_that_is_checked_on_the_next(landmarker, tmp_path, tracker):
    studies = [
        Study(tmp_path / name, 640, GAZELINE_FACE_LANDMARKER=str(landmarker))
        for name in ("first", "second")
    ]
    if tracker == "--tracker":  # in virtual time, which is quicker
        (config := tmp_path / "lab.toml").write_text(SMALL.format(640, 512) + FRONTAL)
        settings = load_settings(config, default_settings(tracker=True, simulate=True))
        virtual = VirtualLab(settings, subject=NAME)
        stepped_recording(settings, virtual, exact_rig(virtual.camera), studies[0].folder)
    else:
        assert studies[0].record(tracker, protocol=FRONTAL).status == 0, studies[0].said
    said = calibrate(tmp_path, "fit", "first", "--frames", 60).stdout
    assert "Not tracker-verified" in said and ("yaw and pitch" in said) == (tracker == "--tracker")
    study = studies[1].record(tracker, "--eye-model", tmp_path / "eye-model.json", protocol=FRONTAL)
    assert study.status == 0 and "Eye model now: off by" in study.said, study.said
    rows = [
        row for row in rows_of(study.folder / "run-001" / "eye-model.csv") if row["error_screen"]
    ]
    assert len(rows) > 10 and np.median([float(row["error_screen"]) for row in rows]) < 0.12
    if tracker == "--tracker":
        assert np.median([float(row["error_deg"]) for row in rows]) < 5
    else:
        assert not any(row["yaw_deg"] for row in rows)
        with pytest.raises(GazelineError, match="eye model is for 640 x 512"):
            EyeReader(tmp_path / "eye-model.json")(np.zeros((360, 640, 3), np.uint8), [])


def test_build_marks_a_real_faces_blinks_and_its_closed_eyes(landmarker, shared, tmp_path):
    """The clip's eyes are shut until frame 140, and it blinks at 153, 202, 248, 288 and 386."""
    (tmp_path / "run-001").mkdir()
    labels = []
    for frame, (image, *_) in islice(
        enumerate(open_source(str(shared / "videos" / "close-up.mp4"))), 108, 396
    ):
        write_image(tmp_path / (name := f"run-001/{frame}.jpg"), image)
        label = Label(name, "s", "a", target=frame // 36, valid=1, frame=frame)
        labels.append(label._replace(time_s=frame / 24))
    recording = Recording(subject="s", simulated=False, tracker=False, settings=Settings())
    frames, unread = find_blinks(tmp_path, recording, labels, {})
    assert {*range(108, 140), 153, 202, 248, 288, 386} <= frames and not unread
    assert len(frames - {*range(108, 144)}) < 0.2 * (396 - 144)


def test_a_wrong_model_or_landmarker_is_named(lab, start_app, tmp_path):
    status, said = start_app("--source", "demo", "--eye-model", lab / "study.csv").finish()
    assert status == 1 and "study.csv is not an eye model" in said
    wrong = {"GAZELINE_FACE_LANDMARKER": str(lab / "study.csv")}
    status, said = start_app(
        "--source", "demo", "--eye-model", lab / "eye-model.json", **wrong
    ).finish()
    assert status == 1 and said.strip().endswith("is not MediaPipe's face_landmarker.task.")


INLET = """
import json, pylsl
inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "Gazeline file eyes", 1, 60)[0])
while (sample := inlet.pull_sample(60)[0])[1] != sample[1]:
    pass
print(json.dumps(sample))
"""


def test_the_angles_reach_lab_streaming_layer(lab, start_app, lsl_on_loopback, tmp_path):
    image = read_image(lab / rows_of(lab / "study.csv")[2]["image"])
    source = write_video(tmp_path / "clip.mp4", [image] * 25)
    model = lab / "eye-model.json"
    app = start_app("--source", source, "--loop", "--lsl", "--eye-model", model)
    assert app.until("status", state="running")["eye_model_sha256"] == sha256_of(model)
    said = subprocess.check_output([sys.executable, "-c", INLET], timeout=2 * PATIENCE_S)
    person, yaw, pitch, x, _ = json.loads(said)
    assert person == 1 and yaw < -25 and pitch > 20 and np.isnan(x)
