"""One source as the parent sees it: its ring, its frames, and when it needs a new worker."""

import logging
import math
import time

from models.common.errors import GazelineError
from realtime.address import printable
from realtime.attention.regions import Regions
from realtime.live.messages import Ended, Opened, Overlay
from realtime.live.meter import Meter
from realtime.live.ring import FrameRef, Ring
from realtime.live.supervisor import Role, Supervisor
from realtime.live.worker import Died, Failed
from realtime.settings import Settings
from realtime.types import FrameResult, Person

log = logging.getLogger(__name__)

OPEN_S, STALL_S, RETRY_S = 20.0, 3.0, 1.0  # for a source to open, to deliver, and between tries
OVERLAY_S = 2.0  # people from longer ago are not drawn


class Feed:
    def __init__(self, name: str, source: str, settings: Settings, supervisor: Supervisor) -> None:
        self.name, self._source, self._settings = name, source, settings
        self.ring, self.meter = Ring(settings.most_pixels), Meter()
        self._supervisor = supervisor
        self._capture, self._viewer = Role("capture", name), Role("viewer", name)
        self.pending: FrameRef | None = None  # the newest frame, until inference takes it
        self.has_ended = self.was_closed = False  # the recording; the window
        self._opened: Opened | None = None
        self._newest: FrameRef | None = None
        self._is_shown = self._reconnecting = False
        self._people: list[Person] = []
        self._people_s, self._capture_due_s = -math.inf, math.inf

    @property
    def state(self) -> str:
        if self._reconnecting:
            return "reconnecting"
        return "ended" if self.has_ended else "running" if self._opened else "starting"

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

    def published(self, result: FrameResult, people: list[Person]) -> None:
        self._people, self._people_s = people, time.perf_counter()
        self.meter.count(result.time_s, self._people_s)

    def play(self) -> None:
        """A recording waits for this, so that none of it is played before the models are ready."""
        if self._supervisor.is_idle(self._capture):
            self._supervisor.send(self._capture, "play")

    def show(self, regions: Regions, running: str | None) -> None:
        """Send the viewer the newest frame. `running` names the model and device, once loaded."""
        if not (self._supervisor.is_idle(self._viewer) and self._newest) or self._is_shown:
            return
        now_s = time.perf_counter()
        fps, latency_ms = self.meter.read(now_s)
        caption = "starting"
        if running and latency_ms is not None:
            caption = (
                f"{fps:.0f} fps   {latency_ms:.0f} ms   {self.meter.dropped} skipped   {running}"
                "   drag draws a region   q quits"
            )
        people = self._people if now_s - self._people_s < OVERLAY_S else []
        self._supervisor.send(self._viewer, Overlay(self._newest, people, regions, caption))
        self._is_shown = True

    def watch(self) -> None:
        """A read from a camera can hang for ever, so the remedy is always a new process."""
        if time.perf_counter() < self._capture_due_s:
            return
        if not self._supervisor.is_running(self._capture):
            self.start_capture()
        elif not self._supervisor.has_message(self._capture):
            self._supervisor.stop(self._capture)
            cause = f"No picture comes from the source {printable(self._source)}."
            self._recover(self._capture, Failed(cause))

    def _take_frame(self, ref: FrameRef) -> None:
        self.meter.dropped += self.pending is not None
        self.pending = self._newest = ref
        self._is_shown = False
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
