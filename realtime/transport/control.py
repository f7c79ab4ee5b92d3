"""The socket on which other programs send trial markers and move regions."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from queue import SimpleQueue
from typing import Literal, NamedTuple

import msgpack
import zmq
from pydantic import Field

from models.common.errors import GazelineError
from realtime.attention.regions import MOST_REGIONS, Changes, Name, Region
from realtime.settings import Section, validated
from realtime.transport.sockets import Access, Server

LARGEST_BYTES = 1 << 20
MARKER_AGE_S = 3600


class _MarkerRequest(Section):
    command: Literal["marker"]
    label: str = Field(min_length=1, max_length=1000)
    time: float | None = None


class _RegionsRequest(Section):
    command: Literal["regions"]
    regions: dict[Name, Region | None] = Field(max_length=2 * MOST_REGIONS)


class Marker(NamedTuple):
    label: str
    time_s: float  # on `time.perf_counter`


class ControlServer:
    """Answers in a thread of its own, so that a marker is stamped the moment that it arrives.

    That thread calls `on_regions`, which may refuse by raising `GazelineError`. Adding `to_unix_s`
    to `time.perf_counter` gives Unix time.
    """

    def __init__(
        self, address: str, access: Access, on_regions: Callable[[Changes], None], to_unix_s: float
    ) -> None:
        self._on_regions, self._to_unix_s = on_regions, to_unix_s
        self._markers: SimpleQueue[Marker] = SimpleQueue()
        server = Server(zmq.REP, address, "--control", access, maxmsgsize=LARGEST_BYTES)
        self.address, self._closing = server.address, threading.Event()
        self._thread = threading.Thread(target=self._serve, args=(server,), daemon=True)
        self._thread.start()

    def markers(self) -> Iterator[Marker]:
        """Those that came since the last call."""
        return (self._markers.get() for _ in range(self._markers.qsize()))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self, server: Server) -> None:
        with closing(server):
            while not self._closing.is_set():
                if server.socket.poll(100):
                    parts = server.socket.recv_multipart()
                    server.socket.send(msgpack.packb(self._answer(parts, time.perf_counter())))

    def _answer(self, parts: list[bytes], now_s: float) -> dict[str, object]:
        try:
            (body,) = parts
            fields = dict(msgpack.unpackb(body).items())
        except (ValueError, AttributeError, msgpack.UnpackException):
            return {"ok": False, "error": "A request is one msgpack map."}
        try:
            if fields.get("command") == "regions":
                self._on_regions(validated(_RegionsRequest, fields, "").regions)
            elif fields.get("command") == "marker":
                self._mark(validated(_MarkerRequest, fields, ""), now_s)
            else:
                raise GazelineError("command must be 'marker' or 'regions'.")
        except GazelineError as error:
            return {"ok": False, "error": str(error)}
        return {"ok": True}

    def _mark(self, request: _MarkerRequest, now_s: float) -> None:
        time_s = now_s if request.time is None else request.time - self._to_unix_s
        if abs(time_s - now_s) > MARKER_AGE_S:
            raise GazelineError("time must be in Unix seconds, and within an hour of now.")
        self._markers.put(Marker(request.label, time_s))
