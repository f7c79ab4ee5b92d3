"""Running `record --simulate` as a process, and reading what it leaves."""

import csv
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from calibration.report.summary import Summary
from calibration.settings import Board, LabCamera
from calibration.simulator.camera import VirtualCamera
from calibration.simulator.faults import Faults
from calibration.simulator.people import People
from calibration.simulator.score import score
from calibration.simulator.virtual_lab import exact_rig
from models.eyes.landmarker import VARIABLE

PATIENCE_S = 120
CALIBRATE = [sys.executable, "-c", "from calibration.cli import main; main()"]
NO_LANDMARKER = "no-such-file.task"
NO_DOWNLOAD = {VARIABLE: NO_LANDMARKER}
NAME = "Zoë & O'Neil, 2"
SMALL = "bind = 'tcp://127.0.0.1:*'\n[camera]\nwidth = {}\nheight = {}\n"
TWO_POSES = """[protocol]
crosses = [[0.25, 0.2], [0.95, 0.9], [0.05, 0.5]]
poses = [{name = "left", yaw_deg = 30}, {name = "right", yaw_deg = -30}]
"""
ONE_CROSS = '[protocol]\ncrosses = [[0.9, 0.1]]\nposes = [{name = "a", yaw_deg = 0}]\nseconds = '


def exact(width=320, height=256, conditions=None):
    people = People(Board(), Faults(), conditions=conditions)
    camera = VirtualCamera(people, LabCamera(width=width, height=height))
    return exact_rig(camera)


def unit_settings(unit):
    """All that another program could notice of a simulated unit, as numbers."""
    flags = ("baud", "binary", "centimetres", "streaming", "sync", "button_triggers")
    settings = {name: float(getattr(unit, name)) for name in (*flags, "eeprom_writes")}
    settings |= unit.filters
    for number, station in unit.stations.items():
        own = {name: getattr(station, name) for name in ("on", "items", "alignment", "boresight")}
        own |= station.values | {"origin": station.origin_mm / 100}
        settings |= {f"{name}{number}": np.array(value, float) for name, value in own.items()}
    return {name: np.ravel(value).tolist() for name, value in settings.items()}


def changed_settings(found, now):
    """Beyond the rounding of the unit's replies."""
    return {
        name: now[name]
        for name, value in found.items()
        if now[name] != pytest.approx(value, abs=0.05 if name.startswith("I") else 0.005)
    }


def assert_left_as(unit, found):
    deadline = time.monotonic() + 2  # the unit may still be reading the last command
    while (changed := changed_settings(found, unit_settings(unit))) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not changed, changed


def press(display, key):
    keys = ["xdotool", "search", "--sync", "--onlyvisible", "--name", "Gazeline subject"]
    env = os.environ | {"DISPLAY": display}
    subprocess.run(
        [*keys, "windowfocus", "--sync", "key", key], env=env, check=True, timeout=PATIENCE_S
    )


class Study:
    def __init__(self, out, width=320, **variables):
        self.variables = variables
        out.mkdir(exist_ok=True)
        self.out, self.folder, self.size = out, out / NAME, (width, width * 4 // 5)

    @contextmanager
    def recording(self, *options, protocol=TWO_POSES, display=None, simulate=True):
        """Waits for the recorder to end, and keeps its status and what it said."""
        (config := self.out / "lab.toml").write_text(SMALL.format(*self.size) + protocol)
        line = [*CALIBRATE, "record"]
        line += ["--simulate"] * simulate
        line += ["--subject", NAME, "--out", self.out, "--config", config, *options]
        line += [] if display else ["--no-window"]
        env, log = (
            os.environ | NO_DOWNLOAD | self.variables | {"DISPLAY": display or ""},
            self.out / "log",
        )
        with (
            log.open("w") as file,
            psutil.Popen(line, stdout=file, stderr=file, env=env) as process,
        ):
            self.process = process
            try:
                yield process
                self.until(lambda: process.poll() is not None)
            finally:
                if process.poll() is None:
                    process.kill()
        self.status, self.said = process.returncode, log.read_text()

    def record(self, *options, **settings):
        with self.recording(*options, **settings):
            return self

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            ended = self.process.poll() is not None
            if condition():
                return
            assert not ended and time.monotonic() < deadline, (self.out / "log").read_text()
            time.sleep(0.1)

    def until_said(self, text):
        self.until(lambda: text in (self.out / "log").read_text())

    def rows(self):
        path = self.folder / "labels.csv"
        return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    def summary(self):
        return Summary.load(self.folder / "summary.json")

    def is_true(self):
        found = score(self.folder)
        return found.gaze_rms_deg < 0.3 and found.eye_rms_mm < 3
