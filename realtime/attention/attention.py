"""Targets and events for a stream of frames whose durations are not known in advance."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap, zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from models.common.boxes import Box
from realtime.attention.events import Event, Events
from realtime.attention.regions import Regions, moving_boxes, read_regions
from realtime.attention.targets import choose_targets
from realtime.clock import FramePeriod
from realtime.settings import Settings
from realtime.types import CurrentLook, FrameResult, Person

if TYPE_CHECKING:
    from models.eyes.model import EyeGaze

MOVING_S = 5.0  # for this long, a box that was replaced counts as a region that moves


class Attention:
    """Call `update` with each frame's result. `regions`, from `settings`, can be replaced.

    `boxes` says where the regions that move were in the last frame.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.regions: Regions = read_regions(settings.regions)
        self.events = Events(settings.attention, settings.people.memory_s)
        self._settings = settings.attention
        self._period = FramePeriod()
        self.boxes: dict[str, Box | None] = {}
        self._last_regions: Regions = {}
        self._moved_s: dict[str, float] = {}

    def update(
        self, result: FrameResult, time_s: float | None = None
    ) -> tuple[list[Person], list[Event]]:
        """Everyone with their target, and the events that this frame decides.

        `time_s` replaces the result's own time, to put events on another clock.
        """
        time_s = result.time_s if time_s is None else time_s
        self.boxes = moving_boxes(self.regions, result.media_time_s, result.objects)
        rows = {
            name: np.full((len(result.people.ids), 4), box or np.nan, np.float32)
            for name, box in (self._replaced_boxes(time_s) | self.boxes).items()
        }
        aspect = result.size[0] / result.size[1]
        targets = choose_targets(result.people, self.regions, self._settings, None, rows, aspect)
        people = result.people.with_targets(targets)
        events = self.advance(time_s, people)
        return list(starmap(self._completed, zip_longest(people, result.eyes))), events

    def advance(self, time_s: float, people: Sequence[Person]) -> list[Event]:
        """The events of a frame whose people have their targets already."""
        self._period.update(time_s)
        end_s = time_s + self._period.seconds
        return self.events.update(time_s, end_s, {person.id: person.target for person in people})

    def _replaced_boxes(self, time_s: float) -> dict[str, Any]:
        """Fixed boxes that have just been replaced, as by a program with a tracker of its own."""
        for name, region in self.regions.items():
            if self._last_regions.get(name, region).box != region.box:
                self._moved_s[name] = time_s
        self._last_regions = dict(self.regions)
        self._moved_s = {
            name: moved_s
            for name, moved_s in self._moved_s.items()
            if name in self.regions and self.regions[name].box and time_s - moved_s <= MOVING_S
        }
        return {name: self.regions[name].box for name in self._moved_s}

    def _completed(self, person: Person, eyes: "EyeGaze | None") -> Person:
        fields = eyes._asdict() if eyes else {}
        if eyes:
            fields["eye_state"] = fields.pop("flaw") or "ok"
        if look := self.events.look_of(person.id):
            fields["look"] = CurrentLook(*look.target[:2], look.end_s - look.start_s)
        return replace(person, **fields)
