"""The virtual unit's serial line: a pseudo-terminal with a real line's speed, delay and bursts."""

import os
import random
import select
import sys
import threading
import time
from collections import deque
from contextlib import suppress

from calibration.simulator.unit import Unit
from models.common.errors import GazelineError

if sys.platform != "win32":
    import termios
    import tty

CYCLE_S = 1.00005 / 120  # no two clocks agree
LATENCY_S = 0.004
BURST_S = 0.016  # a USB adapter hands over what it has this often
BUFFER_BYTES = 16384  # that wait for the reader; more are lost


class Port:
    """Serves the unit at `path` until it is closed."""

    def __init__(self, unit: Unit) -> None:
        if sys.platform == "win32":
            raise GazelineError("The simulator needs pseudo-terminals: use Linux, macOS or WSL.")
        self._unit = unit
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.path = os.ttyname(self._far)
        self._chance = random.Random(0)
        self._sending: deque[tuple[float, bytes]] = deque()  # with the time of its last byte
        self._free_s = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="simulator", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        cycle_s, burst = time.perf_counter(), b""
        while not self._closing.is_set() and not self._unit.faults.active("unplug", cycle_s):
            asked = select.select([self._near], [], [], BURST_S)[0]
            now_s = time.perf_counter()
            while cycle_s < now_s:
                if self._free_s <= cycle_s + LATENCY_S:  # a slow line drops samples
                    self._queue(self._unit.cycle(cycle_s), cycle_s + LATENCY_S)
                cycle_s += CYCLE_S
            understood = termios.tcgetattr(self._far)[4] == getattr(termios, f"B{self._unit.baud}")
            if asked and (data := os.read(self._near, 4096)) and understood:
                self._queue(self._unit.receive(data, now_s), now_s)
            while self._sending and self._sending[0][0] <= now_s:
                data = self._sending.popleft()[1]
                burst += data if understood else self._chance.randbytes(len(data))
            with suppress(BlockingIOError):  # nobody is reading
                burst = burst[os.write(self._near, burst) :]
            burst = burst[:BUFFER_BYTES]
        os.close(self._near)
        os.close(self._far)

    def _queue(self, data: bytes, ready_s: float) -> None:
        if arriving := self._unit.faults.on_the_line(data, ready_s):
            self._free_s = max(self._free_s, ready_s) + 10 * len(data) / self._unit.baud
            self._sending.append((self._free_s, arriving))
