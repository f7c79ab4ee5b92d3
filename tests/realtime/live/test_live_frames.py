"""Frames in and out, tracked regions and the window, from the running app."""

import os
import shutil
import subprocess
import sys
import time
from itertools import pairwise

import cv2
import numpy as np
import pytest
from helpers import PATIENCE_S, virtual_screen, with_toy

from realtime.attention.regions import read_regions
from realtime.client import Control, FrameSender, subscribe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sends signals and uses X11")
START_S = 1_000_000.25


class Robot:
    """Pushes one frame at a time, turned as its camera is, and reads the result."""

    def __init__(self, app, sender):
        self.app, self._sender, self.time_s = app, sender, START_S

    def show(self, image):
        self.time_s += 0.1
        self._sender.send(np.rot90(image), self.time_s)
        return self.app.until("gaze", time=self.time_s)


def test_a_robot_pushes_frames_and_has_a_toy_tracked(
    start_app, address, tmp_path, scene, toy_tracker
):
    source = f"ipc://{tmp_path}/in"
    app = start_app("--source", source, "--rotate", 90, "--publish-frames", "--record", "a.stream")
    app.until("status", state="waiting", source="pushed")
    with FrameSender(source) as sender:
        robot = Robot(app, sender)
        first = robot.show(scene)
        assert first["size"] == [1024, 512] and len(first["people"]) == 2
        picture = app.of("frame")[-1]
        jpeg = np.frombuffer(picture["buffers"][0], np.uint8)
        assert (picture["time"], picture["frame"]) == (first["time"], first["frame"])
        assert cv2.absdiff(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), scene).mean() < 3

        shots = [with_toy(scene, (0.35 + step / 100, 0.8)) for step in range(8)]
        control = Control(address, timeout_s=PATIENCE_S)
        control.set_regions({"toy": {"box": shots[0][1], "track": True}})
        for image, box in shots:
            assert robot.show(image)["regions"]["toy"] == pytest.approx(box, abs=0.02)
        appeared = app.of("event")[0]
        assert appeared["start"] == pytest.approx(first["time"], abs=1e-3)
        assert appeared["time"] in [message["time"] for message in app.of("gaze")]
        assert robot.show(scene)["regions"] == {"toy": None}

        # A new inference process still knows what the toy looks like.
        max(app.children(), key=lambda child: child.memory_info().rss).kill()
        while "Starting another" not in app.process.stderr.readline():
            pass
        assert robot.show(scene)["regions"] == {"toy": None}
        found = [robot.show(shots[3][0])["regions"]["toy"] for _ in range(8)]
        assert found[-1] == pytest.approx(shots[3][1], abs=0.02)

        while app.of("status")[-1]["state"] != "black":
            robot.show(0 * scene)
    assert all(a["time"] < b["time"] for a, b in pairwise(app.of("gaze")))
    app.process.terminate()
    assert app.finish()[0] == 0 and b"JFIF" not in (tmp_path / "a.stream").read_bytes()


def test_the_demo_has_a_region_and_a_client_outlasts_a_restart(start_app, address, tmp_path):
    (tmp_path / "regions.toml").write_text("[regions.Shelf]\nbox = [0.8, 0, 1.02, 1]")
    app = start_app("--source", "demo", "--loop")
    control = Control(address, timeout_s=PATIENCE_S)
    assert list(next(subscribe(address, timeout_s=PATIENCE_S)).regions) == ["cup"]
    assert list(app.until("status")["regions"]) == ["cup", "Shelf"]
    app.process.terminate()
    assert "Going on with the regions in regions.toml: Shelf" in app.finish()[1]
    again = start_app("--source", "demo", "--loop")
    again.until("status")
    before = time.time()
    control.mark("first")
    assert again.until("event", label="first")["time"] == pytest.approx(before, abs=0.1)


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb")
def test_a_name_is_saved_as_it_is_typed(start_app, tmp_path, toy_tracker):
    (tmp_path / "regions.toml").write_text("# Mine\n[regions.old]\nbox = [0, 0, 0.1, 0.1]\n")
    with virtual_screen() as display:
        app = start_app("--source", "demo", "--loop", DISPLAY=display)
        app.until("gaze")
        for steps in (
            "search --sync --onlyvisible --name ^Gazeline$ windowfocus --sync sleep 0.5 mousemove "
            "--window %1 400 300 mousedown 1 sleep 0.3 mousemove_relative 80 80",
            "sleep 0.3 mouseup 1 sleep 0.3 type Regal_Q2TV",
            "key Tab Return",
        ):
            env = os.environ | {"DISPLAY": display}
            subprocess.run(["xdotool", *steps.split()], env=env, check=True, timeout=PATIENCE_S)
        while not app.until("gaze")["regions"].get("Regal_Q2TV"):
            assert len(app.of("status")) < PATIENCE_S
    regions = read_regions(tmp_path / "regions.toml")
    assert list(regions) == ["old", "Regal_Q2TV"] and regions["Regal_Q2TV"].track
