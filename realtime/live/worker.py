"""A child process with a pipe to its parent, and what every such process does first."""

import importlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from models.common.errors import GazelineError
from models.common.terminal import describe, start_logging

log = logging.getLogger(__name__)

# Spawned, as forking copies threads' locks. Pipes and not queues, as a killed child holds none.
CONTEXT = multiprocessing.get_context("spawn")
GRACE_S = 0.4
PULSE_S, FROZEN_S = 0.25, 1.5
MOST_DEATHS, DEATHS_S = 3, 60.0


class Failed(NamedTuple):
    """A worker's last message, if it ends on an error that the user can put right."""

    cause: str


class Died(NamedTuple):
    """Stands in for a message when a worker has gone without one."""

    cause: str


class Deaths:
    """Tells a worker that is worth replacing from one that is not."""

    def __init__(self) -> None:
        self._times_s: deque[float] = deque(maxlen=MOST_DEATHS)

    def are_too_many(self) -> bool:
        """Counts one more."""
        self._times_s.append(now_s := time.perf_counter())
        return len(self._times_s) == MOST_DEATHS and now_s - self._times_s[0] < DEATHS_S

    def report(self, death: Failed | Died) -> None:
        if self.are_too_many():
            raise GazelineError(f"{death.cause} That makes {MOST_DEATHS} times in a minute.")
        log.warning("%s Starting another.", death.cause)


class Worker:
    """Runs `run(pipe, *arguments)` of the module `<package>.<job>`, which only it imports."""

    def __init__(self, job: str, *arguments: Any, package: str = "realtime.live") -> None:
        self.job = job
        self.idle = False  # whether it is waiting to be sent something
        self.pipe, far_end = CONTEXT.Pipe()
        self._pulse, heart = CONTEXT.Pipe(duplex=False)
        self._silent_s = 0.0
        self.is_loaded = False  # loading can hold up the pulse, so it counts from when this is set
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

    def check_pulse(self, elapsed_s: float) -> Died | None:
        """Call it often, with the time since the last call."""
        self._silent_s += elapsed_s * self.is_loaded
        with suppress(EOFError, OSError):  # its death is reported by `receive`
            while self._pulse.poll():
                self._pulse.recv_bytes()
                self._silent_s = 0.0
        return Died(f"The {self.job} process froze.") if self._silent_s > FROZEN_S else None

    def stop(self) -> None:
        """Workers hold nothing that needs saving, and one that hangs in a driver heeds no less."""
        self._process.kill()
        self._process.join(GRACE_S)
        self.pipe.close()
        self._pulse.close()


def _block_interrupts(block: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if block else signal.SIG_UNBLOCK, {signal.SIGINT})


def _main(module: str, pipe: Connection, heart: Connection, *arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=_beat, args=(heart,), daemon=True).start()
    start_logging()
    import cv2

    cv2.setNumThreads(1)  # its pool would fight the runtime's
    try:
        importlib.import_module(module).run(pipe, *arguments)
    except (EOFError, BrokenPipeError, ConnectionResetError):
        pass  # the parent has gone
    except (GazelineError, OSError) as error:
        pipe.send(Failed(describe(error)))


def _beat(heart: Connection) -> None:
    """Show the parent that this process runs, and end it when the parent has gone."""
    parent = multiprocessing.parent_process()
    assert parent
    if sys.platform != "win32":
        os.set_blocking(heart.fileno(), False)  # a parent need not listen
    while parent.is_alive():
        with suppress(OSError):
            heart.send_bytes(b".")
        parent.join(PULSE_S)
    os._exit(1)
