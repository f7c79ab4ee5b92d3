"""The sending end of the stream."""

import errno
import logging
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import zmq

from models.errors import GazelineError
from realtime import wire

log = logging.getLogger(__name__)

LINGER_MS = 200  # for the last messages to leave; the default would block exit for ever
LOCAL = ("tcp://127.", "ipc://", "inproc://")


class Publisher:
    """Stamps and sends messages. It never waits: a subscriber that is too slow loses some.

    Times are given on `time.perf_counter`, which every process shares and which never steps.
    """

    def __init__(self, address: str, source: str) -> None:
        self._source, self._run = source, secrets.token_hex(8)
        self._to_unix_s = time.time() - time.perf_counter()
        self._sent: Counter[str] = Counter()
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.PUB)
        try:
            self._socket.bind(address.replace("tcp://localhost:", "tcp://127.0.0.1:"))
        except zmq.ZMQError as error:
            self.close()
            raise GazelineError(_why_not(address, error)) from error
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        if not self.address.startswith(LOCAL):
            log.warning("Anyone who can reach %s can read the stream.", self.address)

    def send(
        self, topic: str, time_s: float, fields: dict[str, Any], buffers: Sequence[bytes] = ()
    ) -> None:
        header = {"v": wire.VERSION, "run": self._run, "seq": self._sent[topic]}
        header |= {"source": self._source, "time": time_s + self._to_unix_s}
        self._sent[topic] += 1
        self._socket.send_multipart(wire.Message(topic, header | fields, buffers).pack())

    def send_people(
        self,
        people: Sequence[wire.Person],
        frame: int,
        time_s: float,
        size: tuple[int, int],
        media_time_s: float | None = None,
    ) -> None:
        gaze = {"frame": frame, "size": size, "people": [wire.person_fields(p) for p in people]}
        if media_time_s is not None:
            gaze["media_time"] = media_time_s
        self.send("gaze", time_s, gaze)
        fields, buffer = wire.pack_heatmaps(people)
        self.send("heatmap", time_s, {"frame": frame, **fields}, [buffer])

    def close(self) -> None:
        self._context.destroy(LINGER_MS)


def _why_not(address: str, error: zmq.ZMQError) -> str:
    if error.errno == errno.EADDRINUSE:
        return (
            f"{address} is in use, perhaps by another Gazeline. "
            "Stop that program, or choose another port with --bind."
        )
    return (
        f"Cannot publish on {address} ({zmq.strerror(error.errno or 0)}). "
        f"--bind takes an address of this machine, such as {wire.DEFAULT_ADDRESS}."
    )
