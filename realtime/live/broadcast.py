"""The live app's outputs and inputs: the stream, its copies and the control socket."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from models.common.errors import GazelineError
from models.common.files import unused_name
from models.common.terminal import describe
from realtime.attention.attention import Attention
from realtime.attention.events import Event
from realtime.attention.regions import (
    Changes,
    SharedRegions,
    as_fields,
    read_regions,
    save_changes,
    seen_by,
)
from realtime.settings import Settings
from realtime.transport.control import ControlServer
from realtime.transport.lsl import Outlets
from realtime.transport.publisher import Publisher
from realtime.transport.recording import StreamRecorder
from realtime.transport.sockets import Access
from realtime.types import FrameResult, Person

log = logging.getLogger(__name__)


class Broadcast:
    """What it opens is closed by `stack`."""

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._attention = {name: Attention(settings) for name in settings.sources}
        self._regions_file = Path(settings.regions) if settings.regions else None
        regions, access = read_regions(settings.regions), Access(settings.keys, settings.open)
        if strange := {region.source for region in regions.values()} - {None, *settings.sources}:
            raise GazelineError(
                f"{settings.regions} has a region for the source {strange.pop()}, "
                f"but the sources are {', '.join(settings.sources)}."
            )
        self.publisher = publisher = Publisher(settings.bind, next(iter(settings.sources)), access)
        stack.callback(publisher.close)
        self.regions = SharedRegions(regions)
        self.control = ControlServer(
            settings.control, access, self.regions.change, publisher.to_unix_s
        )
        stack.callback(self.control.close)
        if settings.record:
            recorder = StreamRecorder(Path(settings.record), {"settings": settings.of_results()})
            stack.callback(recorder.close)
            publisher.taps.append(recorder)
        if settings.lsl:
            publisher.taps += [
                Outlets(name, publisher.to_unix_s, bool(settings.eye_model))
                for name in settings.sources
            ]
            log.warning("Lab Streaming Layer offers the stream to the local network.")

    def send_frame(self, source: str, number: int, result: FrameResult) -> list[Person]:
        """Publish that frame of `source`, and its events. Returns its people, with targets."""
        attention = self._attention[source]
        attention.regions = seen_by(source, self.regions.current)
        people, events = attention.update(result)
        self.publisher.send_people(
            people, number, result.time_s, result.size, result.media_time_s, source
        )
        self._send_events(source, events, result.time_s)
        return people

    def send_markers(self) -> None:
        for label, time_s in self.control.markers():
            self.publisher.send_event(Event("marker", (), None, time_s, 0), time_s, label=label)

    def send_status(self, source: str, fields: dict[str, Any], now_s: float) -> None:
        events, regions = self._attention[source].events, seen_by(source, self.regions.current)
        if fields["state"] in ("stopped", "ended"):
            self._send_events(source, events.finish(), now_s)
        elif fields["state"] != "running":  # no frames come, but looks must still end
            self._send_events(source, events.update(now_s, now_s, {}), now_s)
        repeated = {"control": self.control.address, "regions": as_fields(regions)}
        self.publisher.send("status", now_s, {"source": source} | fields | repeated)

    def keep_drawn(self, changes: Changes) -> None:
        self._regions_file = self._regions_file or unused_name(Path("regions.toml"))
        try:
            self.regions.change(changes)
            save_changes(self._regions_file, changes)
            log.info("Saved the regions in %s", self._regions_file)
        except (GazelineError, OSError) as error:
            log.warning("The regions were not saved: %s", describe(error))

    def _send_events(self, source: str, events: list[Event], time_s: float) -> None:
        for event in events:
            self.publisher.send_event(event, time_s, source=source)
