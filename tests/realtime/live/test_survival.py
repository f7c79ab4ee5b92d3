"""The app under faults: signals, lost cameras, dead and frozen workers, and many subscribers."""

import os
import signal
import sys
import time
from itertools import pairwise
from pathlib import Path

import psutil
import pytest
import zmq
from helpers import PATIENCE_S, ROOT, mjpeg_camera, write_video

from models import GazelineError
from realtime.client import subscribe
from realtime.live.ring import Ring

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc and /dev/shm")


def ring_of(app):
    maps = psutil.Process(app.process.pid).memory_maps()
    (path,) = [Path(item.path) for item in maps if item.path.startswith("/dev/shm/")]
    return path


def worker_with(app, library):
    (child,) = [c for c in app.children() if any(library in m.path for m in c.memory_maps())]
    return child


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("number", "whole_group"),
    [(signal.SIGINT, True), (signal.SIGTERM, False), (signal.SIGTERM, True), (9, False)],
)
def test_a_signal_leaves_no_process_and_no_shared_memory(start_app, number, whole_group):
    app = start_app("--source", "demo", "--loop")
    app.until("gaze")
    children, ring = app.children(), ring_of(app)
    (os.killpg if whole_group else os.kill)(app.process.pid, number)
    code, errors = app.finish()
    assert code == (-9 if number == 9 else 0) and "Traceback" not in errors
    psutil.wait_procs(children, 2)
    assert all(map(is_gone, children)) and not ring.exists()


def test_ctrl_c_while_starting_is_clean(start_app):
    app = start_app("--source", "demo", "--loop")
    while len(app.children()) < 3:
        pass
    os.killpg(app.process.pid, signal.SIGINT)
    code, errors = app.finish()
    assert code == 0 and "Traceback" not in errors


def test_a_network_camera_can_hang_and_come_back_at_another_size(start_app, scene):
    view = {"image": scene}
    with mjpeg_camera(view) as address:
        app = start_app("--source", address)
        app.until("gaze", size=[1024, 512], source="stream")
        view["image"] = None
        app.until("status", state="reconnecting")
        view["image"] = scene[:, :512]
        assert len(app.until("gaze", size=[512, 512])["people"]) == 1
    assert all(a["frame"] < b["frame"] for a, b in pairwise(app.of("gaze")))


def test_a_killed_or_frozen_worker_is_replaced_until_the_third_time(start_app):
    app = start_app("--source", "demo", "--loop")
    for first_id in (1, 3, 5):
        while not any(person["id"] >= first_id for person in app.until("gaze")["people"]):
            pass
        # The second is frozen, and the others are killed.
        worker_with(app, "onnxruntime").send_signal(signal.SIGSTOP if first_id == 3 else 9)
    code, errors = app.finish()
    assert code == 1 and "SIGKILL. That makes 3 times" in errors
    assert "inference process froze" in errors


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_file_goes_on_from_where_its_capture_failed(start_app, tmp_path, scene, fault):
    app = start_app("--source", write_video(tmp_path / "a.mp4", [scene[:256]] * 100))
    app.until("gaze")
    worker_with(app, "/av/").send_signal(fault)
    last = app.until("status", state="stopped")
    assert last["processed"] + last["dropped"] == 100 and "Starting another" in app.finish()[1]
    assert all(m["media_time"] == pytest.approx(m["frame"] / 25) for m in app.of("gaze"))


def test_suspending_the_whole_app_is_not_taken_for_a_frozen_worker(start_app):
    app = start_app("--source", "demo", "--loop")
    app.until("gaze")
    children = app.children()
    os.killpg(app.process.pid, signal.SIGSTOP)
    time.sleep(2.5)
    os.killpg(app.process.pid, signal.SIGCONT)
    for _ in range(2):
        app.until("status")
    assert app.children() == children


def test_a_camera_that_never_delivers_is_an_error(start_app):
    with mjpeg_camera({"image": None}) as address:
        secret = address.replace("//", "//ann:hunter2@")
        code, errors = start_app("--no-window", "--source", secret).finish()
    assert code == 1 and "no answer" in errors and "hunter2" not in errors


def test_fifty_subscribers_and_one_that_never_reads(start_app, address):
    app = start_app("--source", "demo", "--loop")
    sockets = [zmq.Context.instance().socket(zmq.SUB) for _ in range(51)]
    sockets[0].rcvhwm, sockets[0].rcvbuf = 1, 1024
    for socket in sockets:
        socket.linger, socket.rcvtimeo = 0, 1000 * PATIENCE_S
        socket.subscribe("heatmap")
        socket.connect(address)
    for _ in range(20):
        assert {socket.recv_multipart()[0] for socket in sockets[1:]} == {b"heatmap"}
    for socket in sockets:
        socket.close()
    assert app.until("status", state="running")


def test_a_client_notices_a_restart_and_then_a_dead_app(start_app, address):
    first, frames = start_app("--source", "demo", "--loop"), subscribe(address)
    run = next(frames).run
    first.close()
    second = start_app("--source", "demo", "--loop")
    assert next(frame for frame in frames if frame.run != run).missed == 0
    second.close()
    with pytest.raises(TimeoutError, match=f"Nothing came from {address}"):
        next(subscribe(address, timeout_s=0.2))


def test_too_little_shared_memory_is_refused_with_its_remedy():
    with pytest.raises(GazelineError, match="shm-size"):
        Ring(10**13)


def test_a_damaged_model_and_an_absurd_frame_size_are_refused(start_app, tmp_path):
    whole = (ROOT / "models/weights/gaze.onnx").read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[:100_000])
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F25:1 Cmono\nFRAME\n")
    causes = {
        ("demo", "--model", "cut.onnx"): "Cannot load the model cut.onnx",
        ("huge.y4m",): "huge.y4m is 15000 x 15000",
    }
    for arguments, cause in causes.items():
        code, errors = start_app("--no-window", "--source", *arguments).finish()
        assert code == 1 and errors.startswith(f"Error: {cause}") and errors.count("\n") == 1
