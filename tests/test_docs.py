"""Every Python example of the README and the docs, run as a script."""

import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
from helpers import FIXTURES, PATIENCE_S, ROOT, blob, command, write_video

from calibration.settings import Board
from calibration.simulator.faults import Faults
from calibration.simulator.people import People as LabPeople
from calibration.simulator.port import Port
from calibration.simulator.unit import Unit
from models.common.boxes import as_boxes
from models.common.images import write_image
from models.looks import Predictions
from realtime.address import DEFAULT_ADDRESS
from realtime.live.broadcast import Broadcast
from realtime.settings import load_settings
from realtime.types import Frame, FrameResult, People
from realtime.video.sources import open_source

EXAMPLES = {
    f"{page.name}:{number}": code
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}
ENDLESS = re.compile(r"subscribe\(|events\(|\.chunks\(")
PUSH_ADDRESS = "tcp://127.0.0.1:5555"
SERIAL_PORT = "/dev/ttyUSB0"


def looking_at(point, at_camera=0):
    heatmap, one = blob(point) / blob(point).sum(), np.ones(1, np.float32)
    where = heatmap[None], (1 - at_camera) * one, np.array([point]), np.array([[1, 0, 0]])
    predictions = Predictions(
        *where, at_camera * one, (1 - at_camera) * one, np.zeros((1, 1), np.float32)
    )
    return People.of([1], as_boxes([0.1, 0.1, 0.2, 0.3]), one, predictions)


@contextmanager
def streaming(address, regions):
    """The app's own sockets and rules, with someone who looks at the cup and the lens by turns."""
    stopping = threading.Event()

    def stream():
        with ExitStack() as stack:
            broadcast = Broadcast(
                load_settings(source="demo", bind=address, regions=regions), stack
            )
            for number in range(25 * 2 * PATIENCE_S):
                people = looking_at((0.5, 0.8), at_camera=number % 30 >= 20)
                now_s = time.perf_counter()
                broadcast.send_frame("demo", number, FrameResult(people, now_s, (640, 360)))
                broadcast.publisher.send_picture(Frame(np.zeros((9, 16, 3), "u1")), number, "demo")
                broadcast.send_status("demo", {"state": "running"}, now_s)
                if stopping.wait(0.04):
                    break

    (thread := threading.Thread(target=stream)).start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@pytest.fixture
def folder(tmp_path, scene):
    """Holds the files that the examples name."""
    write_image(tmp_path / "photo.jpg", scene)
    (tmp_path / "videos").mkdir()
    shutil.copy(write_video(tmp_path / "clip.mp4", [scene] * 3), tmp_path / "videos")
    shutil.copy(FIXTURES / "calibration-v1" / "eye-model.json", tmp_path)
    (tmp_path / "regions.toml").write_text("[regions.cup]\nbox = [0.4, 0.7, 0.6, 0.9]\n")
    return tmp_path


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, folder, address, request):
    code = EXAMPLES[name].replace(DEFAULT_ADDRESS, address)
    if "EyeReader" in code:
        request.getfixturevalue("landmarker")
    with ExitStack() as stack:
        if address in code or "realtime.client" in code:
            stack.enter_context(streaming(address, str(folder / "regions.toml")))
            code = (
                f"import realtime.address; realtime.address.DEFAULT_ADDRESS = {address!r}\n{code}"
            )
        pushed = stack.enter_context(closing(open_source("tcp://127.0.0.1:*")))
        code = code.replace(PUSH_ADDRESS, pushed.address)
        if SERIAL_PORT in code:
            unit = Unit(LabPeople(Board(), Faults()), Faults(), 4, 0)
            code = code.replace(SERIAL_PORT, stack.enter_context(closing(Port(unit))).path)
        script = stack.enter_context(
            subprocess.Popen([sys.executable, "-uc", code], cwd=folder, stdout=subprocess.PIPE)
        )
        stack.callback(script.kill)
        (limit := threading.Timer(PATIENCE_S, script.kill)).start()
        stack.callback(limit.cancel)
        if ENDLESS.search(code):
            assert script.stdout.readline() and script.poll() is None
        else:
            printed = script.communicate()[0]
            assert script.returncode == 0 and bool(printed) == ("print(" in code)
        if pushed.address in code:
            assert next(iter(pushed)).size == (1024, 512)


def test_the_help_names_the_other_commands():
    said = command("realtime", "--help").stdout
    assert "gazeline-models" in said and "gazeline-calibrate" in said
