import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import msgpack
import numpy as np
import pytest
import zmq
from helpers import PATIENCE_S
from hypothesis import given
from hypothesis import strategies as st

from models import GazelineError
from realtime.client import Person, StreamError, Target, subscribe
from realtime.transport import wire
from realtime.transport.publisher import Publisher

HEATMAP = np.array([[0, 0.2, 0], [0.8, 0, 0]], np.float32)
PERSON = Person(4, (0.1, 0.2, 0.3, 0.4), 0.9, (0.5, 0.6), 0.7, Target("person", "5", 0.6), HEATMAP)


@pytest.fixture
def publish(address):
    """Calls a function with a publisher and a frame number, a hundred times a second."""
    done = threading.Event()

    def loop(send):
        with closing(Publisher(address, "cam0")) as publisher:
            for frame in count():
                send(publisher, frame)
                if done.wait(0.01):
                    return

    with ThreadPoolExecutor() as pool:
        yield lambda send=send_person: pool.submit(loop, send)
        done.set()


def send_person(publisher, frame):
    publisher.send_people([PERSON], frame, time.perf_counter(), (640, 480))


def test_a_person_arrives_whole(address, publish):
    publish()
    frame = next(subscribe(address, timeout_s=PATIENCE_S))
    (person,) = frame.people
    assert wire.person_fields(person) == wire.person_fields(PERSON)
    assert person.heatmap == pytest.approx(HEATMAP, abs=0.002)
    assert (frame.source, frame.size, frame.media_time) == ("cam0", (640, 480), None)
    assert frame.time == pytest.approx(time.time(), abs=PATIENCE_S)


def test_heatmaps_can_be_left_out(address, publish):
    publish()
    assert next(subscribe(address, heatmaps=False)).people[0].heatmap is None


def test_a_lost_heatmap_is_none_and_never_another_frames(address, publish):
    def send(publisher, frame):
        if frame % 2:
            send_person(publisher, frame)
        else:
            fields = {"frame": frame, "size": [1, 1], "people": [wire.person_fields(PERSON)]}
            publisher.send("gaze", time.perf_counter(), fields)

    publish(send)
    for _, frame in zip(range(10), subscribe(address, max_lag_s=None), strict=False):
        assert (frame.people[0].heatmap is None) == (frame.frame % 2 == 0)


@pytest.mark.parametrize("stall_s", [0.7, 1.5])
def test_a_slow_reader_skips_ahead_and_is_told(address, publish, stall_s):
    publish()
    frames = subscribe(address)
    first = next(frames)
    time.sleep(stall_s)
    second = next(frames)
    assert second.time - first.time > stall_s - 0.5
    assert second.missed == second.frame - first.frame - 1 > 0


def test_a_reader_can_ask_for_every_frame(address, publish):
    publish()
    frames = subscribe(address, max_lag_s=None)
    first = next(frames)
    time.sleep(0.5)
    assert [next(frames).frame - first.frame for _ in range(3)] == [1, 2, 3]


def test_silence_and_bad_addresses_are_explained(address):
    with pytest.raises(TimeoutError, match="gazeline run"):
        next(subscribe(address, timeout_s=0.05))
    with pytest.raises(StreamError, match="not an address"):
        next(subscribe("127.0.0.1:5556"))


@given(st.lists(st.binary(max_size=20), min_size=1, max_size=3))
def test_foreign_messages_are_refused(parts):
    with pytest.raises(StreamError):
        wire.Message.unpack(parts)


def test_a_newer_format_is_refused():
    with pytest.raises(StreamError, match="version 2"):
        wire.Message.unpack([b"gaze", msgpack.packb({"v": 2})])


def test_a_port_in_use_is_named(address):
    with zmq.Context.instance().socket(zmq.PUB) as other:
        other.bind(address)
        with pytest.raises(GazelineError, match=f"{address} is in use"):
            Publisher(address, "cam0")


def test_the_client_imports_only_zmq_msgpack_and_numpy():
    program = (
        "import sys, zmq, msgpack, numpy; before = set(sys.modules); import realtime.client;"
        "print({n.split('.')[0] for n in set(sys.modules) - before} - sys.stdlib_module_names"
        " - {'numpy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'realtime'}\n"
