"""Targets and events for a stream of frames whose durations are not known in advance."""

from dataclasses import replace
from itertools import starmap, zip_longest
from typing import TYPE_CHECKING

from realtime.attention.events import Event, Events
from realtime.attention.regions import Regions, read_regions
from realtime.attention.targets import choose_targets
from realtime.clock import FramePeriod
from realtime.settings import Settings
from realtime.types import CurrentLook, FrameResult, Person

if TYPE_CHECKING:
    from models.eyes.model import EyeGaze


class Attention:
    """Call `update` with each frame's result. `regions`, from `settings`, can be replaced."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.regions: Regions = read_regions(settings.regions)
        self.events = Events(settings.attention, settings.people.memory_s)
        self._settings = settings.attention
        self._period = FramePeriod()

    def update(
        self, result: FrameResult, time_s: float | None = None
    ) -> tuple[list[Person], list[Event]]:
        """Everyone with their target, and the events that this frame decides.

        `time_s` replaces the result's own time, to put events on another clock.
        """
        time_s = result.time_s if time_s is None else time_s
        self._period.update(time_s)
        duration_s = self._period.seconds
        targets = choose_targets(result.people, self.regions, self._settings)
        people = result.people.with_targets(targets)
        events = self.events.update(time_s, time_s + duration_s, {p.id: p.target for p in people})
        return list(starmap(self._completed, zip_longest(people, result.eyes))), events

    def _completed(self, person: Person, eyes: "EyeGaze | None") -> Person:
        fields = eyes._asdict() if eyes else {}
        if eyes:
            fields["eye_state"] = fields.pop("flaw") or "ok"
        if look := self.events.look_of(person.id):
            fields["look"] = CurrentLook(*look.target[:2], look.end_s - look.start_s)
        return replace(person, **fields)
