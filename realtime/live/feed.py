"""One source as the parent sees it: its ring, its capture and viewer processes, and its frames."""

import logging
import math
import time

from models.common.errors import GazelineError
from realtime.address import printable
from realtime.attention.regions import Regions
from realtime.live.messages import Ended, Opened, Scene, Shown
from realtime.live.meter import Meter
from realtime.live.ring import FrameRef, Ring
from realtime.live.worker import Deaths, Died, Failed, Worker
from realtime.settings import Settings
from realtime.types import FrameResult, Person

log = logging.getLogger(__name__)

OPEN_S, STALL_S, RETRY_S = 20.0, 3.0, 1.0  # for a source to open, to deliver, and between tries
OVERLAY_S = 2.0  # people from longer ago are not drawn


class Feed:
    def __init__(self, name: str, source: str, settings: Settings) -> None:
        self.name, self._source, self._settings = name, source, settings
        self.ring, self.meter = Ring(settings.most_pixels), Meter()
        self.workers: dict[str, Worker] = {}
        self.pending: FrameRef | None = None  # the newest frame, until inference takes it
        self.has_ended = self.was_closed = False  # the recording; the window
        self._opened: Opened | None = None
        self._newest: FrameRef | None = None
        self._is_shown = self._reconnecting = False
        self._people: list[Person] = []
        self._people_s, self._capture_due_s = -math.inf, math.inf
        self._deaths = Deaths()

    @property
    def state(self) -> str:
        if self._reconnecting:
            return "reconnecting"
        return "ended" if self.has_ended else "running" if self._opened else "starting"

    def start_capture(self) -> None:
        arguments = self._source, self._settings, self.ring, self._newest
        self.workers["capture"] = Worker("capture", *arguments)
        self._capture_due_s = time.perf_counter() + OPEN_S

    def start_viewer(self) -> None:
        alone = len(self._settings.sources) == 1
        self.workers["viewer"] = Worker("viewer", self.ring, None if alone else self.name)

    def close(self) -> None:
        for worker in self.workers.values():
            worker.stop()
        self.ring.destroy()

    def handle(self, worker: Worker, message: object) -> None:
        match message:
            case FrameRef():
                worker.is_loaded = True
                self._take_frame(message)
            case Shown():
                worker.idle, worker.is_loaded = True, message.is_open
            case Opened():
                self._opened, worker.idle = message, not message.is_live
                self._capture_due_s = time.perf_counter() + STALL_S if message.is_live else math.inf
            case Ended():
                self.workers.pop(worker.job).stop()
                self.has_ended, self.was_closed = True, worker.job == "viewer"
            case Failed() | Died():
                self._recover(worker.job, message)

    def published(self, result: FrameResult, people: list[Person]) -> None:
        self._people, self._people_s = people, time.perf_counter()
        self.meter.count(result.time_s, self._people_s)

    def play(self) -> None:
        """A recording waits for this, so that none of it is played before the models are ready."""
        if (capture := self.workers.get("capture")) and capture.idle:
            capture.send("play")

    def show(self, regions: Regions, running: str | None) -> None:
        """`running` says which model runs where, once one does."""
        viewer, now_s = self.workers.get("viewer"), time.perf_counter()
        if not (viewer and viewer.idle and self._newest) or self._is_shown:
            return
        fps, latency_ms = self.meter.read(now_s)
        caption = "starting"
        if running and latency_ms is not None:
            caption = (
                f"{fps:.0f} fps   {latency_ms:.0f} ms   {self.meter.dropped} skipped   {running}"
                "   drag draws a region   q quits"
            )
        people = self._people if now_s - self._people_s < OVERLAY_S else []
        viewer.send(Scene(self._newest, people, regions, caption))
        self._is_shown = True

    def watch(self) -> None:
        """A read from a camera can hang for ever, so the remedy is always a new process."""
        if time.perf_counter() < self._capture_due_s:
            return
        if "capture" not in self.workers:
            self.start_capture()
        elif not self.workers["capture"].pipe.poll():
            cause = f"No picture comes from the source {printable(self._source)}."
            self._recover("capture", Failed(cause))

    def _take_frame(self, ref: FrameRef) -> None:
        self.meter.dropped += self.pending is not None
        self.pending = self._newest = ref
        self._is_shown = False
        if ref.media_time_s is None:
            self._capture_due_s = time.perf_counter() + STALL_S
        if self._reconnecting:
            log.info("The source %s is back.", self.name)
            self._reconnecting = False

    def _recover(self, job: str, failure: Failed | Died) -> None:
        worker = self.workers.pop(job)
        worker.stop()
        has_died = isinstance(failure, Died)
        if job == "viewer":
            if has_died and worker.is_loaded and not self._deaths.are_too_many():
                log.warning("%s Starting another.", failure.cause)
                self.start_viewer()
            else:
                log.warning("No window. %s Is there a display? Streaming goes on.", failure.cause)
        elif has_died and self._newest:
            self._deaths.report(failure)
            self._reconnecting = True
            self.start_capture()
        elif self._opened and self._opened.is_live:
            if not self._reconnecting:
                log.warning("%s Reconnecting.", failure.cause)
            self._reconnecting, self._capture_due_s = True, time.perf_counter() + RETRY_S
        else:
            raise GazelineError(failure.cause)
