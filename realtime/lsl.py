"""The stream as Lab Streaming Layer outlets."""

import json
import math
import platform
import time

from models.errors import GazelineError
from realtime.wire import Message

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


class Outlets:
    """A publisher's tap: a Gaze sample per person per frame, and a Markers sample per event."""

    def __init__(self, source: str, to_unix_s: float) -> None:
        try:
            import pylsl
        except ImportError as error:
            raise GazelineError('--lsl needs another package: pip install ".[lsl]"') from error
        self._source = source
        self._to_lsl_s = pylsl.local_clock() - time.perf_counter() - to_unix_s
        identity, rate = f"gazeline-{platform.node()}-{source}", pylsl.IRREGULAR_RATE
        gaze = pylsl.StreamInfo(
            f"Gazeline {source}", "Gaze", len(CHANNELS), rate, "float32", identity
        )
        channels = gaze.desc().append_child("channels")
        for label, (kind, unit) in CHANNELS.items():
            channel = channels.append_child("channel")
            for key, value in {"label": label, "eye": "both", "type": kind, "unit": unit}.items():
                channel.append_child_value(key, value)
        events = pylsl.StreamInfo(
            f"Gazeline {source} events", "Markers", 1, rate, "string", f"{identity}-events"
        )
        self._gaze, self._events = pylsl.StreamOutlet(gaze), pylsl.StreamOutlet(events)

    def __call__(self, message: Message) -> None:
        fields = message.fields
        stamp = fields["time"] + self._to_lsl_s
        if fields["source"] != self._source:
            return
        if message.topic == "gaze":
            samples = [[p["id"], *p["point"], p["in_frame"], *p["head"]] for p in fields["people"]]
            for sample in samples or [[math.nan] * len(CHANNELS)]:
                self._gaze.push_sample(sample, stamp)
        elif message.topic == "event":
            self._events.push_sample([json.dumps(fields, ensure_ascii=False)], stamp)
