"""The sending end of the stream."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import cv2
import zmq

from models.common.boxes import Box
from realtime.transport import wire
from realtime.transport.sockets import Access, Server
from realtime.types import Frame, Person

if TYPE_CHECKING:
    from realtime.attention.events import Event

LOCAL_ONLY = Access()
JPEG_QUALITY = 85


class Publisher:
    """Stamps and sends messages. It never waits: a subscriber that is too slow loses some.

    Times are given on `time.perf_counter`, which every process shares and which never steps.
    `source` is for messages that name no other. Each of `taps` is called with every message
    but pictures.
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
        for tap in self.taps if topic != "frame" else ():
            tap(message)

    def send_people(
        self,
        people: Sequence[Person],
        frame: int,
        time_s: float,
        size: tuple[int, int],
        media_time_s: float | None = None,
        source: str | None = None,
        source_time_s: float | None = None,
        boxes: Mapping[str, Box | None] | None = None,
    ) -> None:
        """`boxes` are of the regions that move."""
        which = _which(source or self._source, frame, source_time_s)
        gaze = {**which, "size": size, "people": [wire.person_fields(p) for p in people]}
        if boxes:
            gaze["regions"] = wire.box_fields(boxes)
        if media_time_s is not None:
            gaze["media_time"] = media_time_s
        self.send("gaze", time_s, gaze)
        fields, buffer = wire.pack_heatmaps(people)
        self.send("heatmap", time_s, which | fields, [buffer])

    def send_picture(self, frame: Frame, number: int, source: str) -> None:
        jpeg = cv2.imencode(".jpg", frame.image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        fields = {"size": frame.image.shape[1::-1], "encoding": "jpeg"}
        which = _which(source, number, frame.source_time_s)
        self.send("frame", frame.capture_time_s or 0, which | fields, [jpeg.tobytes()])

    def send_event(
        self, event: "Event", time_s: float, source_time_s: float | None = None, **further: object
    ) -> None:
        """`source_time_s` is `time_s` on the source's own clock, if it has one."""
        unix_s = time_s + self.to_unix_s if source_time_s is None else source_time_s
        fields = wire.event_fields(event, unix_s - time_s) | {"time": unix_s}
        self.send("event", time_s, fields | further)

    def close(self) -> None:
        self._server.close()


def _which(source: str, frame: int, source_time_s: float | None) -> dict[str, Any]:
    own_time = {} if source_time_s is None else {"time": source_time_s}
    return {"source": source, "frame": frame} | own_time
