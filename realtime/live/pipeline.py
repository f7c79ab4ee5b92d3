"""The parent process: it owns the workers, the rings and the sockets, and passes refs around.

A worker gets new refs only when it has finished the last, and always the newest. So nothing
queues, and every frame that is skipped is counted.
"""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from multiprocessing.connection import wait
from pathlib import Path

from models.common.errors import GazelineError
from models.eyes.model import EyeModel
from realtime.attention.regions import seen_by
from realtime.live.broadcast import Broadcast
from realtime.live.feed import Feed
from realtime.live.messages import Building, Drawn, Inferred, Loaded
from realtime.live.worker import Deaths, Died, Failed, Worker
from realtime.settings import Settings
from realtime.ui.display import why_no_display

log = logging.getLogger(__name__)

TICK_S = 0.05
STATUS_S = 1.0
LARGEST_CAMERA = 4096 * 2160  # a model of larger pictures is from photos
HANG_S, HANG_TIMES = 2.0, 10  # a frame that takes this long, and this many times the slowest
FIRST_HANG_S = 120.0  # while nothing is known of the model's speed


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        self.settings = _for_eye_model(settings)
        self.feeds: dict[str, Feed] = {}
        self._loaded: Loaded | None = None
        self._building: str | None = None
        self._in_work: list[Feed] = []
        self._worked_s, self._slowest_s = 0.0, 0.0  # on the frames in work; on any with a person
        self._next_id, self._end_s = 1, math.inf
        self._has_streamed = False
        self._deaths = Deaths()

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Stream until the sources or the duration end, a window closes, or `should_stop`."""
        with ExitStack() as stack:
            self._broadcast = Broadcast(self.settings, stack)
            for name, source in self.settings.sources.items():
                self.feeds[name] = stack.enter_context(closing(Feed(name, source, self.settings)))
            self._start_inference()
            stack.callback(self._stop)
            self._start_feeds()
            status_due_s = last_s = time.perf_counter()
            while not (should_stop() or self._is_done()):
                if (now_s := time.perf_counter()) >= status_due_s:
                    self._send_status()
                    status_due_s = max(status_due_s + STATUS_S, now_s)
                # Time that this process has lost too, as when all were suspended, is not theirs.
                self._listen(min(now_s - last_s, 2 * TICK_S), should_stop)
                self._broadcast.send_markers()
                self._hand_out()
                last_s = now_s

    def _start_inference(self) -> None:
        rings = {name: feed.ring for name, feed in self.feeds.items()}
        self._inference = Worker("inference", self.settings, rings, self._next_id)

    def _start_feeds(self) -> None:
        if (cause := why_no_display()) and self.settings.window:
            log.info("No window, as %s. Streaming goes on.", cause)
        for feed in self.feeds.values():
            feed.start_capture()
            if self.settings.window and not cause:
                feed.start_viewer()

    def _stop(self) -> None:
        self._inference.stop()
        for feed in self.feeds.values():
            feed.meter.dropped += (feed in self._in_work) + (feed.pending is not None)
        self._broadcast.send_markers()
        self._send_status("stopped")

    def _is_done(self) -> bool:
        feeds = self.feeds.values()
        drained = all(feed.has_ended and not feed.pending for feed in feeds) and not self._in_work
        return drained or any(f.was_closed for f in feeds) or time.perf_counter() >= self._end_s

    def _listen(self, elapsed_s: float, should_stop: Callable[[], bool]) -> None:
        owners: dict[Worker, Feed | None] = {self._inference: None}
        owners |= {worker: feed for feed in self.feeds.values() for worker in feed.workers.values()}
        ready = wait([worker.pipe for worker in owners], TICK_S)
        self._worked_s += elapsed_s
        for worker, feed in owners.items():
            message = worker.receive() if worker.pipe in ready else worker.check_pulse(elapsed_s)
            if should_stop():  # a signal to the whole group also ends the workers
                return
            if isinstance(message, Drawn):
                self._broadcast.keep_drawn(message.changes)
            elif feed:
                feed.handle(worker, message)
            else:
                self._handle(message or self._hang())

    def _hang(self) -> Died | None:
        limit_s = max(HANG_S, HANG_TIMES * self._slowest_s) if self._slowest_s else FIRST_HANG_S
        if self._in_work and self._worked_s > limit_s:
            self._slowest_s = self._worked_s  # in case it was only slow, as with a sudden crowd
            return Died(f"The inference process spent {limit_s:.0f} s on one frame.")
        return None

    def _handle(self, message: object) -> None:
        match message:
            case list():
                if any(done.result and len(done.result.people.ids) for done in message):
                    self._slowest_s = max(self._slowest_s, self._worked_s, TICK_S)
                for feed, done in zip(self._in_work, message, strict=True):
                    self._publish(feed, done)
                self._inference.idle, self._in_work = True, []
            case Building():
                self._building = message.what
            case Loaded():
                self._loaded, self._building = message, None
                self._inference.idle = self._inference.is_loaded = True
            case Died() if self._has_streamed:
                self._inference.stop()
                self._deaths.report(message)
                for feed in self._in_work:
                    feed.meter.dropped += 1
                self._in_work, self._loaded = [], None
                self._start_inference()
            case Failed() | Died():
                raise GazelineError(message.cause)

    def _publish(self, feed: Feed, done: Inferred) -> None:
        number, result = done
        if result is None:
            feed.meter.dropped += 1
            return
        feed.published(result, self._broadcast.send_frame(feed.name, number, result))
        self._next_id = max(self._next_id, int(result.people.ids.max(initial=0)) + 1)
        if not self._has_streamed:
            log.info("Streaming on %s: model %s.", self._broadcast.publisher.address, self._loaded)
            self._has_streamed = True
            self._end_s = result.time_s + (self.settings.duration or math.inf)

    def _hand_out(self) -> None:
        feeds = self.feeds.values()
        if self._inference.idle and (waiting := [feed for feed in feeds if feed.pending]):
            self._inference.send({feed.name: feed.pending for feed in waiting})
            self._in_work, self._worked_s = waiting, 0.0
            for feed in waiting:
                feed.pending = None
        for feed in feeds:
            if self._loaded:
                feed.play()
            regions = seen_by(feed.name, self._broadcast.control.regions)
            feed.show(regions, str(self._loaded) if self._loaded else None)
            feed.watch()

    def _send_status(self, state: str | None = None) -> None:
        now_s = time.perf_counter()
        model = self._loaded._asdict() if self._loaded else dict.fromkeys(Loaded._fields)
        state = state or (None if self._loaded else "building" if self._building else "starting")
        for feed in self.feeds.values():
            fps, latency_ms = feed.meter.read(now_s)
            status: dict[str, object] = {
                "state": state or feed.state,
                "fps": fps,
                "latency_ms": latency_ms,
            }
            status |= {"processed": feed.meter.processed, "dropped": feed.meter.dropped}
            status |= {"activity": self._building}
            self._broadcast.send_status(feed.name, status | model, now_s)


def _for_eye_model(settings: Settings) -> Settings:
    """Asks cameras for the size that it was fitted at, as other sizes may crop the view."""
    if not settings.eye_model:
        return settings
    width, height = EyeModel.load(Path(settings.eye_model)).size
    if settings.camera.model_fields_set & {"width", "height"} or width * height > LARGEST_CAMERA:
        return settings
    camera = settings.camera.model_copy(update={"width": width, "height": height})
    return settings.model_copy(update={"camera": camera})
