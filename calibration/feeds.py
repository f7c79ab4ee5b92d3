"""Threads that only read a device and note the time, so that no other work delays the stamp."""

import threading
import time
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import NamedTuple

from realtime.types import Frame

CLOSING_S = 3.0  # a camera that has dropped can hang in its driver for ever


class Arrival(NamedTuple):
    item: bytes | Frame | Exception
    time_s: float  # on `time.perf_counter`


class Feed:
    def __init__(
        self,
        items: Iterable[bytes | Frame],
        release: Callable[[], None],
        arrivals: SimpleQueue[Arrival],
    ) -> None:
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._read, args=(items, release, arrivals), daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSING_S)

    def _read(
        self,
        items: Iterable[bytes | Frame],
        release: Callable[[], None],
        arrivals: SimpleQueue[Arrival],
    ) -> None:
        try:
            for item in items:
                arrivals.put(Arrival(item, time.perf_counter()))
                if self._closing.is_set():
                    break
        except Exception as error:  # raised again by whoever takes it from the queue
            arrivals.put(Arrival(error, time.perf_counter()))
        finally:
            release()
