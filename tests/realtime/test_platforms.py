"""Windows, macOS, ARM Linux and NVIDIA's driver, each through a stand-in."""

import asyncio
import subprocess
import sys
import tomllib
from contextlib import closing
from types import SimpleNamespace

import cv2
import pytest
import zmq
from helpers import PATIENCE_S, ROOT
from packaging.requirements import Requirement

from models import GazelineError
from models.inference.gpu import driver
from realtime import doctor
from realtime.settings import Settings
from realtime.transport import keys, sockets
from realtime.transport.connection import connect
from realtime.transport.lsl import Outlets
from realtime.ui import window
from realtime.video import camera


def on(monkeypatch, module, platform):
    monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform))


def test_keys_work_where_the_default_loop_cannot_watch_sockets(monkeypatch, tmp_path):
    monkeypatch.delattr(asyncio.selector_events.BaseSelectorEventLoop, "add_reader")
    keys.make_server(tmp_path)
    allowed, access = keys.make_client(tmp_path, "robot"), sockets.Access(str(tmp_path))
    with (
        closing(sockets.Server(zmq.PULL, "tcp://127.0.0.1:*", "--source", access)) as server,
        connect(server.address, (), allowed, zmq.PUSH) as client,
    ):
        client.send(b"hello")
        assert server.socket.poll(1000 * PATIENCE_S) and server.socket.recv() == b"hello"


def test_a_busy_port_is_known_by_zeromqs_own_number(monkeypatch):
    monkeypatch.setattr(zmq, "EADDRINUSE", 100)  # where Python's `errno` has 10048
    assert "is in use" in sockets._why_not("tcp://127.0.0.1:5556", "--bind", zmq.ZMQError(100))


@pytest.mark.parametrize("entry", ["realtime.cli", "calibration.cli"])
def test_hardware_transforms_are_off_before_opencv_loads(entry):
    name = "OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS"
    program = f"import os, sys; del os.environ[{name!r}]; import {entry}\n"
    program += f"print(os.environ[{name!r}], 'cv2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0 False\n"


@pytest.fixture
def mac(monkeypatch):
    """It has one camera, which opens from the try that `mac.allowed_at` says."""
    state = SimpleNamespace(tries=0, allowed_at=3)

    def capture(_):
        state.tries += 1
        return SimpleNamespace(isOpened=lambda: state.tries >= state.allowed_at)

    listed = [SimpleNamespace(index=0, name="FaceTime HD Camera")]
    library = SimpleNamespace(enumerate_cameras=lambda backend: listed)
    monkeypatch.setitem(sys.modules, "cv2_enumerate_cameras", library)
    monkeypatch.setattr(cv2, "VideoCapture", capture)
    monkeypatch.setattr(camera, "RETRY_S", 0.001)
    on(monkeypatch, camera, "darwin")
    return state


def test_a_mac_waits_for_permission_but_not_for_a_camera_that_it_lacks(mac, monkeypatch):
    assert camera._open("0").isOpened() and mac.tries == 3
    mac.allowed_at = float("inf")
    with pytest.raises(GazelineError, match="Cannot open camera 1"):
        camera._open("1")
    monkeypatch.setattr(camera, "PERMISSION_S", 0.01)
    with pytest.raises(GazelineError, match="Privacy & Security"):
        camera._open("0")


def test_doctor_lists_cameras_by_name(mac, monkeypatch, tmp_path):
    monkeypatch.setattr(doctor, "_sample", lambda source, _: f"{source} gives a picture")
    assert [d.text for d in doctor._sources(Settings())] == [
        "FaceTime HD Camera: 0 gives a picture"
    ]
    on(monkeypatch, camera, "linux")
    (tmp_path / "video2").mkdir()
    (tmp_path / "video2" / "name").write_text("Brio 100\n")
    for folder in ("DEVICES", "DESCRIPTIONS"):
        monkeypatch.setattr(camera, folder, tmp_path)
    assert camera.cameras() == {str(tmp_path / "video2"): "Brio 100"}


@pytest.mark.parametrize(("platform", "expected"), [("darwin", False), ("win32", True)])
def test_a_hidden_window_on_a_mac_is_not_closed(monkeypatch, platform, expected):
    monkeypatch.setattr(cv2, "getWindowProperty", lambda *_: 0.0)
    on(monkeypatch, window, platform)
    assert window.is_closed("Gazeline") is expected


@pytest.mark.parametrize(
    ("platform", "machine", "runtime"),
    [
        ("linux", "x86_64", "onnxruntime-gpu"),
        ("linux", "aarch64", "onnxruntime"),
        ("win32", "AMD64", "onnxruntime-gpu"),
        ("darwin", "arm64", "onnxruntime"),
    ],
)
def test_each_system_gets_one_runtime_even_with_the_gpu_extra(platform, machine, runtime):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = map(Requirement, project["dependencies"] + project["optional-dependencies"]["gpu"])
    system = {"sys_platform": platform, "platform_machine": machine}
    names = {r.name for r in wanted if not r.marker or r.marker.evaluate(system)}
    assert {name for name in names if name.startswith("onnxruntime")} == {runtime}


def test_pylsl_without_its_library_gives_the_remedy(monkeypatch, tmp_path):
    (tmp_path / "pylsl.py").write_text(
        "raise RuntimeError('LSL binary library file was not found')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pylsl", raising=False)
    with pytest.raises(GazelineError, match="needs liblsl"):
        Outlets("cam0", 0)


@pytest.mark.parametrize(
    ("version", "capability", "cause"),
    [
        (12040, (8, 6), "for CUDA 12.4"),
        (13000, (6, 1), "compute capability 6.1"),
        (13010, (7, 5), None),
    ],
)
def test_an_old_driver_or_card_is_named(monkeypatch, version, capability, cause):
    def answer(value, number):
        value._obj.value = number
        return 0

    attributes = dict(zip((75, 76, 16), (*capability, 40), strict=True))
    library = SimpleNamespace(
        cuInit=lambda _: 0,
        cuDeviceGet=answer,
        cuDeviceGetName=lambda name, *_: setattr(name, "value", b"GeForce"),
        cuDeviceGetAttribute=lambda value, which, _: answer(value, attributes[which]),
        cuDriverGetVersion=lambda value: answer(value, version),
    )
    monkeypatch.setattr(driver.ctypes, "CDLL", lambda _: library)
    monkeypatch.setattr(
        driver.onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"]
    )
    monkeypatch.setattr(driver, "GPU_PACKAGES", ())
    said = [finding.text for finding in doctor._gpu()]
    assert cause in said[0] if cause else not said
