"""The real driver, against the simulated unit on a pseudo-terminal."""

import ast
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from helpers import command
from scipy.spatial.transform import Rotation

from calibration import simulator
from calibration.cues import Cue
from calibration.fastrak import link
from calibration.fastrak.driver import Fastrak
from calibration.fastrak.stream import Stream
from calibration.geometry.head import FacePoints, Head, fit_hat
from calibration.geometry.rigid import rms
from calibration.recording.events import Chunk, Cross, FrameSaved, Measured, Started
from calibration.recording.labeller import Labeller
from calibration.report.budget import columns
from calibration.settings import Board, LabCamera, Settings, TrackerSettings
from calibration.simulator import room
from calibration.simulator.camera import VirtualCamera
from calibration.simulator.faults import Faults
from calibration.simulator.people import People, Truth
from calibration.simulator.port import Port
from calibration.simulator.unit import Unit
from calibration.simulator.virtual_lab import exact_rig
from models.common.errors import GazelineError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
# Streaming in binary, re-aligned, boresighted, one station off, and half way through a command.
LEFT_BY_OTHERS = b"fA2,1,2,3,1,9,3,5,2,3\rB3\rl4,0\rH1,0,0,1\rO2,4,2\rCO3,2,"


@pytest.fixture
def plug_in(monkeypatch):
    monkeypatch.setattr(link, "PAUSE_S", 0.02)
    with ExitStack() as stack:

        def plug(baud=115200, receivers=4, state=b"", noise_mm=0):
            people = People(Board(), Faults(), restless=bool(noise_mm))
            people.act(Cue("confirm"), 0)
            unit = Unit(people, Faults(), receivers, noise_mm)
            unit.receive(state, 0)
            return people, unit, stack.enter_context(closing(Port(unit, baud))).path

        yield plug


def samples_of(tracker, count):
    stream, samples = Stream(tracker.format), []
    for data in tracker.chunks():
        samples += stream.feed(data, time.perf_counter())
        if len(samples) >= count:
            return samples


def test_a_unit_left_in_any_state_is_set_up_and_left_ready(plug_in):
    people, unit, path = plug_in(57600, state=LEFT_BY_OTHERS)
    with closing(Fastrak(TrackerSettings(port=path), patience_s=60)) as tracker:
        samples = samples_of(tracker, 140)
    assert tracker.format.baud == 57600
    assert [sample.record.station for sample in samples[:8]] in [
        [(first + n) % 4 + 1 for n in range(8)] for first in range(4)
    ]
    for time_s, record, _ in samples:
        in_room = room.TRANSMITTER + room.TRANSMITTER_AXES @ record.position_mm
        assert np.linalg.norm(in_room - people.receiver(record.station, time_s)[0]) < 2
    assert {sample.record.button for sample in samples} == {True, False, None}

    with closing(Fastrak(TrackerSettings(port=path, baud=57600), [2], 60)) as tracker:
        assert {sample.record.station for sample in samples_of(tracker, 10)} == {2}
    while unit.binary:  # until the unit has read the last command
        time.sleep(0.02)
    assert not unit.streaming and unit.eeprom_writes == 0


def test_a_head_that_turns_nods_and_rolls_is_labelled_within_the_target(plug_in):
    """The frames' times are exact here, so the result does not depend on a quiet machine."""
    people, _, path = plug_in(noise_mm=0.8)
    settings, rig = Settings(), exact_rig(VirtualCamera(people, LabCamera(width=16, height=16)))
    glued = Rotation.from_matrix([axes for _, axes in room.HAT.values()])
    hat = fit_hat([(np.array([place for place, _ in room.HAT.values()]), glued)])
    face = FacePoints(**{name: point.tolist() for name, point in room.FACE.items()})
    with closing(Fastrak(TrackerSettings(port=path), patience_s=60)) as tracker:
        started = Started(to_unix_s=0, format=tracker.format, rig=rig, fps=30)
        labeller, labels, start_s = Labeller("s", settings, started), [], time.perf_counter()
        people.act(Cue("cross", values=tuple(settings.protocol.crosses[0])), start_s)
        labeller.feed(Measured(head=Head(hat=hat, landmarks=face, touch_error_mm=0)))
        labeller.feed(Cross(time_s=start_s, pose="free", take=1, trial=0, loop=1, target=1))
        for frame in range(120):
            labeller.feed(FrameSaved(time_s=start_s + 0.6 + frame / 30, frame=frame, image=""))
        for data in tracker.chunks():
            labels += labeller.feed(Chunk(time_s=time.perf_counter(), offset=0, size=0), data)
            if len(labels) == 120:
                break
    valid = [label for label in labels if label.valid]
    errors = columns(valid, *Truth._fields) - [people.truth(label.time_s) for label in valid]
    assert len(valid) > 60 and rms(errors[:, :2]) < 0.3 and rms(errors[:, 2:]) < 3
    assert np.ptp(columns(valid, "head_yaw_deg", "head_pitch_deg", "head_roll_deg"), 0).min() > 10


def test_ascii_records_and_fewer_receivers(plug_in):
    settings = TrackerSettings(port=plug_in(receivers=2)[2], binary=False)
    with closing(Fastrak(settings, patience_s=60)) as tracker:
        assert {sample.record.station for sample in samples_of(tracker, 10)} == {1, 2}
        with pytest.raises(GazelineError, match="another program is using it"):
            Fastrak(settings)


def test_a_slow_line_is_refused(plug_in):
    with pytest.raises(GazelineError, match="38400 baud, and would drop samples"):
        Fastrak(TrackerSettings(port=plug_in(38400)[2]), patience_s=60)


def test_a_missing_receiver_is_named(plug_in):
    with pytest.raises(GazelineError, match="No receiver on station 4"):
        Fastrak(TrackerSettings(port=plug_in(receivers=3)[2]), (1, 2, 3, 4), 60)


def test_a_setting_that_does_not_take_is_noticed(plug_in):
    _, unit, path = plug_in()
    obey = unit.receive
    unit.receive = lambda data, time_s: obey(data.replace(b"x,1\r", b""), time_s)
    with pytest.raises(GazelineError, match="did not take its filter"):
        Fastrak(TrackerSettings(port=path), patience_s=60)


def test_a_port_with_nothing_behind_it(tmp_path):
    near, far = os.openpty()
    with pytest.raises(GazelineError, match="No FASTRAK answers"):
        Fastrak(TrackerSettings(port=os.ttyname(far), baud=115200), patience_s=0.1)
    os.close(near)
    os.close(far)
    with pytest.raises(GazelineError, match="not a serial port"):
        Fastrak(TrackerSettings(port=str(tmp_path / "gone")))


def test_monitor_shows_what_simulate_serves():
    program = "from calibration.cli import main; main()"
    line = [sys.executable, "-c", program, "simulate", "--receivers", "2"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as unit:
        try:
            monitor = ("monitor", "--port", unit.stdout.readline().strip(), "--duration", 1)
            table, lines = (command("calibration", *monitor, *more) for more in ([], ["--json"]))
        finally:
            unit.terminate()
    assert table.stdout.count("good") == 2 and unit.returncode == 0
    assert {json.loads(line)["station"] for line in lines.stdout.splitlines()} == {1, 2}


def test_the_simulator_borrows_no_geometry_or_parsing():
    imported = {
        node.module
        for path in Path(simulator.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
    }
    tested = ("calibration.geometry", "calibration.fastrak", "calibration.recording", "models.eyes")
    assert not [name for name in imported if name.startswith(tested)]
