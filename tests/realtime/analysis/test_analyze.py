"""`gazeline analyze` on real video files, with the trained weights."""

import csv
import json
import shutil
import subprocess
import sys
import time

import av
import cv2
import numpy as np
import pympi
import pytest
from helpers import FIXTURES, PATIENCE_S, command, write_video

from models.catalogue import WEIGHTS
from models.common.images import read_image, write_image
from realtime.analysis.batch import analyze
from realtime.analysis.store import read_info
from realtime.settings import load_settings


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def states(out):
    return {row["input"]: row["state"] for row in rows(out / "inputs.csv")}


@pytest.fixture
def clip(tmp_path, scene):
    return write_video(tmp_path / "Zoë 1.mp4", [scene] * 10 + [0 * scene] * 2)


def test_the_command_writes_every_output_and_names_stay_text(tmp_path, scene):
    cameraman, astronaut = np.split(scene, 2, axis=1)
    clip = write_video(
        tmp_path / "Zoë 1.mp4", [cameraman] * 10 + [astronaut] * 10 + [0 * astronaut]
    )
    names = ["=1+1", "<b>"]
    text = "".join(f'[regions."{name}"]\nbox = [0.5, 0.1, 1, 0.7]\n' for name in names)
    (tmp_path / "r.toml").write_text(text)
    result = command("realtime", "analyze", clip, "--out", "o", "--regions", "r.toml", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    out, folder = tmp_path / "o", tmp_path / "o" / "Zoë 1"
    frames = rows(folder / "frames.csv")
    assert [bool(row["person"]) for row in frames] == [True] * 20 + [False]
    assert [float(row["time_s"]) for row in frames[-2:]] == [0.76, 0.8]
    looks = {(r["target_kind"], r["target"], r["end_s"]) for r in rows(folder / "looks.csv")}
    assert looks == {("region", "'=1+1", "0.4"), ("camera", "", "0.8")}
    assert {"'=1+1", "<b>"} < {row["target"] for row in rows(out / "summary.csv")}
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page and "http" not in page.replace("http-eq", "")
    elan = pympi.Eaf(str(folder / "looks.eaf"))
    assert elan.get_annotation_data_for_tier("1")[0] == (0, 400, "=1+1")
    described = {row["column"] for row in rows(out / "dictionary.csv")}
    for table in [*out.glob("[is]*.csv"), *folder.glob("*.csv")]:
        assert set(table.read_text("utf-8").splitlines()[0].split(",")) <= described
    assert not list(folder.glob("overlay*"))
    result = command("realtime", "agree", folder, folder / "looks.eaf", "--json")
    assert json.loads(result.stdout)["kappa"] == 1


def test_awkward_videos_keep_their_times_and_stand_upright(tmp_path, scene):
    times_ms, folder = [0, 20, 250, 270, 1300], tmp_path / "in"
    folder.mkdir()
    write_video(folder / "phone.MOV", [np.rot90(scene).copy()] * 5, times_ms, rotation=-90)
    with av.open(str(folder / "grey.mkv"), "w") as file:
        stream = file.add_stream("ffv1", rate=10, width=1023, height=511, pix_fmt="gray")
        for _ in range(3):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(scene[1:, 1:, 1].copy(), "gray")))
        file.mux(stream.encode())
    write_image(folder / "still.png", scene)
    assert not analyze([folder], tmp_path / "o", overlay=True)
    for name, count in {"phone": 5, "grey": 3, "still": 1}.items():
        frames = rows(tmp_path / "o" / name / "frames.csv")
        heads = np.sort(np.reshape([float(row["head_x1"]) for row in frames], (count, 2)))
        assert heads == pytest.approx(np.tile([0.15, 0.65], (count, 1)), abs=0.05)
    found_s = [float(row["time_s"]) for row in rows(tmp_path / "o/phone/frames.csv")[::2]]
    with av.open(str(tmp_path / "o/phone/overlay.mp4")) as file:
        shown = list(file.decode(video=0))
    assert found_s == [frame.time for frame in shown] == [ms / 1000 for ms in times_ms]
    with av.open(str(tmp_path / "o/grey/overlay.mp4")) as file:
        video = file.streams.video[0].codec_context
        assert (video.name, video.pix_fmt, video.width) == ("h264", "yuv420p", 1024)


