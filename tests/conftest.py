import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import App
from hypothesis import settings

from models.common.images import write_image
from realtime.video.demo import Demo

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def scene():
    """The cameraman on the left, looking right; the astronaut on the right, facing the viewer."""
    return next(iter(Demo())).image


@pytest.fixture(scope="session")
def follower():
    from models import GazeFollower

    return GazeFollower(device="cpu")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference photos and clips are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def landmarker(request):
    """MediaPipe's real model, which the commands under test then find too."""
    try:
        mediapipe = pytest.importorskip("mediapipe")
        ctypes.CDLL(str(next(Path(mediapipe.__file__).parent.rglob("libmediapipe.*"))))
    except OSError as error:
        pytest.skip(f"MediaPipe cannot start: {error}")
    with pytest.MonkeyPatch.context() as patch:
        if "GAZELINE_FACE_LANDMARKER" not in os.environ:
            path = request.getfixturevalue("shared") / "teachers" / "face_landmarker.task"
            patch.setenv("GAZELINE_FACE_LANDMARKER", str(path))
        yield Path(os.environ["GAZELINE_FACE_LANDMARKER"])


@pytest.fixture
def labels(tmp_path, scene):
    """A small gaze data set in Gazeline's format."""
    entries = []
    for index in range(4):
        write_image(tmp_path / f"photo {index}.jpg", scene[index:, index:])
        left = {"head": [0.15, 0.12, 0.27, 0.39], "gaze": [[0.3, 0.3], [0.32, 0.3 + index / 10]]}
        right = {"head": [0.65, 0.03, 0.8, 0.37], "gaze": [], "in_frame": False}
        entries += [{"image": f"photo {index}.jpg", **person} for person in (left, right)]
    path = tmp_path / "labels.json"
    path.write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]")
    return path


@pytest.fixture
def address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def lsl_on_loopback(tmp_path, monkeypatch):
    config = tmp_path / "lsl_api.cfg"
    config.write_text(
        "[ports]\nIPv6 = disable\n[multicast]\nResolveScope = machine\n"
        "ListenAddress = 127.0.0.1\nMachineAddresses = {127.0.0.1}\n"
        f"[lab]\nKnownPeers = {{127.0.0.1}}\nSessionID = test{os.getpid()}\n"
    )
    monkeypatch.setenv("LSLAPICFG", str(config))


@pytest.fixture
def start_app(address, tmp_path):
    """Starts `python -m realtime.app` in an empty folder, with no display unless one is given."""
    apps = []

    def start(*arguments, **variables):
        env = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | variables
        command = [sys.executable, "-m", "realtime.app", "--bind", address, *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True, process_group=0
        )
        apps.append(App(process, address))
        return apps[-1]

    yield start
    for app in apps:
        app.close()


@pytest.fixture
def toy_tracker(tmp_path_factory, monkeypatch):
    """A stand-in for the object tracker's network, here and in the commands under test."""
    from toy_models import object_tracker

    from realtime.objects.tracker import shared_model

    path = object_tracker(tmp_path_factory.mktemp("tracker") / "toy.onnx")
    monkeypatch.setenv("GAZELINE_OBJECT_TRACKER", str(path))
    shared_model.cache_clear()
    yield path
    shared_model.cache_clear()
