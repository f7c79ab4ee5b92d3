"""What happens in a recording. Labels come from these alone, live and when built again.

Times are seconds on a monotonic clock, which `Started` ties to the calendar.
"""

from typing import Annotated, Literal

from pydantic import Field

from calibration.fastrak.stream import Format
from calibration.geometry.head import Head
from calibration.rig import ReadyRig, RigCheck
from models.common.stored import Document, Stored


class Started(Document):
    kind: Literal["started"] = "started"
    to_unix_s: float
    format: Format | None  # these two, and the check, are None with no tracker
    rig: ReadyRig | None
    fps: float
    check: RigCheck | None = None  # earlier releases made none

    @property
    def delay_s(self) -> float:
        return self.rig.delay_s if self.rig else 0.0


class Chunk(Stored):
    """One read of the tracker's port. Its bytes are in a file of their own."""

    kind: Literal["chunk"] = "chunk"
    time_s: float
    offset: int
    size: int


class Measured(Stored):
    kind: Literal["measured"] = "measured"
    head: Head


class Cross(Stored):
    kind: Literal["cross"] = "cross"
    time_s: float
    pose: str
    take: int
    trial: int  # how many crosses of this take came before it
    loop: int
    target: int
    place: tuple[float, float] | None = None  # as shown; None is where the protocol has it


class Blank(Stored):
    """The crosses have stopped."""

    kind: Literal["blank"] = "blank"
    time_s: float
    pose: str
    trials_done: int


class FrameSaved(Stored):
    kind: Literal["frame"] = "frame"
    time_s: float  # at arrival, before the camera's delay is taken off
    frame: int
    image: str


class Checked(Stored):
    kind: Literal["checked"] = "checked"
    pose: str
    drift_mm: float


class Redone(Stored):
    kind: Literal["redone"] = "redone"
    pose: str
    take: int


Event = Annotated[
    Started | Chunk | Measured | Cross | Blank | FrameSaved | Checked | Redone,
    Field(discriminator="kind"),
]
