"""The real driver, against the simulated unit on a pseudo-terminal."""

import ast
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from helpers import command
from scipy.spatial.transform import Rotation
from virtual_study import CALIBRATE, assert_left_as, unit_settings

from calibration import simulator
from calibration.cues import Cue
from calibration.fastrak import link
from calibration.fastrak.driver import Fastrak
from calibration.fastrak.stream import Stream
from calibration.settings import Board, TrackerSettings
from calibration.simulator import room
from calibration.simulator.faults import Faults
from calibration.simulator.people import People
from calibration.simulator.port import Port
from calibration.simulator.unit import Unit
from models.common.errors import GazelineError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
# Streaming in binary, re-aligned, boresighted, one station off, and the other settings changed too.
LEFT_BY_OTHERS = (
    b"fA2,1,2,3,1,9,3,5,2,3\rG3,10,20,30\rB3\rl4,0\rH1,0,0,1\rO2,4,2\rN2,1,0,0\r"
    b"r1,0,0,180\rI1,0.1\rV3,9,9,9,-9,-9,-9\rQ2,5,5,5,-5,-5,-5\rv.1,.3,.7,.9\rC"
)


@pytest.fixture
def plug_in(monkeypatch):
    monkeypatch.setattr(link, "PAUSE_S", 0.004)
    monkeypatch.setattr("calibration.simulator.port.BURST_S", 0.002)
    with ExitStack() as stack:

        def plug(baud=115200, receivers=4, state=b"", faults=()):
            people = People(Board(), Faults(faults))
            unit = Unit(people, people.faults, receivers, 0, baud)
            unit.receive(state, 0)
            return people, unit, stack.enter_context(closing(Port(unit))).path

        yield plug


def connected(path, stations=None, **settings):
    return closing(Fastrak(TrackerSettings(port=path, **settings), stations, patience_s=60))


def samples_of(tracker, count):
    stream, samples = Stream(tracker.format), []
    for data in tracker.chunks():
        samples += stream.feed(data, time.perf_counter())
        if len(samples) >= count:
            return samples


@pytest.mark.parametrize("baud", [57600, 9600])
def test_a_unit_in_any_state_gives_true_readings_and_is_left_as_found(plug_in, baud):
    people, unit, path = plug_in(baud, state=LEFT_BY_OTHERS)
    people.head = lambda _: (room.NECK, np.eye(3))  # a boresight is measured, on a hat at rest
    found = unit_settings(unit)
    unit.receive(b"O3,2,4,1", 0)  # a command that was never ended
    with connected(path) as tracker:
        people.act(Cue("confirm"), time.perf_counter())
        samples = samples_of(tracker, 100)
        people.act(Cue("wait"), time.perf_counter())
    assert tracker.format.baud == {57600: 57600, 9600: 115200}[baud]
    assert [sample.record.station for sample in samples[:8]] in [
        [(first + n) % 4 + 1 for n in range(8)] for first in range(4)
    ]
    for time_s, record, _ in samples:
        place, axes = people.receiver(record.station, time_s)
        turn = Rotation.from_quat(record.quaternion_wxyz, scalar_first=True).as_matrix()
        in_room = room.TRANSMITTER + room.TRANSMITTER_AXES @ record.position_mm
        assert np.linalg.norm(in_room - place) < 2 and not record.error
        assert room.TRANSMITTER_AXES @ turn == pytest.approx(axes, abs=1e-3)
    assert {sample.record.button for sample in samples} == {True, False, None}
    assert_left_as(unit, found)


def test_stations_that_were_switched_off_come_on_again(plug_in):
    _, unit, path = plug_in(state=b"y1\r")
    found = unit_settings(unit)
    with connected(path, [2], baud=115200) as tracker:
        assert {sample.record.station for sample in samples_of(tracker, 10)} == {2}
    assert_left_as(unit, found)


@pytest.mark.parametrize("letter", "HrIARO")
def test_a_refusal_is_named_and_the_unit_is_left_as_found(plug_in, letter):
    _, unit, path = plug_in(receivers=2, state=b"A1,1,2,3,1,9,3,5,2,3\r")
    found, unit.refused = unit_settings(unit), letter
    with pytest.raises(GazelineError, match=f"refused '{letter}1.* error -3 .a value is out of"):
        connected(path)
    assert_left_as(unit, found)


