"""`gazeline analyze` on real video files, with the trained weights."""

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
from helpers import PATIENCE_S, command, write_video
from studies import rows

from models.catalogue import WEIGHTS
from models.common.images import read_image, write_image
from realtime.analysis.batch import analyze
from realtime.analysis.store import read_info
from realtime.settings import Settings, load_settings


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
    for table in [*out.glob("[!d]*.csv"), *folder.glob("*.csv")]:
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


def test_blurring_hides_faces_that_were_not_found_and_is_remembered(tmp_path, scene):
    def detail(**options):
        assert not analyze([tmp_path / "a.png"], tmp_path / "o", **options)
        face = read_image(tmp_path / "o/a/overlay.jpg")[85:150, 715:770]
        return cv2.Laplacian(face, cv2.CV_32F).var()

    write_image(tmp_path / "a.png", scene)
    sharp = detail(overlay=True)
    assert detail(blur="heads") < sharp / 5
    assert detail(settings=Settings(heads={"threshold": 1})) > sharp / 2
    assert detail(blur=True) < sharp / 50 and detail(overlay=True, recompute=True) < sharp / 50
    (tmp_path / "masks.toml").write_text("[regions.face]\nbox = [0.6, 0, 0.9, 0.4]")
    assert detail(blur=False, masks=tmp_path / "masks.toml") == 0
    (tmp_path / "a.png").unlink()
    analyze([], tmp_path / "o", blur=True)
    assert not (tmp_path / "o/a/overlay.jpg").exists()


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
    drawn = (folder / "overlay.mp4").read_bytes()
    (folder / "looks.eaf").write_text("corrected")
    (folder / "people.toml").write_text("[people]\nAnn = 1")
    (tmp_path / "t.csv").write_text("trial,start_s,end_s\nfirst,0,0.2")
    analyze([clip], out, trials=tmp_path / "t.csv")
    assert (folder / "sightings.zip").stat().st_mtime_ns == stored
    assert (folder / "looks.edited.eaf").read_text() == "corrected"
    assert (folder / "overlay.mp4").read_bytes() != drawn  # it has the new names
    summary = rows(out / "summary.csv")
    assert {(row["trial"], row["person"]) for row in summary} == {("first", "Ann"), ("first", "2")}


def test_a_users_own_model_counts_by_its_content_also_within_one_process(tmp_path, clip):
    path, store = tmp_path / "model.onnx", tmp_path / "o" / "Zoë 1" / "sightings.zip"
    hashes = set()
    for name in "ab":
        # ONNX is a protocol buffer, and a doc_string at its end replaces the first.
        path.write_bytes((WEIGHTS / "gaze.onnx").read_bytes() + b"\x32\x01" + name.encode())
        assert not analyze([clip], tmp_path / "o", load_settings(model=str(path)))
        hashes.add(read_info(store)["model"]["sha256"])
    assert len(hashes) == 2
    stored = store.stat().st_mtime_ns
    path.unlink()
    assert not analyze([clip], tmp_path / "o") and store.stat().st_mtime_ns == stored


def test_a_killed_batch_resumes(tmp_path, clip, scene):
    long, out = write_video(tmp_path / "long.mp4", [scene] * 40), tmp_path / "o"
    program = "from realtime.cli import main; main()"
    line = [sys.executable, "-c", program, "analyze", clip, long, "--out", out]
    deadline = time.monotonic() + PATIENCE_S
    with subprocess.Popen(line) as process:
        while not list(out.glob("long/result.json")) and time.monotonic() < deadline:
            time.sleep(0.01)
        process.kill()
    first = (out / "Zoë 1/frames.csv").stat().st_mtime_ns
    assert not analyze([clip, long], out)
    assert (out / "Zoë 1/frames.csv").stat().st_mtime_ns == first
    assert len(rows(out / "long/frames.csv")) == 80 and not list(out.rglob(".partial*"))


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
