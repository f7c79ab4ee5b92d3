"""Everything that the live app says and is told: the stream, its copies and the control socket."""

import logging
from contextlib import ExitStack
from pathlib import Path

from models.errors import GazelineError
from models.files import unused_name
from models.terminal import describe
from realtime.attention.attention import Attention
from realtime.attention.events import Event
from realtime.attention.regions import Changes, as_fields, save_changes
from realtime.control import ControlServer
from realtime.live.ring import Ticket
from realtime.lsl import Outlets
from realtime.people.sightings import Sightings
from realtime.publisher import Publisher
from realtime.recording import Recorder
from realtime.settings import Settings
from realtime.video.address import public_name
from realtime.wire import Person

log = logging.getLogger(__name__)


class Broadcast:
    """What it opens is closed by `stack`."""

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._attention = Attention(settings)
        self._regions_file = Path(settings.regions) if settings.regions else None
        name = settings.name or public_name(settings.source)
        self.publisher = publisher = Publisher(settings.bind, name)
        stack.callback(publisher.close)
        self.control = ControlServer(settings.control, self._attention.regions, publisher.to_unix_s)
        stack.callback(self.control.close)
        if settings.record:
            recorder = Recorder(Path(settings.record), {"settings": settings.of_results()})
            stack.callback(recorder.close)
            publisher.taps.append(recorder)
        if settings.lsl:
            publisher.taps.append(Outlets(name, publisher.to_unix_s))

    def send_frame(self, ticket: Ticket, seen: Sightings) -> list[Person]:
        self._attention.regions = self.control.regions
        people, events = self._attention.update(seen, ticket.time_s)
        self.publisher.send_people(
            people, ticket.frame, ticket.time_s, ticket.size, ticket.media_time_s
        )
        self._send_events(events, ticket.time_s)
        return people

    def send_markers(self) -> None:
        for label, time_s in self.control.markers():
            self.publisher.send_event(Event("marker", (), None, time_s, 0), time_s, label=label)

    def send_status(self, fields: dict[str, object], now_s: float) -> None:
        if fields["state"] == "stopped":
            self.send_markers()
            self._send_events(self._attention.events.finish(), now_s)
        elif fields["state"] != "running":  # no frames come, but looks must still end
            self._send_events(self._attention.events.update(now_s, now_s, {}), now_s)
        repeated = {"control": self.control.address, "regions": as_fields(self.control.regions)}
        self.publisher.send("status", now_s, fields | repeated)

    def keep_drawn(self, changes: Changes) -> None:
        self._regions_file = self._regions_file or unused_name(Path("regions.toml"))
        try:
            self.control.change_regions(changes)
            save_changes(self._regions_file, changes)
            log.info("Saved the regions in %s", self._regions_file)
        except (GazelineError, OSError) as error:
            log.warning("The regions were not saved: %s", describe(error))

    def _send_events(self, events: list[Event], time_s: float) -> None:
        for event in events:
            self.publisher.send_event(event, time_s)
