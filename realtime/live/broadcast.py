"""The live app's outputs and inputs: the stream, its copies and the control socket."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from models.catalogue import object_tracker_file
from models.common.boxes import Box
from models.common.errors import GazelineError
from models.common.terminal import describe
from realtime.address import kind_of
from realtime.attention.attention import Attention
from realtime.attention.events import Event
from realtime.attention.regions import (
    Changes,
    Regions,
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
from realtime.transport.sockets import Access, require_private
from realtime.types import FrameResult, Person
from realtime.video.demo import cup_region

log = logging.getLogger(__name__)

DRAWN_REGIONS = Path("regions.toml")  # in the current folder, if the user names no file
WITH_FRAMES = ("running", "black")


class Broadcast:
    """What it opens is closed by `stack`."""

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._attention = {name: Attention(settings) for name in settings.sources}
        self._regions_file = Path(settings.regions) if settings.regions else DRAWN_REGIONS
        self._to_unix_s: dict[str, float] = {}  # from the times of its results to a source's own
        access = Access(settings.keys, settings.open)
        if settings.publish_frames:
            require_private(settings.bind, access, "--publish-frames")
        self.regions = SharedRegions({})
        self._change_regions(_first_regions(settings))
        self.publisher = publisher = Publisher(settings.bind, next(iter(settings.sources)), access)
        stack.callback(publisher.close)
        self.control = ControlServer(
            settings.control, access, self._change_regions, publisher.to_unix_s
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
        time_s, own_s = result.time_s, result.source_time_s
        self.publisher.send_people(
            people, number, time_s, result.size, result.media_time_s, source, own_s, attention.boxes
        )
        for event in events:
            self.publisher.send_event(event, time_s, own_s, source=source)
        self._to_unix_s[source] = self.publisher.to_unix_s if own_s is None else own_s - time_s
        return people

    def boxes(self, source: str) -> Mapping[str, Box | None]:
        """Where the regions that move were in its last frame."""
        return self._attention[source].boxes

    def send_markers(self) -> None:
        for label, time_s in self.control.markers():
            self.publisher.send_event(Event("marker", (), None, time_s, 0), time_s, label=label)

    def send_status(
        self, source: str, fields: dict[str, Any], now_s: float, clock_s: float | None = None
    ) -> None:
        """`clock_s` is the present on the clock of that source's results, if that is another."""
        clock_s = now_s if clock_s is None else clock_s
        events, regions = self._attention[source].events, seen_by(source, self.regions.current)
        if fields["state"] in ("stopped", "ended"):
            self._send_events(source, events.finish(), clock_s)
        elif fields["state"] not in WITH_FRAMES:  # no frames come, but looks must still end
            self._send_events(source, events.update(clock_s, clock_s, {}), clock_s)
        repeated = {"control": self.control.address, "regions": as_fields(regions)}
        self.publisher.send("status", now_s, {"source": source} | fields | repeated)

    def keep_drawn(self, changes: Changes) -> None:
        try:
            self._change_regions(changes)
            save_changes(self._regions_file, changes)
            log.info("Saved the regions in %s", self._regions_file)
        except (GazelineError, OSError) as error:
            log.warning("The regions were not saved: %s", describe(error))

    def _change_regions(self, changes: Changes) -> None:
        """The tracker is fetched here, so that a failure refuses the change and ends nothing."""
        if any(region and region.track for region in changes.values()):
            object_tracker_file()
        self.regions.change(changes)

    def _send_events(self, source: str, events: list[Event], time_s: float) -> None:
        for event in events:
            self.publisher.send_event(
                event, time_s, time_s + self._to_unix_s[source], source=source
            )


def _first_regions(settings: Settings) -> Regions:
    """Those of the file that is named; or else the demo's own, and any that were drawn before."""
    if settings.regions:
        regions = read_regions(settings.regions)
        if strange := {region.source for region in regions.values()} - {None, *settings.sources}:
            raise GazelineError(
                f"{settings.regions} has a region for the source {strange.pop()}, "
                f"but the sources are {', '.join(settings.sources)}."
            )
        return regions
    demo = next((name for name, s in settings.sources.items() if kind_of(s) == "demo"), None)
    drawn = read_regions(DRAWN_REGIONS if DRAWN_REGIONS.is_file() else None)
    if drawn:
        log.info("Going on with the regions in %s: %s.", DRAWN_REGIONS, ", ".join(drawn))
    return {**({"cup": cup_region(demo)} if demo else {}), **drawn}
