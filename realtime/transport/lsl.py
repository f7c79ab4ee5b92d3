"""The stream as Lab Streaming Layer outlets."""

import json
import math
import platform
import time
from typing import Any

from models.common.errors import GazelineError
from realtime.transport.wire import Message

CHANNELS = {  # label: type, unit
    "person": ("ID", "none"),
    "gaze_x": ("ScreenX", "normalized"),
    "gaze_y": ("ScreenY", "normalized"),
    "in_frame": ("Confidence", "normalized"),
    "head_x1": ("HeadLeft", "normalized"),
    "head_y1": ("HeadTop", "normalized"),
    "head_x2": ("HeadRight", "normalized"),
    "head_y2": ("HeadBottom", "normalized"),
}
EYE_CHANNELS = {
    "person": ("ID", "none"),
    "yaw_deg": ("Yaw", "degrees"),
    "pitch_deg": ("Pitch", "degrees"),
    "screen_x": ("ScreenX", "normalized"),
    "screen_y": ("ScreenY", "normalized"),
}


class Outlets:
    """A publisher's tap: a Gaze sample per person per frame, and a Markers sample per event."""

    def __init__(self, source: str, to_unix_s: float, eyes: bool = False) -> None:
        try:
            import pylsl
        except ImportError as error:
            raise GazelineError('--lsl needs another package: pip install ".[lsl]"') from error
        except RuntimeError as error:  # pylsl's wheel for ARM Linux has no library in it
            raise GazelineError(
                "--lsl needs liblsl, which pylsl does not bring for this system. Install it, as "
                "with `conda install -c conda-forge liblsl`, and name its file in PYLSL_LIB."
            ) from error
        self._source = source
        self._to_lsl_s = pylsl.local_clock() - time.perf_counter() - to_unix_s
        identity, rate = f"gazeline-{platform.node()}-{source}", pylsl.IRREGULAR_RATE

        def outlet(name: str, suffix: str, table: dict[str, tuple[str, str]]) -> Any:
            info = pylsl.StreamInfo(name, "Gaze", len(table), rate, "float32", identity + suffix)
            channels = info.desc().append_child("channels")
            for label, (kind, unit) in table.items():
                channel, about = channels.append_child("channel"), {"label": label, "eye": "both"}
                for key, value in (about | {"type": kind, "unit": unit}).items():
                    channel.append_child_value(key, value)
            return pylsl.StreamOutlet(info)

        self._gaze = outlet(f"Gazeline {source}", "", CHANNELS)
        self._eyes = outlet(f"Gazeline {source} eyes", "-eyes", EYE_CHANNELS) if eyes else None
        events = pylsl.StreamInfo(
            f"Gazeline {source} events", "Markers", 1, rate, "string", f"{identity}-events"
        )
        self._events = pylsl.StreamOutlet(events)

    def __call__(self, message: Message) -> None:
        fields = message.fields
        stamp = fields["time"] + self._to_lsl_s
        if fields["source"] != self._source:
            return
        if message.topic == "gaze":
            samples = [[p["id"], *p["point"], p["in_frame"], *p["head"]] for p in fields["people"]]
            for sample in samples or [[math.nan] * len(CHANNELS)]:
                self._gaze.push_sample(sample, stamp)
            if self._eyes:
                for sample in map(_eye_sample, fields["people"] or [{}]):
                    self._eyes.push_sample(sample, stamp)
        elif message.topic == "event":
            self._events.push_sample([json.dumps(fields, ensure_ascii=False)], stamp)


def _eye_sample(person: dict[str, Any]) -> list[float]:
    values = [person.get(name) for name in ("id", "yaw_deg", "pitch_deg")]
    values += person.get("screen_point") or [None, None]
    return [math.nan if value is None else value for value in values]
