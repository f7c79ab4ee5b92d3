"""A frame's ground truth: a row of labels.csv, and a message on the `truth` topic."""

import csv
import io
from collections.abc import Iterable
from typing import Any, NamedTuple

VERSION = 1
REASONS = {
    "no_image": "The picture is missing from the folder",
    "hat_slipped": "The hat or a receiver moved, or metal bent the field",
    "tracker_gap": "No tracker samples close to the frame",
    "tracker_flip": "A receiver left its hemisphere",
    "tracker_error": "The tracker reported an error",
    "redone": "The block was recorded again",
    "settling": "The cross had only just moved",
    "frame_late": "The frame was held up, so its time is not known",
    "out_of_reach": "The cross was further from straight ahead than eyes can turn",
    "blink": "The eyes were closed, or closing",
}
UNAVOIDABLE = ("settling", "out_of_reach", "blink")  # a faultless lab has these too


class Label(NamedTuple):
    """Millimetres and directions are in the camera's axes. What is not known is None."""

    image: str
    subject: str
    pose: str
    target: int
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    valid: int = 0
    reason: str = ""
    frame: int = 0
    time_s: float = 0.0
    take: int = 1
    loop: int = 1
    screen_x: float | None = None
    screen_y: float | None = None
    target_x_mm: float | None = None
    target_y_mm: float | None = None
    target_z_mm: float | None = None
    eye_x_mm: float | None = None
    eye_y_mm: float | None = None
    eye_z_mm: float | None = None
    normal_x: float | None = None
    normal_y: float | None = None
    normal_z: float | None = None
    head_yaw_deg: float | None = None
    head_pitch_deg: float | None = None
    head_roll_deg: float | None = None
    residual_mm: float | None = None
    twist_deg: float | None = None
    version: int = VERSION

    @property
    def run(self) -> str:
        return self.image.partition("/")[0]

    def with_numbers(self, **numbers: float) -> "Label":
        rounded: dict[str, Any] = {name: round(float(x), 4) + 0.0 for name, x in numbers.items()}
        return self._replace(**rounded)

    def invalid(self, reason: str) -> "Label":
        """Of several reasons, the first in REASONS is given."""
        first = next(name for name in REASONS if name in (reason, self.reason))
        return self._replace(valid=0, reason=first)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
