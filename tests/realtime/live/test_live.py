"""The app as users run it: real processes, sockets and weights."""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import pairwise

import numpy as np
import psutil
import pytest
from helpers import PATIENCE_S, ROOT, command, virtual_screen, write_video

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc and /dev/shm")


def test_a_file_plays_through_and_every_frame_is_accounted_for(start_app, tmp_path, scene):
    clip = write_video(tmp_path / "Ann.mp4", [scene] * 30 + [0 * scene] * 10)
    app = start_app("--source", clip)
    last = app.until("status", state="stopped")
    code, errors = app.finish()
    assert code == 0 and "no display" in errors and "builtin on " in errors
    gaze, heatmaps = app.of("gaze"), app.of("heatmap")
    assert last["processed"] == len(gaze) and last["processed"] + last["dropped"] == 40
    assert [m["seq"] for m in gaze] == list(range(len(gaze)))
    assert [m["frame"] for m in gaze] == [m["frame"] for m in heatmaps]
    assert [m["media_time"] for m in gaze] == pytest.approx([m["frame"] / 25 for m in gaze])
    assert (gaze[0]["frame"], gaze[-1]["frame"]) == (0, 39)
    assert gaze[-1]["time"] - gaze[0]["time"] > 1.4  # at its own rate
    assert {(m["v"], m["run"], m["source"]) for m in app.seen} == {(1, last["run"], "file")}
    for message in gaze:
        ids = [person["id"] for person in message["people"]]
        assert ids == ([1, 2] if message["frame"] < 30 else [])
    levels = np.frombuffer(heatmaps[0]["buffers"][0], np.uint8).reshape(heatmaps[0]["shape"])
    assert heatmaps[0]["ids"] == [1, 2] and levels.max((1, 2)).tolist() == [255, 255]


def test_a_slow_model_skips_frames_and_builds_no_queue(start_app, tmp_path):
    (tmp_path / "slow.toml").write_text("[heads]\ndetector_size = 1400")
    app = start_app("--source", "demo", "--config", "slow.toml", "--duration", 3)
    assert app.until("status", state="stopped")["dropped"] > 0
    assert any(b["frame"] - a["frame"] > 1 for a, b in pairwise(app.of("gaze")))


def test_frame_numbers_keep_rising_when_a_file_loops(start_app, tmp_path, scene):
    app = start_app("--source", write_video(tmp_path / "a.mp4", [scene] * 3), "--loop")
    while (message := app.until("gaze"))["frame"] < 7:
        pass
    assert message["media_time"] == pytest.approx(message["frame"] % 3 / 25)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--source", "97"], "no camera at /dev/video97"),
        (["--source", "gone.mp4"], "gone.mp4 does not exist"),
        (["--source", "demo", "--model", "tiny"], "No gaze model is called 'tiny'"),
        (["--source", "demo", "--device", "cuda"], "cuda is not available.*pip install"),
        (["--bind", "5556"], "Cannot open 5556"),
        (["--duration", "-1"], "duration"),
    ],
)
def test_a_mistake_gives_one_line(start_app, arguments, cause):
    code, errors = start_app("--no-window", *arguments, CUDA_VISIBLE_DEVICES="").finish()
    assert code == 1 and re.fullmatch(f"Error: .*{cause}.*\n", errors)


def test_a_4k_picture_fits_and_reports_its_true_size(start_app, tmp_path, scene):
    large = scene.repeat(4, 0).repeat(4, 1)
    message = start_app("--source", write_video(tmp_path / "a.mp4", [large])).until("gaze")
    assert message["size"] == [4096, 2048] and len(message["people"]) == 2


def test_a_users_own_models_package_does_not_hide_ours(start_app, tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('the wrong models')")
    assert start_app("--source", "demo").until("gaze")["people"]


def test_only_loopback_ports_are_open_and_telemetry_is_off(start_app, address, tmp_path):
    app = start_app("--source", "demo", "--loop", HOME=str(tmp_path), XDG_CACHE_HOME="")
    app.until("gaze")
    control = app.until("status")["control"]
    assert control.startswith("tcp://127.0.0.1:")
    family = [psutil.Process(app.process.pid), *app.children()]
    ends = {"tcp://{}:{}".format(*c.laddr) for process in family for c in process.net_connections()}
    assert ends == {address, control}
    assert not list(tmp_path.iterdir())  # telemetry would keep a device id here


def test_listen_and_the_documented_subscriber(start_app, address):
    start_app("--source", "demo", "--loop")
    lines = command("realtime", "listen", address, "--topic", "gaze", "--count", 2).stdout
    assert [len(json.loads(line)["people"]) for line in lines.splitlines()] == [2, 2]
    page = (ROOT / "docs" / "stream.md").read_text("utf-8")
    for program in re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]:
        line = [sys.executable, "-uc", program.replace("tcp://127.0.0.1:5556", address)]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as subscriber:
            first = subscriber.stdout.readline()
            subscriber.terminate()
        assert re.match(r"1 [(\[]0\.\d+, 0\.\d+", first)


def test_a_broken_display_does_not_stop_the_stream(start_app):
    app = start_app("--source", "demo", "--loop", QT_QPA_PLATFORM="none", DISPLAY="none")
    assert any("No window" in line for line in app.process.stderr)
    assert app.until("status", state="running") and app.process.poll() is None


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb")
def test_the_window_opens_and_q_ends_the_app(start_app):
    with virtual_screen() as display:
        app = start_app("--source", "demo", "--loop", DISPLAY=display)
        app.until("gaze")
        keys = "xdotool search --sync --onlyvisible --name ^Gazeline$ windowfocus --sync key q"
        env = os.environ | {"DISPLAY": display}
        subprocess.run(keys.split(), env=env, check=True, timeout=PATIENCE_S)
        assert app.finish()[0] == 0


def test_doctor_reports_each_part_and_fails_on_a_problem(tmp_path, address):
    config = tmp_path / "a.toml"
    config.write_text(f'source = "demo"\ndevice = "cpu"\nbind = "{address}"')
    result = command("realtime", "doctor", "--config", config)
    assert result.returncode == 0
    assert "run on cpu" in result.stdout and "demo gives 1024 x 512" in result.stdout
    config.write_text(f'source = "gone.mp4"\nbind = "{address}"')
    result = command("realtime", "doctor", "--config", config)
    assert result.returncode == 1 and re.search("problem +source .*gone.mp4", result.stdout)


def test_several_cameras_are_told_apart_and_share_no_id(start_app, tmp_path, scene):
    (tmp_path / "r.toml").write_text('[regions.toy]\nbox = [0, 0, 0.5, 0.5]\nsource = "file"')
    clip = write_video(tmp_path / "a.mp4", [scene[:, :512]] * 25)
    app = start_app("--source", clip, "--source", "demo", "--regions", "r.toml", "--duration", 3)
    assert list(app.until("status", source="file", state="ended")["regions"]) == ["toy"]
    assert app.until("status", source="demo", state="stopped")["regions"] == {}
    ids = {(m["source"], person["id"]) for m in app.of("gaze") for person in m["people"]}
    assert sorted(source for source, _ in ids) == ["demo", "demo", "file"]
    assert sorted(number for _, number in ids) == [1, 2, 3]
