"""What the workers and their parent tell each other, besides `FrameRef`."""

from collections.abc import Mapping
from typing import NamedTuple

from models.common.boxes import Box
from realtime.attention.regions import Changes, Regions
from realtime.live.ring import FrameRef
from realtime.objects.exemplars import Exemplar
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


class Work(NamedTuple):
    """To inference. Both are by source."""

    refs: dict[str, FrameRef]
    exemplars: dict[str, Mapping[str, Exemplar]]  # of the objects to track, if they have changed


class Sideways(NamedTuple):
    """From inference, about a picture that seems to need turning."""

    source: str
    hint: str


class Inferred(NamedTuple):
    """From inference: a result for each frame that it was sent, in order."""

    results: list[FrameResult | None]  # None if the frame was overwritten before it was read


class Overlay(NamedTuple):
    """To the viewer."""

    ref: FrameRef
    people: list[Person]
    regions: Regions
    boxes: Mapping[str, Box | None]  # of the regions that move
    caption: str
    notice: str | None  # what is wrong with the picture


class Displayed(NamedTuple):
    """From the viewer, when it is ready for another overlay."""

    is_open: bool  # whether it has a window yet


class Drawn(NamedTuple):
    """From the viewer, when the user has drawn or removed regions."""

    changes: Changes
    exemplars: dict[str, Exemplar]  # of the tracked ones, from the picture that they were drawn on
