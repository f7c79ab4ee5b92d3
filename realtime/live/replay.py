"""A recording back on a socket, with a control socket as the live app has."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import zmq

from realtime.attention.attention import Attention
from realtime.attention.events import Event
from realtime.attention.regions import Changes, Region, as_fields, changed, seen_by
from realtime.settings import Settings, validated
from realtime.transport import wire
from realtime.transport.control import ControlServer, Marker
from realtime.transport.recording import read_recording, recorded_settings
from realtime.transport.sockets import Access, Server
from realtime.transport.wire import Message
from realtime.types import FrameResult, People, Person

log = logging.getLogger(__name__)

SETTLE_S = 0.3  # for a subscriber's other topics, and for other subscribers that were waiting


def replay(path: Path, address: str, access: Access, speed: float = 1.0) -> None:
    """Wait for a subscriber, then publish each message at its recorded pace."""
    first_s, _ = next(read_recording(path), (0.0, None))
    settings = validated(Settings, recorded_settings(path), f"{path}: ")
    editor, to_unix_s = StreamEditor(settings), time.time() - time.perf_counter()
    with (
        closing(Server(zmq.XPUB, address, "--bind", access, linger=2000)) as server,
        closing(ControlServer(settings.control, access, editor.change, to_unix_s)) as control,
    ):
        log.info("Waiting for a subscriber on %s", server.address)
        server.socket.recv()
        time.sleep(SETTLE_S)
        start_s = time.perf_counter()
        for sent_s, recorded in read_recording(path):
            time.sleep(max(start_s + (sent_s - first_s) / speed - time.perf_counter(), 0))
            if recorded.topic == "status":
                recorded.fields["control"] = control.address
            markers = [_marker(marker, recorded, speed) for marker in control.markers()]
            for message in editor.edited(recorded, markers):
                server.socket.send_multipart(message.pack())


class StreamEditor:
    """Passes recorded messages on unchanged, until a client sets regions.

    From then on, targets, looks and events are decided anew from the recorded heatmaps. A recording
    has no pictures, so a new region to track stays where it is given.
    """

    def __init__(self, settings: Settings) -> None:
        self._attention: dict[str, Attention] = defaultdict(lambda: Attention(settings))
        self._recorded: dict[str, dict[str, Region]] = defaultdict(dict)  # by source
        self._changes: Changes = {}
        self._is_editing = False  # from the first frame after a change
        self._waiting: dict[str, Any] | None = None  # a gaze message, for its heatmap
        self._next_event: int | None = None  # its `seq`

    def change(self, changes: Changes) -> None:
        fixed = {n: r and r.model_copy(update={"track": False}) for n, r in changes.items()}
        changed({}, {**self._changes, **fixed})  # which refuses too many
        self._changes = {**self._changes, **fixed}

    def edited(self, message: Message, markers: list[Message]) -> Iterator[Message]:
        for sent in [*self._edited(message), *markers]:
            if sent.topic == "event":
                first = sent.fields["seq"] if sent is message else 0
                sent.fields["seq"] = first if self._next_event is None else self._next_event
                self._next_event = sent.fields["seq"] + 1
            yield sent

    def _edited(self, message: Message) -> Iterator[Message]:
        topic, fields, _ = message
        attention, now_s = self._attention[fields["source"]], fields["time"]
        if topic == "status" and "regions" in fields:
            recorded = {n: validated(Region, r, "") for n, r in fields["regions"].items()}
            self._recorded[fields["source"]] = recorded
        regions = {**self._recorded[fields["source"]], **self._changes}
        attention.regions = seen_by(fields["source"], {n: r for n, r in regions.items() if r})
        self._is_editing |= topic == "gaze" and bool(self._changes)
        if topic == "gaze" and self._is_editing:
            self._waiting = fields
        elif topic == "gaze":  # followed, so that looks go on through the first change
            people = [wire.person_from(person, None) for person in fields["people"]]
            attention.advance(now_s, people)
            yield message
        elif topic == "heatmap" and self._waiting:
            gaze, self._waiting = self._waiting, None
            people, events = attention.update(_result(gaze, message))
            gaze["people"] = [
                old | {key: wire.person_fields(new)[key] for key in ("target", "look")}
                for old, new in zip(gaze["people"], people, strict=True)
            ]
            gaze["regions"] = wire.box_fields(attention.boxes)
            yield from (Message("gaze", gaze), message, *(_event(e, message) for e in events))
        elif topic == "status" and self._is_editing:
            if fields["state"] in ("stopped", "ended"):
                yield from (_event(event, message) for event in attention.events.finish())
            yield Message(topic, fields | {"regions": as_fields(attention.regions)})
        elif not (topic == "event" and self._is_editing and fields["kind"] != "marker"):
            yield message


def _result(gaze: dict[str, Any], heatmap: Message) -> FrameResult:
    heatmaps = wire.heatmaps_from(heatmap)
    people = [wire.person_from(person, heatmaps[person["id"]]) for person in gaze["people"]]
    objects = {name: tuple(box) for name, box in gaze.get("regions", {}).items() if box}
    rows, size = _rows(people) if people else People.nobody(), tuple(gaze["size"])
    return FrameResult(rows, gaze["time"], size, None, gaze.get("media_time"), objects=objects)


def _rows(people: list[Person]) -> People:
    """Of the chooser's probabilities the stream holds only the target's, which is enough."""

    def column(name: str) -> np.ndarray:
        return np.array([getattr(person, name) for person in people], np.float32)

    ids = np.array([person.id for person in people])
    rows = People.without_choice(
        ids, *map(column, ("head", "score", "point", "in_frame", "heatmap"))
    )
    if people[0].at_camera is None:
        return rows
    watched, on_watched = rows.watched, rows.on_watched
    elsewhere = rows.in_frame.copy()
    for row, (kind, name, probability) in enumerate(person.target for person in people):
        if kind == "person":
            watched[row, 0], on_watched[row, 0] = int(name or 0), probability
            elsewhere[row] -= probability
        elif kind == "unsure":
            elsewhere[row] = 0
    return rows._replace(
        directions=column("direction"), at_camera=column("at_camera"), elsewhere=elsewhere
    )


def _event(event: Event, cause: Message, **further: object) -> Message:
    header = {name: cause.fields[name] for name in ("v", "run", "source", "time")}
    return Message("event", header | wire.event_fields(event, 0) | further)


def _marker(marker: Marker, latest: Message, speed: float) -> Message:
    """On the recording's clock."""
    time_s = latest.fields["time"] - (time.perf_counter() - marker.time_s) * speed
    return _event(Event("marker", (), None, time_s, 0), latest, time=time_s, label=marker.label)
