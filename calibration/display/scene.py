"""What passes between the lab and its windows."""

from typing import NamedTuple

from models.common.images import Image

Point = tuple[float, ...]


class Line(NamedTuple):
    text: str
    is_good: bool = True


class Gauge(NamedTuple):
    yaw_deg: float | None  # None while the head cannot be found
    wanted_deg: float | None  # None in a free pose
    tolerance_deg: float

    @property
    def is_in_pose(self) -> bool:
        yaw, wanted, tolerance = self
        return yaw is not None and (wanted is None or abs(yaw - wanted) <= tolerance)


class Status(NamedTuple):
    lines: tuple[Line, ...] = ()
    gauge: Gauge | None = None
    progress: float | None = None
    keys: str = "Space or stylus button: go on     Q: quit"


class Scene(NamedTuple):
    text: str  # for the operator
    for_subject: str
    cross: Point | None  # while there is one, the subject sees nothing else
    corner: Point | None  # of the screen, to be touched
    preview: Image | None
    status: Status
    shows_pose: bool = False  # the subject is to turn the head, and sees the gauge


class Shown(NamedTuple):
    cross: Point | None
    time_s: float


class KeyPress(NamedTuple):
    letter: str
