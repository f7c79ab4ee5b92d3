"""A child process with a pipe to its parent, and what every such process does first."""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from models.common.errors import GazelineError
from models.common.terminal import describe, start_logging

# Spawned, as forking copies threads' locks. Pipes and not queues, as a killed child holds none.
CONTEXT = multiprocessing.get_context("spawn")
GRACE_S = 0.4
HEARTBEAT_S, FROZEN_S = 0.25, 1.5


class Failed(NamedTuple):
    """A worker's last message, if it ends on an error that the user can put right."""

    cause: str


class Died(NamedTuple):
    """Stands in for a message when a worker has gone without one."""

    cause: str


class Worker:
    """Runs `run(pipe, *arguments)` of the module `<package>.<job>`, which only it imports."""

    def __init__(self, job: str, *arguments: Any, package: str = "realtime.live") -> None:
        self.job = job
        self.idle = False  # whether it is waiting to be sent something
        self.pipe, far_end = CONTEXT.Pipe()
        self._heartbeats, heart = CONTEXT.Pipe(duplex=False)
        self._silent_s = 0.0
        self.is_loaded = False  # loading can delay heartbeats, so they are checked only after it
        self._process = CONTEXT.Process(
            target=_main,
            args=(f"{package}.{job}", far_end, heart, *arguments),
            name=job,
            daemon=True,
        )
        # The child inherits the block, so Ctrl-C cannot hit it before it has chosen to ignore it.
        _block_interrupts(True)
        try:
            self._process.start()
        finally:
            _block_interrupts(False)
        far_end.close()
        heart.close()

    def send(self, message: object) -> None:
        self.idle = False
        with suppress(OSError):  # its death is reported by `receive`
            self.pipe.send(message)

    def receive(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self._process.join(GRACE_S)
            code = self._process.exitcode or 0
            how = f"signal {signal.Signals(-code).name}" if code < 0 else f"status {code}"
            return Died(f"The {self.job} process ended with {how}.")

    def check_heartbeat(self, elapsed_s: float) -> Died | None:
        """Call it often, with the time since the last call."""
        self._silent_s += elapsed_s * self.is_loaded
        with suppress(EOFError, OSError):  # its death is reported by `receive`
            while self._heartbeats.poll():
                self._heartbeats.recv_bytes()
                self._silent_s = 0.0
        return Died(f"The {self.job} process froze.") if self._silent_s > FROZEN_S else None

    def stop(self) -> None:
        """Kill it: it holds nothing to save, and one that hangs in a driver ignores SIGTERM."""
        self._process.kill()
        self._process.join(GRACE_S)
        self.pipe.close()
        self._heartbeats.close()


def _block_interrupts(block: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if block else signal.SIG_UNBLOCK, {signal.SIGINT})


def _main(module: str, pipe: Connection, heart: Connection, *arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=_beat, args=(heart,), daemon=True).start()
    start_logging()
    import cv2

    cv2.setNumThreads(1)  # its threads would compete with ONNX Runtime's
    try:
        importlib.import_module(module).run(pipe, *arguments)
    except (EOFError, BrokenPipeError, ConnectionResetError):
        pass  # the parent has gone
    except (GazelineError, OSError) as error:
        pipe.send(Failed(describe(error)))


def _beat(heart: Connection) -> None:
    """Send heartbeats to the parent, and end this process when the parent has gone."""
    parent = multiprocessing.parent_process()
    assert parent
    if sys.platform != "win32":
        os.set_blocking(heart.fileno(), False)  # a parent need not listen
    while parent.is_alive():
        with suppress(OSError):
            heart.send_bytes(b".")
        parent.join(HEARTBEAT_S)
    os._exit(1)
