"""Reading the stream from Python, and pushing frames. Imports only pyzmq, msgpack and NumPy.

for frame in subscribe("tcp://127.0.0.1:5556"):
    for person in frame.people:
        print(person.id, person.point)
"""

import logging
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import msgpack
import zmq

from realtime.address import DEFAULT_ADDRESS
from realtime.transport import wire
from realtime.transport.connection import Keys, connect
from realtime.transport.sender import FrameSender
from realtime.transport.wire import Message, StreamError
from realtime.types import Person, Target

__all__ = [
    "Control",
    "Event",
    "Frame",
    "FrameSender",
    "Message",
    "Person",
    "StreamError",
    "Target",
    "events",
    "messages",
    "subscribe",
]

HEATMAP_WAIT_S = 0.05  # it is sent right behind its gaze message, so after this it is lost
STALL_S = 1.0
QUIET_S = 5.0
CONNECT_S = 0.3  # a control socket that takes longer is presumed to be of an app that has ended

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Frame:
    people: list[Person]
    frame: int  # counts every captured frame, so a gap is a frame that was not processed
    time: float  # Unix seconds at capture, or the time that a pushed frame came with
    size: tuple[int, int]  # width and height in pixels
    media_time: float | None  # seconds into the file, if the source is one
    source: str
    run: str  # changes when the app restarts, and person ids then start again
    seq: int
    missed: int  # frames that were published since the last one, and that you did not get
    # The box of each region that moves, or None while its object is not visible.
    regions: dict[str, tuple[float, float, float, float] | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Event:
    """docs/attention.md defines each kind."""

    kind: str
    people: list[int]
    target: Target | None
    duration_s: float
    start: float  # Unix seconds at which what it reports began
    time: float  # Unix seconds at which it was decided
    reason: str | None  # why a look ended
    label: str | None  # a marker's
    source: str
    run: str
    seq: int
    missed: int  # events that were published since the last one, and that you did not get


def subscribe(
    address: str = DEFAULT_ADDRESS,
    *,
    heatmaps: bool = True,
    max_lag_s: float | None = 0.2,
    timeout_s: float | None = None,
    keys: Keys = None,
) -> Generator[Frame, None, None]:
    """Yield each frame, waiting for the app to start and going on through its restarts.

    A reader that falls more than `max_lag_s` behind skips ahead; None keeps every frame.
    With `timeout_s`, that long with no frame raises TimeoutError. Without `heatmaps` they are not
    received. `keys` is a client's folder from `gazeline keys`.
    """
    topics = ("gaze", "heatmap") if heatmaps else ("gaze",)
    last: Frame | None = None
    while True:
        with connect(address, topics, keys) as socket:
            for gaze, heatmap in _joined(socket, address, heatmaps, max_lag_s, timeout_s):
                last = _frame(gaze, heatmap, last)
                handed_over = time.monotonic()
                yield last
                # Full queues keep the oldest messages, so only a new connection is surely fresh.
                if max_lag_s is not None and time.monotonic() - handed_over > max_lag_s + STALL_S:
                    break


def events(
    address: str = DEFAULT_ADDRESS, *, timeout_s: float | None = None, keys: Keys = None
) -> Generator[Event, None, None]:
    """Yield every event. `timeout_s` is for the app's silence, not for a lack of events."""
    last: Event | None = None
    for topic, fields, _ in messages(address, ("event", "status"), timeout_s=timeout_s, keys=keys):
        if topic == "event":
            derived = {"target": fields["target"] and wire.target_from(fields["target"])}
            derived["missed"] = _missed(fields, last)
            last = Event(**{name: (fields | derived).get(name) for name in Event.__annotations__})  # type: ignore[arg-type]
            yield last


class Control:
    """Sends markers and regions to the app that streams on `address`.

    It learns the app's control socket from a `status` message, which can take a second.
    """

    def __init__(
        self, address: str = DEFAULT_ADDRESS, *, timeout_s: float = 3.0, keys: Keys = None
    ) -> None:
        self._stream, self._timeout_s, self._keys = address, timeout_s, keys
        self._address: str | None = self._find()

    def mark(self, label: str, time: float | None = None) -> None:
        """Publish a `marker` event, at `time` in Unix seconds or else on arrival."""
        self._ask({"command": "marker", "label": label, "time": time})

    def set_regions(self, regions: Mapping[str, Mapping[str, Any] | None]) -> None:
        """Add or move regions, as {"cup": {"box": [x1, y1, x2, y2]}}. None removes one."""
        self._ask({"command": "regions", "regions": regions})

    def _find(self) -> str:
        stream = messages(self._stream, ["status"], timeout_s=self._timeout_s, keys=self._keys)
        with closing(stream):
            address: str | None = next(stream).fields.get("control")
        if not address:
            raise StreamError(f"What streams on {self._stream} takes no markers or regions.")
        if wire.is_local(address) and not wire.is_local(self._stream):
            raise StreamError("That app takes markers and regions from its own machine only.")
        return address.replace("tcp://0.0.0.0", self._stream.rpartition(":")[0])

    def _ask(self, request: dict[str, Any]) -> None:
        # Forgotten until it answers, so that the next request finds an app that has restarted.
        known, self._address = self._address, None
        called_s = time.time()
        if not (known and (reply := self._exchange(known, request, CONNECT_S))):
            if request.get("time", 0) is None and wire.is_local(self._stream):
                request |= {"time": called_s}  # finding the app again must not delay a marker
            reply = self._exchange(self._find(), request, self._timeout_s)
        if not reply:
            raise TimeoutError(f"The app on {self._stream} does not answer on its control socket.")
        if not reply["ok"]:
            raise ValueError(reply["error"])

    def _exchange(self, address: str, request: dict[str, Any], connect_s: float) -> Any:
        """The reply; or None, with nothing sent, if nothing listens there."""
        with connect(address, (), self._keys, zmq.REQ, immediate=1) as socket:
            if not socket.poll(round(1000 * connect_s), zmq.POLLOUT):
                return None
            socket.send(msgpack.packb(request, default=lambda array: array.tolist()))
            _await(socket, self._stream, self._timeout_s)
            self._address = address
            return msgpack.unpackb(socket.recv())


def messages(
    address: str = DEFAULT_ADDRESS,
    topics: Sequence[str] = wire.TOPICS,
    *,
    timeout_s: float | None = None,
    keys: Keys = None,
) -> Generator[Message, None, None]:
    """Yield every message of those topics as it was sent."""
    with connect(address, topics, keys) as socket:
        while True:
            _await(socket, address, timeout_s)
            yield Message.unpack(socket.recv_multipart())


def _await(socket: zmq.Socket, address: str, timeout_s: float | None) -> None:
    wait_s = QUIET_S if timeout_s is None else timeout_s
    if socket.poll(round(1000 * wait_s)):
        return
    silence = (
        f"Nothing came from {address} in {wait_s:g} s. "
        "Is `gazeline run` streaming there, and if it has keys, is yours allowed?"
    )
    if timeout_s is not None:
        raise TimeoutError(silence)
    log.warning("%s Still waiting.", silence)
    socket.poll()


def _joined(
    socket: zmq.Socket,
    address: str,
    heatmaps: bool,
    max_lag_s: float | None,
    timeout_s: float | None,
) -> Iterator[tuple[dict[str, Any], Message | None]]:
    """The fields of each gaze message, with its heatmap message."""
    waiting: deque[dict[str, Any]] = deque()
    maps: dict[tuple[Any, ...], Message] = {}

    def receive() -> None:
        message = Message.unpack(socket.recv_multipart())
        if message.topic == "gaze":
            waiting.append(message.fields)
        elif message.topic == "heatmap":
            maps[_key(message.fields)] = message

    while True:
        while not waiting:
            _await(socket, address, timeout_s)
            receive()
        if max_lag_s is not None:
            while socket.poll(0):
                receive()
            newest = {fields["source"]: fields["time"] for fields in waiting}  # each has its clock
            while newest[waiting[0]["source"]] - waiting[0]["time"] > max_lag_s:
                waiting.popleft()
        key = _key(waiting[0])
        while heatmaps and key not in maps and len(waiting) == 1:
            if not socket.poll(round(1000 * HEATMAP_WAIT_S)):
                break
            receive()
        gaze, heatmap = waiting.popleft(), maps.pop(key, None)
        for stale in maps.keys() - set(map(_key, waiting)):
            del maps[stale]
        yield gaze, heatmap


def _key(fields: dict[str, Any]) -> tuple[Any, ...]:
    return fields["run"], fields["source"], fields["frame"]


def _missed(fields: dict[str, Any], last: Frame | Event | None) -> int:
    return max(fields["seq"] - last.seq - 1, 0) if last and last.run == fields["run"] else 0


def _frame(gaze: dict[str, Any], heatmap: Message | None, last: Frame | None) -> Frame:
    maps = wire.heatmaps_from(heatmap) if heatmap else {}
    return Frame(
        people=[wire.person_from(fields, maps.get(fields["id"])) for fields in gaze["people"]],
        size=tuple(gaze["size"]),
        media_time=gaze.get("media_time"),
        missed=_missed(gaze, last),
        regions={name: box and tuple(box) for name, box in gaze.get("regions", {}).items()},
        **{name: gaze[name] for name in ("frame", "time", "source", "run", "seq")},
    )
