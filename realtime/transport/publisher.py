"""The sending end of the stream."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import zmq

from realtime.transport import wire
from realtime.transport.sockets import Access, Server
from realtime.types import Person

if TYPE_CHECKING:
    from realtime.attention.events import Event

LOCAL_ONLY = Access()


class Publisher:
    """Stamps and sends messages. It never waits: a subscriber that is too slow loses some.

    Times are given on `time.perf_counter`, which every process shares and which never steps.
    `source` is for messages that name no other. Each of `taps` is called with every message.
    """

    def __init__(self, address: str, source: str, access: Access = LOCAL_ONLY) -> None:
        self.taps: list[Callable[[wire.Message], None]] = []
        self.to_unix_s = time.time() - time.perf_counter()
        self._source, self._run = source, secrets.token_hex(8)
        self._sent: Counter[str] = Counter()
        self._server = Server(zmq.PUB, address, "--bind", access)
        self.address = self._server.address

    def send(
        self, topic: str, time_s: float, fields: dict[str, Any], buffers: Sequence[bytes] = ()
    ) -> None:
        header = {"v": wire.VERSION, "run": self._run, "seq": self._sent[topic]}
        header |= {"source": self._source, "time": time_s + self.to_unix_s}
        self._sent[topic] += 1
        message = wire.Message(topic, header | fields, buffers)
        self._server.socket.send_multipart(message.pack())
        for tap in self.taps:
            tap(message)

    def send_people(
        self,
        people: Sequence[Person],
        frame: int,
        time_s: float,
        size: tuple[int, int],
        media_time_s: float | None = None,
        source: str | None = None,
    ) -> None:
        which = {"source": source or self._source, "frame": frame}
        gaze = {**which, "size": size, "people": [wire.person_fields(p) for p in people]}
        if media_time_s is not None:
            gaze["media_time"] = media_time_s
        self.send("gaze", time_s, gaze)
        fields, buffer = wire.pack_heatmaps(people)
        self.send("heatmap", time_s, which | fields, [buffer])

    def send_event(self, event: "Event", time_s: float, **further: object) -> None:
        fields: dict[str, Any] = {"kind": event.kind, "people": list(event.people)}
        fields |= {"target": event.target and wire.target_fields(event.target)}
        times = {"start": event.start_s + self.to_unix_s, "duration_s": round(event.duration_s, 3)}
        why = {"reason": event.reason} if event.reason else {}
        self.send("event", time_s, fields | times | why | further)

    def close(self) -> None:
        self._server.close()
