"""What the workers and their parent tell each other, besides a frame's `Ticket`."""

from typing import NamedTuple

from realtime.attention.regions import Changes, Regions
from realtime.live.ring import Ticket
from realtime.people.sightings import Sightings
from realtime.wire import Person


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


class Result(NamedTuple):
    ticket: Ticket
    seen: Sightings | None  # None if the frame was overwritten before it was read


class Scene(NamedTuple):
    """To the viewer."""

    ticket: Ticket
    people: list[Person]
    regions: Regions
    caption: str


class Shown(NamedTuple):
    """From the viewer, when it is ready for another scene."""


class Drawn(NamedTuple):
    """From the viewer, when the user has drawn or removed regions."""

    changes: Changes
