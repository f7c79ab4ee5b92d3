"""One source as the parent sees it: its ring, its frames, and when it needs a new worker."""

import logging
import math
import sys
import time
from collections.abc import Mapping

from models.common.boxes import Box
from models.common.errors import GazelineError
from realtime.address import kind_of, printable
from realtime.attention.regions import Regions
from realtime.clock import STALL_S, SourceClock
from realtime.live.messages import Ended, Opened, Overlay
from realtime.live.meter import Meter
from realtime.live.ring import FrameRef, Ring
from realtime.live.supervisor import Role, Supervisor
from realtime.live.worker import Died, Failed
from realtime.objects.exemplars import Exemplar, Exemplars
from realtime.settings import Settings
from realtime.types import Person

log = logging.getLogger(__name__)

# For a source to open. Windows can take seconds for each setting, and macOS asks the user first.
OPEN_S = 20.0 if sys.platform == "linux" else 90.0
RETRY_S = 1.0
BLACK_S = 1.0  # a picture that is black for less long may be a fade
OVERLAY_S = 1.0  # people from longer ago are not drawn
REDRAW_S = 0.5  # with no new frame, the window still learns of that
NOTICES = {
    "reconnecting": "Reconnecting",
    "waiting": "Waiting for frames",
    "black": "The picture is black. Is the lens covered?",
}


class Feed:
    def __init__(self, name: str, source: str, settings: Settings, supervisor: Supervisor) -> None:
        self.name, self._source, self._settings = name, source, settings
        self.ring, self.meter = Ring(settings.most_pixels), Meter()
        self._supervisor = supervisor
        self._capture, self._viewer = Role("capture", name), Role("viewer", name)
        self.pending: FrameRef | None = None  # the newest frame, until inference takes it
        self.unshared: FrameRef | None = None  # the same, until it is published
        self.has_ended = self.was_closed = False  # the recording; the window
        self._opened: Opened | None = None
        self._newest: FrameRef | None = None
        self.clock, self.exemplars = SourceClock(), Exemplars()
        self.hint: str | None = None
        self._is_pushed = (
            kind_of(source) == "pushed"
        )  # its sender may pause for as long as it likes
        self._reconnecting = self._is_black = False
        self._shown_s = self._lit_s = -math.inf
        self._people: list[Person] = []
        self._boxes: Mapping[str, Box | None] = {}
        self._people_s, self._capture_due_s = -math.inf, math.inf

    @property
    def state(self) -> str:
        if self._reconnecting:
            return "reconnecting"
        if self.has_ended:
            return "ended"
        quiet_s = time.perf_counter() - self._newest.time_s if self._newest else math.inf
        if self._is_pushed and quiet_s > STALL_S:
            return "waiting"
        return "black" if self._is_black else "running" if self._opened else "starting"

    def start_capture(self) -> None:
        arguments = self._source, self._settings, self.ring, self._newest
        self._supervisor.start(self._capture, *arguments)
        self._capture_due_s = time.perf_counter() + OPEN_S

    def start_viewer(self) -> None:
        alone = len(self._settings.sources) == 1
        self._supervisor.start(self._viewer, self.ring, None if alone else self.name)

    def close(self) -> None:
        self.ring.destroy()

    def handle(self, role: Role, message: object) -> None:
        match message:
            case FrameRef():
                self._take_frame(message)
            case Opened():
                self._opened = message
                self._capture_due_s = time.perf_counter() + STALL_S if message.is_live else math.inf
            case Ended():
                self.has_ended, self.was_closed = True, role == self._viewer
            case Failed() | Died():
                self._recover(role, message)

    def exemplars_for(self, ref: FrameRef, regions: Regions) -> Mapping[str, Exemplar]:
        """Of the objects to track from that frame on."""
        is_tracking = self.exemplars.current or any(region.track for region in regions.values())
        if is_tracking and (frame := ref.fetch(self.ring)):
            self.exemplars.update(regions, frame)
        return self.exemplars.current

    def published(
        self, ref: FrameRef, people: list[Person], boxes: Mapping[str, Box | None]
    ) -> None:
        self._people, self._boxes, self._people_s = people, boxes, time.perf_counter()
        self.meter.count(ref.time_s, self._people_s)

    def play(self) -> None:
        """A recording waits for this, so that none of it is played before the models are ready."""
        if self._supervisor.is_idle(self._capture):
            self._supervisor.send(self._capture, "play")

    def show(self, regions: Regions, running: str | None) -> None:
        """Send the viewer the newest frame. `running` names the model and device, once loaded."""
        now_s = time.perf_counter()
        if not (self._supervisor.is_idle(self._viewer) and self._newest):
            return
        if now_s - self._shown_s < REDRAW_S:
            return
        fps, latency_ms = self.meter.read(now_s)
        caption, notice = "no frames" if running else "starting", NOTICES.get(self.state)
        is_current = now_s - self._people_s < OVERLAY_S + (latency_ms or 0) / 1000
        if running and latency_ms is not None and is_current:
            caption = (
                f"{fps:.0f} fps   {latency_ms:.0f} ms   {self.meter.dropped} skipped   {running}"
                "   drag draws a region   q quits"
            )
        people = self._people if is_current else []
        overlay = Overlay(self._newest, people, regions, self._boxes, self.hint or caption, notice)
        self._supervisor.send(self._viewer, overlay)
        self._shown_s = now_s

    def watch(self) -> None:
        """A read from a camera can hang for ever, so the remedy is always a new process."""
        if time.perf_counter() < self._capture_due_s:
            return
        if not self._supervisor.is_running(self._capture):
            self.start_capture()
        elif not self._is_pushed and not self._supervisor.has_message(self._capture):
            self._supervisor.stop(self._capture)
            cause = f"No picture comes from the source {printable(self._source)}."
            self._recover(self._capture, Failed(cause))

    def _take_frame(self, ref: FrameRef) -> None:
        self.meter.dropped += self.pending is not None
        self._lit_s = ref.time_s if not (ref.is_black and self._newest) else self._lit_s
        self.pending = self.unshared = self._newest = ref
        self._shown_s = -math.inf
        was_black, self._is_black = self._is_black, ref.time_s - self._lit_s >= BLACK_S
        if self._is_black and not was_black:
            log.warning("%s: %s", self.name, NOTICES["black"])
        if ref.media_time_s is None:
            self._capture_due_s = time.perf_counter() + STALL_S
        if self._reconnecting:
            log.info("The source %s is back.", self.name)
            self._reconnecting = False

    def _recover(self, role: Role, failure: Failed | Died) -> None:
        has_died = isinstance(failure, Died)
        if role == self._viewer:
            if (
                has_died
                and self._supervisor.had_loaded(role)
                and self._supervisor.may_restart(role)
            ):
                log.warning("%s Starting another.", failure.cause)
                self.start_viewer()
            else:
                log.warning("No window. %s Is there a display? Streaming goes on.", failure.cause)
        elif has_died and self._newest:
            self._supervisor.report_death(role, failure.cause)
            self._reconnecting = True
            self.start_capture()
        elif self._opened and self._opened.is_live:
            if not self._reconnecting:
                log.warning("%s Reconnecting.", failure.cause)
            self._reconnecting, self._capture_due_s = True, time.perf_counter() + RETRY_S
        else:
            raise GazelineError(failure.cause)
