"""Events, markers, regions, recordings and Lab Streaming Layer, from the running app."""

import json
import subprocess
import sys
import threading
import time

import msgpack
import pytest
import zmq
from helpers import PATIENCE_S, App, command, write_video

from realtime.client import Control, events
from realtime.transport.recording import read_recording

AHEAD = {"box": [0.5, 0.1, 1, 0.7]}  # of the cameraman


def test_a_region_is_set_and_a_marker_sent_while_running(start_app, address, tmp_path, scene):
    app = start_app("--source", write_video(tmp_path / "a.mp4", [scene[:, :512]] * 50), "--loop")
    app.until("gaze")
    control = Control(address, timeout_s=PATIENCE_S)
    control.set_regions({"ahead": AHEAD})
    stream = events(address, timeout_s=PATIENCE_S)
    while (app.until("event", kind="look_start")["target"]["name"]) != "ahead":
        pass
    assert "ahead" in [p["look"] and p["look"]["name"] for p in app.until("gaze")["people"]]
    assert app.until("status")["regions"] == {"ahead": AHEAD}
    before = time.time()
    assert command("realtime", "mark", "trial é", address).returncode == 0
    assert before < app.until("event", kind="marker", label="trial é")["time"] < time.time()
    with pytest.raises(ValueError, match="not from -1 to 2"):
        control.set_regions({"ahead": {"box": [0, 0, 640, 480]}})
    threading.Timer(1, control.set_regions, [{"ahead": None}]).start()
    ended = next(e for e in stream if e.kind == "look_end" and e.target.name == "ahead")
    assert (ended.people, ended.missed) == ([1], 0) and ended.time > ended.start


def test_the_control_socket_refuses_bad_requests_and_keeps_serving(start_app):
    app = start_app("--source", "demo", "--loop")
    requests = [
        [b"\xc1"],
        [b"a", b"b"],
        [msgpack.packb([1])],
        [msgpack.packb({"command": "quit"})],
        [msgpack.packb({"command": "marker", "label": 5})],
        [msgpack.packb({"command": "marker", "label": "a", "time": 12.5})],
        [msgpack.packb({"command": "marker", "label": "a", b"x": 1})],
        [msgpack.packb({"command": "regions", "regions": {str(n): AHEAD for n in range(201)}})],
        [msgpack.packb({"command": "marker", "label": "a"})],
    ]
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, 1000 * PATIENCE_S
        socket.connect(app.until("status")["control"])
        for request in requests:
            socket.send_multipart(request)
            assert msgpack.unpackb(socket.recv())["ok"] == (request is requests[-1])
    assert app.until("event", kind="marker")["label"] == "a"


def test_a_recording_replays_as_it_was_sent(start_app, address, tmp_path, scene):
    clip, file = write_video(tmp_path / "a.mp4", [scene] * 25), tmp_path / "a.stream"
    app = start_app("--source", clip, "--record", file)
    app.until("status", state="stopped")
    assert app.finish()[0] == 0
    assert [e["reason"] for e in app.of("event") if e["kind"] == "look_end"][-1] == "stopped"
    code, errors = start_app("--source", clip, "--record", file).finish()
    assert code == 1 and "exists" in errors
    program = "from realtime.cli import main; main()"
    line = [sys.executable, "-c", program, "replay", file, "--bind", address, "--speed", "4"]
    again = App(subprocess.Popen(line, stderr=subprocess.PIPE), address)
    again.until("status", state="stopped")
    again.close()
    assert all(again.of(topic) == app.of(topic) for topic in ("gaze", "heatmap", "event"))
    count = len(list(read_recording(file)))
    file.write_bytes(file.read_bytes()[:-5])
    assert len(list(read_recording(file))) == count - 1


INLET = """
import json, pylsl
inlets = [pylsl.StreamInlet(pylsl.resolve_byprop("type", t, 1, 60)[0]) for t in ("Gaze", "Markers")]
inlets[1].open_stream(60)
sample, stamp = inlets[0].pull_sample(60)
label = inlets[0].info(60).desc().child("channels").child("channel").child_value("label")
print(json.dumps([label, sample, pylsl.local_clock() - stamp]), flush=True)
while "marker" not in (event := inlets[1].pull_sample(60)[0][0]):
    pass
print(event)
"""


def test_a_real_lsl_inlet_gets_gaze_and_markers(start_app, address, lsl_on_loopback):
    start_app("--source", "demo", "--loop", "--lsl").until("gaze")
    with subprocess.Popen([sys.executable, "-c", INLET], stdout=subprocess.PIPE) as inlet:
        label, sample, age_s = json.loads(inlet.stdout.readline())
        Control(address, timeout_s=PATIENCE_S).mark("go")
        assert json.loads(inlet.stdout.readline())["label"] == "go"
    assert (label, len(sample)) == ("person", 8) and sample[0] in (1, 2) and 0 < age_s < PATIENCE_S
