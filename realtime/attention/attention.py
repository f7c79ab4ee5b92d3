"""Targets and events for a stream of frames whose durations are not known in advance."""

from collections import deque

from realtime.attention.events import Event, Events
from realtime.attention.regions import Regions, read_regions
from realtime.attention.targets import choose_targets
from realtime.people.sightings import Sightings
from realtime.settings import Settings
from realtime.transport.wire import CurrentLook, Person


class Attention:
    """Call `update` with each frame's sightings. `regions` can be replaced at any time."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.regions: Regions = read_regions(settings.regions)
        self.events = Events(settings.attention, settings.people.memory_s)
        self._settings = settings.attention
        self._last_s: float | None = None
        self._intervals = deque([0.0], maxlen=3)

    def update(self, seen: Sightings, time_s: float) -> tuple[list[Person], list[Event]]:
        if self._last_s is not None:
            self._intervals.append(time_s - self._last_s)
        self._last_s = time_s
        # The median, so that the frame after a stall does not stand for as long again.
        duration_s = sorted(self._intervals)[(len(self._intervals) - 1) // 2]
        targets = choose_targets(seen, self.regions, self._settings)
        by_id = dict(zip(seen.ids.tolist(), targets, strict=True))
        events = self.events.update(time_s, time_s + duration_s, by_id)
        people = []
        for number, gaze in zip(by_id, seen.gazes(), strict=True):
            look = self.events.look_of(number)
            now = CurrentLook(*look.target[:2], look.end_s - look.start_s) if look else None
            people.append(Person(number, target=by_id[number], look=now, **vars(gaze)))
        return people, events