def test_blurring_hides_the_face_and_replaces_a_sharp_overlay(tmp_path, scene):
    write_image(tmp_path / "a.png", scene)
    detail = []
    for blur in (False, True):
        analyze([tmp_path / "a.png"], tmp_path / "o", overlay=True, blur=blur)
        face = read_image(tmp_path / "o/a/overlay.jpg")[85:150, 715:770]
        detail.append(cv2.Laplacian(face, cv2.CV_32F).var())
    assert detail[1] < detail[0] / 5


def test_a_broken_file_is_reported_and_a_truncated_one_gives_what_it_has(tmp_path, scene):
    whole = write_video(tmp_path / "whole.mkv", [scene] * 40).read_bytes()
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.mp4").write_bytes(b"not a video")
    (tmp_path / "in/b.mkv").write_bytes(whole[: len(whole) // 2])
    result = command("realtime", "analyze", tmp_path / "in", "--out", tmp_path / "o")
    broken, cut = rows(tmp_path / "o/inputs.csv")
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert (broken["state"], cut["state"]) == ("failed", "done") and 5 < int(cut["frames"]) < 30
    assert "truncated" in cut["note"] and "truncated" in result.stderr


def test_inputs_of_one_name_keep_their_own_folders_also_when_moved(tmp_path, scene):
    for subject, image in {"s1": scene, "s2": scene[:, :512], "s3": 0 * scene}.items():
        write_image(tmp_path / subject / "Cam.png", image)
    out = tmp_path / "o"
    analyze([tmp_path / "s1/Cam.png", tmp_path / "s2/Cam.png"], out)
    analyze([tmp_path / "s3/Cam.png"], out)
    shutil.move(tmp_path / "s1", tmp_path / "moved")
    analyze([tmp_path / "moved"], out)
    people = {row["input"]: row["people"] for row in rows(out / "inputs.csv")}
    assert people == {"s1-Cam": "2", "s2-Cam": "1", "Cam": "0"}


def test_scoring_again_runs_no_model_and_keeps_a_users_edits(tmp_path, clip):
    out, folder = tmp_path / "o", tmp_path / "o" / "Zoë 1"
    analyze([clip], out, overlay=True)
    stored = (folder / "sightings.zip").stat().st_mtime_ns
    (folder / "looks.eaf").write_text("corrected")
    (folder / "people.toml").write_text("[people]\nAnn = 1")
    (tmp_path / "t.csv").write_text("trial,start_s,end_s\nfirst,0,0.2")
    analyze([clip], out, trials=tmp_path / "t.csv")
    assert (folder / "sightings.zip").stat().st_mtime_ns == stored
    assert (folder / "looks.edited.eaf").read_text() == "corrected"
    assert not (folder / "overlay.mp4").exists()  # it had the old names
    summary = rows(out / "summary.csv")
    assert {(row["trial"], row["person"]) for row in summary} == {("first", "Ann"), ("first", "2")}


def test_results_of_other_settings_are_marked_as_outdated(tmp_path, clip, scene):
    out, folder = tmp_path / "o", tmp_path / "o" / "Zoë 1"
    write_image(tmp_path / "a.png", scene)
    analyze([clip, tmp_path / "a.png"], out)
    (folder / "people.toml").write_text("[people]\nAnn = 1")
    analyze([clip], out, load_settings("robot"))
    assert states(out) == {"Zoë 1": "done", "a": "outdated"}
    assert {(r["input"], r["person"]) for r in rows(out / "summary.csv")} == {
        ("Zoë 1", "1"),
        ("Zoë 1", "2"),
    }
    assert "Ann" in (folder / "people.outdated.toml").read_text()
    write_video(clip, [scene] * 3)
    analyze([clip], out, load_settings("robot"))
    assert len(rows(folder / "frames.csv")) == 6


@pytest.fixture
def old_study(tmp_path):
    """Made by release 0.2.0, with its weights. Returns a function that runs it again."""
    shutil.copytree(FIXTURES / "study-v1", tmp_path, dirs_exist_ok=True)

    def run(*more, **options):
        settings = load_settings(regions=str(tmp_path / "regions.toml"))
        assert not analyze([tmp_path / "clip.mp4", *more], tmp_path / "study", settings, **options)

    return run


def test_an_upgrade_changes_no_result_and_scoring_again_keeps_the_looks(tmp_path, old_study):
    folder = tmp_path / "study" / "clip"
    before = {path: path.read_bytes() for path in folder.iterdir() if path.name != "result.json"}
    frames, looks = rows(folder / "frames.csv"), rows(folder / "looks.csv")
    old_study()
    assert all(path.read_bytes() == content for path, content in before.items())
    (folder / "people.toml").write_text("[people]\nAnn = 1  # with a note")
    old_study(overlay=True)
    assert (folder / "sightings.zip").read_bytes() == before[folder / "sightings.zip"]
    assert rows(folder / "looks.csv") == looks
    unknown = dict.fromkeys(["direction_x", "direction_y", "direction_z", "at_camera"], "")
    assert rows(folder / "frames.csv") == [row | unknown for row in frames]
    assert "camera" not in {row["target_kind"] for row in rows(folder / "summary.csv")}


def test_old_and_new_weights_are_told_apart_until_recomputed(tmp_path, old_study, clip, caplog):
    def weights():
        return {row["weights"] for row in rows(tmp_path / "study" / "summary.csv")}

    old_study(clip)
    assert len(weights()) == 2 and "--recompute" in caplog.text
    old_study(recompute=True)
    assert len(weights()) == 1 and set(states(tmp_path / "study").values()) == {"done"}
    assert all(row["at_camera"] for row in rows(tmp_path / "study/clip/frames.csv"))


def test_a_users_own_model_counts_by_its_content_also_within_one_process(tmp_path, clip):
    path, store = tmp_path / "model.onnx", tmp_path / "o" / "Zoë 1" / "sightings.zip"
    hashes = set()
    for name in "ab":
        # ONNX is a protocol buffer, and a doc_string at its end replaces the first.
        path.write_bytes((WEIGHTS / "gaze.onnx").read_bytes() + b"\x32\x01" + name.encode())
        assert not analyze([clip], tmp_path / "o", load_settings(model=str(path)))
        hashes.add(read_info(store)["model"]["sha256"])
    assert len(hashes) == 2


def test_a_killed_batch_resumes(tmp_path, clip, scene):
    long, out = write_video(tmp_path / "long.mp4", [scene] * 100), tmp_path / "o"
    program = "from realtime.cli import main; main()"
    line = [sys.executable, "-c", program, "analyze", clip, long, "--out", out]
    deadline = time.monotonic() + PATIENCE_S
    with subprocess.Popen(line) as process:
        while not list(out.glob("long/.partial-sightings*")) and time.monotonic() < deadline:
            time.sleep(0.01)
        process.kill()
    first = (out / "Zoë 1/frames.csv").stat().st_mtime_ns
    assert not analyze([clip, long], out)
    assert (out / "Zoë 1/frames.csv").stat().st_mtime_ns == first
    assert len(rows(out / "long/frames.csv")) == 200 and not list(out.rglob(".partial*"))


def test_a_cluster_gives_the_same_results(tmp_path, clip, scene):
    from distributed import LocalCluster

    write_image(tmp_path / "a.png", scene)
    (tmp_path / "bad.mp4").touch()
    inputs = [clip, tmp_path / "a.png", tmp_path / "bad.mp4"]
    here = analyze(inputs, tmp_path / "here")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        assert analyze(inputs, tmp_path / "there", cluster=cluster.scheduler_address) == here
    for name in ("summary.csv", "inputs.csv", "Zoë 1/frames.csv", "a/frames.csv"):
        assert rows(tmp_path / "here" / name) == rows(tmp_path / "there" / name)
