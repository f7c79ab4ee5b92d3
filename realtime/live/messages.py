"""What the workers and their parent tell each other, besides `FrameRef`."""

from typing import NamedTuple

from realtime.attention.regions import Changes, Regions
from realtime.live.ring import FrameRef
from realtime.types import FrameResult, Person


class Opened(NamedTuple):
    """From capture. A recording then waits for an answer, so that none of it is played unseen."""

    is_live: bool


class Ended(NamedTuple):
    """From capture: the recording is over. From the viewer: the window was closed."""


class Loaded(NamedTuple):
    """From inference, when it is ready for its first frame."""

    model: str
    provider: str
    sha256: str
    eye_model_sha256: str | None

    def __str__(self) -> str:
        return f"{self.model} on {self.provider}"


class Building(NamedTuple):
    """From inference, about a step of loading that can take minutes, such as a GPU engine."""

    what: str | None  # None when it is over


class Inferred(NamedTuple):
    """From inference: a result for each frame that it was sent, in order."""

    results: list[FrameResult | None]  # None if the frame was overwritten before it was read


class Overlay(NamedTuple):
    """To the viewer."""

    ref: FrameRef
    people: list[Person]
    regions: Regions
    caption: str


class Displayed(NamedTuple):
    """From the viewer, when it is ready for another overlay."""

    is_open: bool  # whether it has a window yet


class Drawn(NamedTuple):
    """From the viewer, when the user has drawn or removed regions."""

    changes: Changes
