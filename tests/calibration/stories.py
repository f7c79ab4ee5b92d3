"""Whole sessions in real time, as processes. `conftest.py` starts them for the tests.

Their heads keep still, so that a busy machine's late frames do not decide the result.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice

import numpy as np
import psutil
from helpers import command, mjpeg_camera, virtual_screen
from PIL import ImageGrab
from virtual_study import NO_DOWNLOAD, ONE_CROSS, PATIENCE_S, exact, press

from calibration.rig import Rig
from realtime.client import messages


def real_lab(study):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-m", "real_lab", study.out], env=env, check=True)
    study.outcome = json.loads((study.out / "outcome.json").read_text())


def plain(study):
    address, rig = f"ipc://{study.out}/truth", study.out / "rig.json"
    Rig(simulated=True, **dict(exact())).save(rig)
    with (
        study.recording("--bind", address, "--rig", rig),
        closing(messages(address, ["truth"], timeout_s=PATIENCE_S)) as stream,
    ):
        study.published = [message.fields for message in islice(stream, 60)]


def crosses_alone(study):
    """With no tracker: stopped by a full disk, finished, and recorded again."""
    with study.recording("--no-tracker", protocol=ONE_CROSS + "2") as process:
        study.until(study.rows)
        process.rlimit(psutil.RLIMIT_FSIZE, (1500, 1500))  # no file can grow beyond that
    study.full = (study.status, study.rows())
    study.refused = study.record("--resume", "--tracker", protocol="").said
    study.record("--resume", "--redo", "a", protocol="")


def interrupted(study):
    """One recording, stopped in two ways and resumed each time."""
    with study.recording() as process:
        study.until(lambda: any(row["target"] == "2" for row in study.rows()))
        process.kill()
    study.killed = study.rows()
    study.pictures = {path: path.read_bytes() for path in study.folder.rglob("*.jpg")}
    with (study.folder / "run-001" / "events.jsonl").open("a") as events:
        events.write('{"kind":"chu')  # as a power cut leaves it
    study.built = command("calibration", "build", study.out, env=os.environ | NO_DOWNLOAD)
    study.rebuilt = study.rows()

    study.record("--resume", "--fault", "unplug@1.2")
    study.unplugged = (study.status, study.said, study.summary())

    study.record("--resume")


def windows(study):
    protocol = ONE_CROSS + "600\n[display]\nsize = [1600, 900]"
    with (
        virtual_screen() as display,
        study.recording("--no-tracker", protocol=protocol, display=display),
    ):
        study.until(study.rows)
        study.screen = np.array(ImageGrab.grab(xdisplay=display))
        press(display, "p")
        study.until_said("Paused")
        press(display, "r")
        study.until(lambda: sum(row["take"] == "2" for row in study.rows()) > 30)
        press(display, "q")


def network_camera(study):
    grey = np.full((256, 320, 3), 128, np.uint8)
    with virtual_screen() as display, mjpeg_camera({"image": grey}) as study.camera:
        options = ("--no-tracker", "--source", study.camera)
        with study.recording(*options, protocol=ONE_CROSS + "2", display=display, simulate=False):
            study.until_said("Press Space to start")
            # With no window manager, a key that comes while the window opens can be lost.
            time.sleep(2)
            press(display, "space")
            study.until_said("Press Space to finish")
            press(display, "space")


STORIES = (real_lab, interrupted, plain, windows, crosses_alone, network_camera)  # longest first
NEED_A_SCREEN = {real_lab, windows, network_camera}
