"""The parent process: it owns the workers, the ring and the socket, and passes tickets around.

A worker gets a new ticket only when it has finished the last, and always the newest. So nothing
queues, and this is the one place where a frame is skipped.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import wait

from models.errors import GazelineError
from realtime.display import why_no_display
from realtime.live.broadcast import Broadcast
from realtime.live.messages import Drawn, Ended, Loaded, Opened, Result, Scene, Shown
from realtime.live.meter import Meter
from realtime.live.ring import Ring, Ticket
from realtime.live.worker import Died, Failed, Worker
from realtime.settings import Settings
from realtime.video.address import printable
from realtime.wire import Person

log = logging.getLogger(__name__)

TICK_S = 0.05
STATUS_S = 1.0
OPEN_S, STALL_S, RETRY_S = 20.0, 3.0, 1.0  # for a source to open, to deliver, and between tries
MOST_DEATHS, DEATHS_S = 3, 60.0
OVERLAY_S = 2.0  # people from longer ago are not drawn


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.meter = Meter()
        self._workers: dict[str, Worker] = {}
        self._opened: Opened | None = None
        self._loaded: Loaded | None = None
        self._pending: Ticket | None = None  # the newest frame, until inference takes it
        self._unshown: Ticket | None = None
        self._in_work = False
        self._people: list[Person] = []
        self._people_s = -math.inf
        self._next_frame, self._next_id = 0, 1
        self._reconnecting = self._ended = self._quit = False
        self._capture_due_s = self._end_s = math.inf
        self._deaths: deque[float] = deque(maxlen=MOST_DEATHS)

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Stream until the source or the duration ends, the window closes, or `should_stop`."""
        settings = self.settings
        with ExitStack() as stack:
            self._broadcast = Broadcast(settings, stack)
            self._ring = Ring(settings.most_pixels)
            stack.callback(self._ring.destroy)
            stack.callback(self._stop)
            self._start("inference")
            self._start("capture")
            if settings.window:
                self._start("viewer")
            status_due_s = time.perf_counter()
            while not (should_stop() or self._is_done()):
                if (now_s := time.perf_counter()) >= status_due_s:
                    self._send_status(self._state())
                    status_due_s = max(status_due_s + STATUS_S, now_s)
                ready = wait([worker.pipe for worker in self._workers.values()], TICK_S)
                for worker in [w for w in self._workers.values() if w.pipe in ready]:
                    message = worker.receive()
                    if not should_stop():  # a signal to the whole group also ends the workers
                        self._handle(worker, message)
                self._broadcast.send_markers()
                self._watch_capture()
                self._hand_out()

    def _start(self, job: str) -> None:
        if job == "viewer":
            if cause := why_no_display():
                log.info("No window, as %s. Streaming goes on.", cause)
                return
            self._workers[job] = Worker(job, self._ring)
        elif job == "capture":
            self._workers[job] = Worker(job, self.settings, self._ring, self._next_frame)
            self._capture_due_s = time.perf_counter() + OPEN_S
        else:
            self._workers[job] = Worker(job, self.settings, self._ring, self._next_id)

    def _stop(self) -> None:
        for worker in self._workers.values():
            worker.stop()
        self.meter.dropped += self._in_work + (self._pending is not None)
        self._send_status("stopped")

    def _is_done(self) -> bool:
        drained = self._ended and not (self._pending or self._in_work)
        return self._quit or drained or time.perf_counter() >= self._end_s

    def _handle(self, worker: Worker, message: object) -> None:
        match message:
            case Ticket():
                self._take_frame(message)
            case Result():
                worker.idle, self._in_work = True, False
                self._publish(message)
            case Shown():
                worker.idle = True
            case Drawn():
                self._broadcast.keep_drawn(message.changes)
            case Opened():
                self._opened, worker.idle = message, not message.is_live
                self._capture_due_s = time.perf_counter() + STALL_S if message.is_live else math.inf
            case Loaded():
                self._loaded, worker.idle = message, True
            case Ended():
                self._workers.pop(worker.job).stop()
                self._ended = True
                self._quit = worker.job == "viewer"
            case Failed() | Died():
                self._recover(worker.job, message)

    def _take_frame(self, ticket: Ticket) -> None:
        self.meter.dropped += self._pending is not None
        self._pending = self._unshown = ticket
        self._next_frame = ticket.frame + 1
        if ticket.media_time_s is None:
            self._capture_due_s = time.perf_counter() + STALL_S
        if self._reconnecting:
            log.info("The source is back.")
            self._reconnecting = False

    def _publish(self, result: Result) -> None:
        ticket, seen = result
        if seen is None:
            self.meter.dropped += 1
            return
        people = self._broadcast.send_frame(ticket, seen)
        now_s = time.perf_counter()
        if not self.meter.processed and self._loaded:
            address = self._broadcast.publisher.address
            log.info("Streaming on %s: model %s on %s.", address, *self._loaded[:2])
            self._end_s = ticket.time_s + (self.settings.duration or math.inf)
        self.meter.count(ticket.time_s, now_s)
        self._people, self._people_s = people, now_s
        self._next_id = max([self._next_id, *(person.id + 1 for person in people)])

    def _hand_out(self) -> None:
        capture, inference, viewer = map(self._workers.get, ("capture", "inference", "viewer"))
        if capture and capture.idle and self._loaded:
            capture.send("play")
        if inference and inference.idle and self._pending:
            inference.send(self._pending)
            self._pending, self._in_work = None, True
        if viewer and viewer.idle and self._unshown:
            fresh = time.perf_counter() - self._people_s < OVERLAY_S
            people, regions = self._people if fresh else [], self._broadcast.control.regions
            viewer.send(Scene(self._unshown, people, regions, self._caption()))
            self._unshown = None

    def _watch_capture(self) -> None:
        """A read from a camera can hang for ever, so the remedy is always a new process."""
        if time.perf_counter() < self._capture_due_s:
            return
        if "capture" not in self._workers:
            self._start("capture")
        elif not self._workers["capture"].pipe.poll():
            cause = f"No picture comes from the source {printable(self.settings.source)}."
            self._recover("capture", Failed(cause))

    def _recover(self, job: str, failure: Failed | Died) -> None:
        self._workers.pop(job).stop()
        now_s = time.perf_counter()
        if job == "viewer":
            log.warning("No window. %s Is there a display? Streaming goes on.", failure.cause)
        elif job == "capture" and self._opened and self._opened.is_live:
            if not self._reconnecting:
                log.warning("%s Reconnecting.", failure.cause)
            self._reconnecting, self._capture_due_s = True, now_s + RETRY_S
        elif job == "inference" and isinstance(failure, Died) and self.meter.processed:
            self._deaths.append(now_s)
            if len(self._deaths) == MOST_DEATHS and now_s - self._deaths[0] < DEATHS_S:
                raise GazelineError(f"{failure.cause} That makes {MOST_DEATHS} times in a minute.")
            log.warning("%s Starting another.", failure.cause)
            self.meter.dropped += self._in_work
            self._in_work, self._loaded = False, None
            self._start(job)
        else:
            raise GazelineError(failure.cause)

    def _state(self) -> str:
        if self._reconnecting:
            return "reconnecting"
        return "running" if self._loaded and self._opened else "starting"

    def _send_status(self, state: str) -> None:
        now_s = time.perf_counter()
        fps, latency_ms = self.meter.read(now_s)
        status = {"state": state, "fps": fps, "latency_ms": latency_ms}
        status |= {"processed": self.meter.processed, "dropped": self.meter.dropped}
        model = self._loaded._asdict() if self._loaded else dict.fromkeys(Loaded._fields)
        self._broadcast.send_status(status | model, now_s)

    def _caption(self) -> str:
        fps, latency_ms = self.meter.read(time.perf_counter())
        if not self._loaded or latency_ms is None:
            return self._state()
        return (
            f"{fps:.0f} fps   {latency_ms:.0f} ms   {self.meter.dropped} skipped   "
            f"{self._loaded.model} on {self._loaded.provider}   drag draws a region   q quits"
        )
