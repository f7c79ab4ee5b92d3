"""Version 1 of the wire format, for both ends. docs/stream.md describes it.

The client imports this, so it needs nothing but msgpack and NumPy.
"""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from realtime.types import CurrentLook, Heatmap, Person, Target

if TYPE_CHECKING:
    from realtime.attention.events import Event

VERSION = 1
TOPICS = ("gaze", "heatmap", "event", "status", "truth", "frame")
FIELDS = {
    "gaze": ("frame", "size", "people"),
    "heatmap": ("frame", "ids", "shape"),
    "event": ("kind", "people", "target", "duration_s"),
    "frame": ("frame", "size", "encoding"),
}
# Of frames that another program pushes. The raw encodings are named as in ROS.
CHANNELS = {"bgr8": 3, "rgb8": 3, "bgra8": 4, "rgba8": 4, "mono8": 1}
MOST_PUSHED_PIXELS = 4096 * 4096
MOST_PUSHED_BYTES = 4 * MOST_PUSHED_PIXELS + 1024
LATEST_TIME_S = 1e10  # beyond this, a time is surely in smaller units


class StreamError(Exception):
    """The address is unusable, or what arrives from it is not a stream that we can read."""


def is_local(address: str) -> bool:
    """Whether only this machine can reach it."""
    return bool(re.match(r"tcp://(127(\.\d+){3}|localhost):[^;]*$|ipc://|inproc://", address))


class Message(NamedTuple):
    topic: str
    fields: dict[str, Any]
    buffers: Sequence[bytes] = ()

    def pack(self) -> list[bytes]:
        return [self.topic.encode(), msgpack.packb(self.fields), *self.buffers]

    @classmethod
    def unpack(cls, parts: Sequence[bytes]) -> "Message":
        try:
            topic, fields = parts[0].decode(), msgpack.unpackb(parts[1])
            version = fields["v"]
        except (ValueError, LookupError, TypeError, msgpack.UnpackException) as error:
            raise StreamError("A message arrived that is not from Gazeline.") from error
        if version != VERSION:
            raise StreamError(
                f"The stream is of version {version}, and this client reads {VERSION}: upgrade it."
            )
        if lacking := {"run", "seq", "source", "time", *FIELDS.get(topic, ())} - set(fields):
            raise StreamError(f"A {topic} message arrived that lacks {', '.join(sorted(lacking))}.")
        if topic == "heatmap" and [len(part) for part in parts[2:3]] != [np.prod(fields["shape"])]:
            raise StreamError("A heatmap message arrived whose buffer does not fit its shape.")
        return cls(topic, fields, parts[2:])


def target_fields(target: Target) -> dict[str, Any]:
    return target._asdict() | {"probability": round(target.probability, 3)}


def target_from(fields: Mapping[str, Any]) -> Target:
    return Target(fields["kind"], fields.get("name"), fields["probability"])


def event_fields(event: "Event", to_unix_s: float) -> dict[str, Any]:
    fields: dict[str, Any] = {"kind": event.kind, "people": list(event.people)}
    fields |= {"target": event.target and target_fields(event.target)}
    fields |= {"start": event.start_s + to_unix_s, "duration_s": round(event.duration_s, 3)}
    return fields | ({"reason": event.reason} if event.reason else {})


def box_fields(boxes: Mapping[str, Sequence[float] | None]) -> dict[str, Any]:
    return {name: box and [round(edge, 4) for edge in box] for name, box in boxes.items()}


def person_fields(person: Person) -> dict[str, Any]:
    look = person.look
    return {
        "id": person.id,
        "head": [round(value, 4) for value in person.head],
        "score": round(person.score, 3),
        "point": [round(value, 4) for value in person.point],
        "in_frame": round(person.in_frame, 3),
        "direction": person.direction and [round(value, 3) for value in person.direction],
        "at_camera": person.at_camera and round(person.at_camera, 3),
        "target": target_fields(person.target),
        "look": look._asdict() | {"duration_s": round(look.duration_s, 3)} if look else None,
    } | (_eye_fields(person) if person.eye_state else {})


def _eye_fields(person: Person) -> dict[str, Any]:
    return {
        "eye_state": person.eye_state,
        "yaw_deg": person.yaw_deg and round(person.yaw_deg, 2),
        "pitch_deg": person.pitch_deg and round(person.pitch_deg, 2),
        "screen_point": person.screen_point and [round(x, 4) for x in person.screen_point],
        "tracker_verified": person.tracker_verified,
    }


def person_from(fields: Mapping[str, Any], heatmap: Heatmap | None) -> Person:
    look = fields.get("look")
    return Person(
        fields["id"],
        tuple(fields["head"]),
        fields["score"],
        tuple(fields["point"]),
        fields["in_frame"],
        target_from(fields["target"]),
        heatmap,
        CurrentLook(look["kind"], look["name"], look["duration_s"]) if look else None,
        fields.get("eye_state"),
        fields.get("yaw_deg"),
        fields.get("pitch_deg"),
        (point := fields.get("screen_point")) and tuple(point),
        fields.get("tracker_verified"),
        (direction := fields.get("direction")) and tuple(direction),
        fields.get("at_camera"),
    )


def to_levels(heatmaps: Heatmap) -> NDArray[np.uint8]:
    """[n, rows, columns] as bytes, each map peaking at 255."""
    return np.rint(heatmaps * (255 / heatmaps.max((1, 2), keepdims=True))).astype(np.uint8)


def from_levels(levels: NDArray[np.uint8]) -> Heatmap:
    return np.asarray(levels / levels.sum((1, 2), np.float32, keepdims=True), np.float32)


def pack_heatmaps(people: Sequence[Person]) -> tuple[dict[str, Any], bytes]:
    """The `ids` and `shape` fields, and the buffer."""
    heatmaps = {person.id: person.heatmap for person in people if person.heatmap is not None}
    if not heatmaps:
        return {"ids": [], "shape": [0, 0, 0]}, b""
    levels = to_levels(np.stack(list(heatmaps.values())))
    return {"ids": list(heatmaps), "shape": list(levels.shape)}, levels.tobytes()


def heatmaps_from(message: Message) -> dict[int, Heatmap]:
    levels = np.frombuffer(message.buffers[0], np.uint8).reshape(message.fields["shape"])
    return dict(zip(message.fields["ids"], from_levels(levels), strict=True))
