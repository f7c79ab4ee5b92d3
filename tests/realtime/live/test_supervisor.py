"""The time limit on inference, and a worker that passes it."""

import multiprocessing
import os
import signal
from contextlib import closing

from realtime.live.messages import Inferred, Loaded, Work
from realtime.live.ring import FrameRef, Ring
from realtime.live.supervisor import INFERENCE, RECENT_FRAMES, HangLimit, Supervisor
from realtime.live.worker import Died
from realtime.settings import load_settings


def test_hangs_raise_the_limit_once_and_a_finished_frame_brings_it_back():
    limit, seen = HangLimit(), []
    limit.finished(0.03)
    for _ in range(4):
        seen.append(limit.seconds)
        limit.hung()
    limit.finished(0.03)
    assert [*seen, limit.seconds] == [2, 20, 20, 20, 2]


def test_the_limit_follows_a_slow_model_up_to_a_bound_and_down_again():
    limit = HangLimit()
    assert limit.seconds == 120
    for duration_s, expected_s in ((3, 30), (100, 120)):
        limit.finished(duration_s)
        assert limit.seconds == expected_s
    for _ in range(RECENT_FRAMES):
        limit.finished(0.03)
    assert limit.seconds == 2


def test_inference_that_passes_the_limit_is_stopped(scene, monkeypatch):
    def answer(elapsed_s=0.0):
        while not (messages := list(supervisor.poll(elapsed_s))):
            pass
        return messages[0][1]

    monkeypatch.setattr("realtime.live.worker.FROZEN_S", float("inf"))
    ring, frames = Ring(), Work({"a": FrameRef(0, scene.shape, (1024, 512), 0.0, None, None)}, {})
    ring.write(0, scene)
    try:
        with closing(Supervisor()) as supervisor:
            supervisor.start(INFERENCE, load_settings(device="cpu"), {"a": ring}, 1)
            assert isinstance(answer(), Loaded) and supervisor.is_idle(INFERENCE)
            supervisor.send(INFERENCE, frames)
            assert isinstance(answer(), Inferred)
            (worker,) = [p for p in multiprocessing.active_children() if p.name == "inference"]
            os.kill(worker.pid, signal.SIGSTOP)
            supervisor.send(INFERENCE, frames)
            assert answer(1.0) == Died("The inference process spent 2 s on one frame.")
            assert not supervisor.is_running(INFERENCE)
    finally:
        ring.destroy()