def test_a_refused_button_mode_or_tip_is_named_and_a_press_does_not_end_the_stream(plug_in, caplog):
    people, unit, path = plug_in(receivers=1)
    unit.refused = "eN"
    with connected(path) as tracker:
        people.act(Cue("confirm"), time.perf_counter())
        samples = samples_of(tracker, 40)
    assert "refused 'e1,0' with error -3" in caplog.text and "refused 'N1'" in caplog.text
    assert len(samples) >= 40


def test_an_error_letter_that_outlasts_its_cause_is_cleared(plug_in):
    people, unit, path = plug_in(receivers=1, faults=["latch@0.2"])
    unit.errors = {"D", "a"}
    with connected(path, [1]) as tracker:
        people.faults.start(time.perf_counter())
        letters = [sample.record.error for sample in samples_of(tracker, 150)]
    assert set(letters) == {None, "k"} and letters[-1] is None


def test_an_error_that_cannot_be_cleared_is_explained(plug_in):
    path = plug_in(receivers=1, faults=["selftest"])[2]
    with pytest.raises(GazelineError, match=r"error D \(linearity\), again after it was cleared"):
        connected(path, [1])


def test_ascii_records_and_fewer_receivers(plug_in):
    settings = TrackerSettings(port=plug_in(receivers=2)[2], binary=False)
    with closing(Fastrak(settings, patience_s=60)) as tracker:
        assert {sample.record.station for sample in samples_of(tracker, 10)} == {1, 2}
        with pytest.raises(GazelineError, match="another program is using it"):
            Fastrak(settings)


def test_a_slow_line_that_cannot_be_switched_is_refused(plug_in):
    _, unit, path = plug_in(38400)
    unit.refused = "o"
    with pytest.raises(GazelineError, match=r"refused 'o1152.* At 38400 baud it would drop"):
        connected(path, baud=38400)


def test_a_missing_receiver_is_named(plug_in):
    with pytest.raises(GazelineError, match="No receiver on station 4"):
        Fastrak(TrackerSettings(port=plug_in(receivers=3)[2]), (1, 2, 3, 4), 60)


def test_a_setting_that_does_not_take_is_noticed(plug_in):
    _, unit, path = plug_in()
    obey = unit.receive
    unit.receive = lambda data, time_s: obey(data.replace(b"x,1\r", b""), time_s)
    with pytest.raises(GazelineError, match="did not take its position filter"):
        Fastrak(TrackerSettings(port=path), patience_s=60)


def test_a_port_with_nothing_behind_it(tmp_path):
    near, far = os.openpty()
    with pytest.raises(GazelineError, match="No FASTRAK answers"):
        Fastrak(TrackerSettings(port=os.ttyname(far), baud=115200), patience_s=0.1)
    os.close(near)
    os.close(far)
    with pytest.raises(GazelineError, match="not a serial port"):
        Fastrak(TrackerSettings(port=str(tmp_path / "gone")))


def test_monitor_flags_random_data_from_what_simulate_serves():
    faults = [f"--fault=random@{second}" for second in range(100)]
    line = [*CALIBRATE, "simulate", "--receivers", "3", *faults]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as unit:
        try:
            port = unit.stdout.readline().strip()
            table = command("calibration", "monitor", "--port", port, "--duration", 1)
        finally:
            unit.terminate()
    assert table.stdout.count("good") == 2 and "random data" in table.stdout
    assert unit.returncode == 0


def test_monitor_leaves_the_unit_as_found_after_ctrl_c_however_often_it_is_pressed(plug_in):
    _, unit, path = plug_in(receivers=2, state=b"l2,0\rr1,0,0,180\r")
    found, line = unit_settings(unit), [*CALIBRATE, "monitor", "--json", "--port", path]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as monitor:
        assert {json.loads(monitor.stdout.readline())["station"] for _ in range(4)} == {1, 2}
        end_s = time.monotonic() + 30
        while monitor.poll() is None and time.monotonic() < end_s:
            monitor.send_signal(signal.SIGINT)
            time.sleep(0.1)
        monitor.kill()  # one that is still there fails the check below
    assert_left_as(unit, found)


def test_the_simulator_borrows_no_geometry_or_parsing():
    imported = {
        node.module
        for path in Path(simulator.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
    }
    tested = ("calibration.geometry", "calibration.fastrak", "calibration.recording", "models.eyes")
    assert not [name for name in imported if name.startswith(tested)]
