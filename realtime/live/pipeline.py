"""The parent process: it owns the rings and the sockets, and passes frame references around.

A worker gets a frame only when it has finished the last, and always the newest. So nothing queues,
and every frame that is skipped is counted.
"""

import logging
import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from models.common.errors import GazelineError
from models.eyes.model import EyeModel
from realtime.attention.regions import seen_by
from realtime.live.broadcast import Broadcast
from realtime.live.feed import Feed
from realtime.live.messages import Building, Drawn, Inferred, Loaded, Sideways, Work
from realtime.live.ring import FrameRef
from realtime.live.supervisor import INFERENCE, TICK_S, Supervisor
from realtime.live.worker import Died, Failed
from realtime.objects.exemplars import Exemplar
from realtime.settings import Settings
from realtime.types import FrameResult
from realtime.ui.display import why_no_display

log = logging.getLogger(__name__)

STATUS_S = 1.0
LARGEST_CAMERA = 4096 * 2160  # an eye model for larger pictures was fitted on photos


class Pipeline:
    def __init__(self, settings: Settings) -> None:
        self.settings = _for_eye_model(settings)
        self.feeds: dict[str, Feed] = {}
        self._loaded: Loaded | None = None
        self._building: str | None = None
        self._in_work: dict[Feed, FrameRef] = {}  # the frames that inference has
        self._tracking: dict[str, Mapping[str, Exemplar]] = {}  # and the exemplars, by source
        self._next_id, self._end_s = 1, math.inf
        self._has_streamed = False
        self._supervisor = Supervisor()

    def run(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Stream until the sources or the duration end, a window closes, or `should_stop`."""
        with ExitStack() as stack:
            self._broadcast = Broadcast(self.settings, stack)
            for name, source in self.settings.sources.items():
                feed = Feed(name, source, self.settings, self._supervisor)
                self.feeds[name] = stack.enter_context(closing(feed))
            self._start_inference()
            stack.callback(self._stop)
            self._start_feeds()
            status_due_s = last_s = time.perf_counter()
            while not (should_stop() or self._is_done()):
                if (now_s := time.perf_counter()) >= status_due_s:
                    self._send_status()
                    status_due_s = max(status_due_s + STATUS_S, now_s)
                # Capped, so that suspending the whole app does not count against the workers.
                self._listen(min(now_s - last_s, 2 * TICK_S), should_stop)
                self._broadcast.send_markers()
                self._hand_out()
                self._share_pictures()
                last_s = now_s

    def _start_inference(self) -> None:
        rings = {name: feed.ring for name, feed in self.feeds.items()}
        self._supervisor.start(INFERENCE, self.settings, rings, self._next_id)
        self._tracking = {}

    def _start_feeds(self) -> None:
        if (cause := why_no_display()) and self.settings.window:
            log.info("No window, as %s. Streaming goes on.", cause)
        for feed in self.feeds.values():
            feed.start_capture()
            if self.settings.window and not cause:
                feed.start_viewer()

    def _stop(self) -> None:
        self._supervisor.close()
        for feed in self.feeds.values():
            feed.meter.dropped += (feed in self._in_work) + (feed.pending is not None)
        self._broadcast.send_markers()
        self._send_status("stopped")

    def _is_done(self) -> bool:
        feeds = self.feeds.values()
        drained = all(feed.has_ended and not feed.pending for feed in feeds) and not self._in_work
        return drained or any(f.was_closed for f in feeds) or time.perf_counter() >= self._end_s

    def _listen(self, elapsed_s: float, should_stop: Callable[[], bool]) -> None:
        for role, message in self._supervisor.poll(elapsed_s):
            if should_stop():  # a signal to the whole group also ends the workers
                return
            if isinstance(message, Drawn) and role.source:
                self._keep_drawn(self.feeds[role.source], message)
            elif role.source:
                self.feeds[role.source].handle(role, message)
            else:
                self._handle(message)

    def _keep_drawn(self, feed: Feed, drawn: Drawn) -> None:
        self._broadcast.keep_drawn(drawn.changes)
        for name, region in drawn.changes.items():
            if region and name in drawn.exemplars:
                feed.exemplars.give(name, region, drawn.exemplars[name])

    def _handle(self, message: object) -> None:
        """A message from inference."""
        match message:
            case Inferred():
                for item, result in zip(self._in_work.items(), message.results, strict=True):
                    self._publish(*item, result)
                self._in_work = {}
            case Sideways():
                log.warning("%s: %s", message.source, message.hint)
                self.feeds[message.source].hint = message.hint
            case Building():
                self._building = message.what
            case Loaded():
                self._loaded, self._building = message, None
            case Died() if self._has_streamed:
                self._supervisor.report_death(INFERENCE, message.cause)
                for feed in self._in_work:
                    feed.meter.dropped += 1
                self._in_work, self._loaded = {}, None
                self._start_inference()
            case Failed() | Died():
                raise GazelineError(message.cause)

    def _publish(self, feed: Feed, ref: FrameRef, result: FrameResult | None) -> None:
        if result is None:
            feed.meter.dropped += 1
            return
        people = self._broadcast.send_frame(feed.name, ref.number, result)
        feed.published(ref, people, self._broadcast.boxes(feed.name))
        self._next_id = max(self._next_id, int(result.people.ids.max(initial=0)) + 1)
        if not self._has_streamed:
            log.info("Streaming on %s: model %s.", self._broadcast.publisher.address, self._loaded)
            self._has_streamed = True
            self._end_s = ref.time_s + (self.settings.duration or math.inf)

    def _hand_out(self) -> None:
        feeds = self.feeds.values()
        waiting = {feed: feed.pending for feed in feeds if feed.pending}
        if waiting and self._supervisor.is_idle(INFERENCE):
            self._supervisor.send(INFERENCE, self._work(waiting))
            self._in_work = waiting
            for feed in waiting:
                feed.pending = None
        for feed in feeds:
            if self._loaded:
                feed.play()
            regions = seen_by(feed.name, self._broadcast.regions.current)
            feed.show(regions, str(self._loaded) if self._loaded else None)
            feed.watch()

    def _work(self, waiting: dict[Feed, FrameRef]) -> Work:
        work = Work({}, {})
        for feed, ref in waiting.items():
            work.refs[feed.name] = ref._replace(
                time_s=feed.clock.update(ref.time_s, ref.source_time_s)
            )
            exemplars = feed.exemplars_for(ref, seen_by(feed.name, self._broadcast.regions.current))
            if exemplars is not self._tracking.get(feed.name):
                work.exemplars[feed.name] = self._tracking[feed.name] = exemplars
        return work

    def _share_pictures(self) -> None:
        """After inference has its frames, so that encoding does not delay it."""
        for feed in self.feeds.values() if self.settings.publish_frames else ():
            ref, feed.unshared = feed.unshared, None
            if ref and (frame := ref.fetch(feed.ring)):
                self._broadcast.publisher.send_picture(frame, ref.number, feed.name)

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
            self._broadcast.send_status(feed.name, status | model, now_s, feed.clock.at(now_s))


def _for_eye_model(settings: Settings) -> Settings:
    """Asks cameras for the size that it was fitted at, as other sizes may crop the view."""
    if not settings.eye_model:
        return settings
    width, height = EyeModel.load(Path(settings.eye_model)).size
    if settings.camera.model_fields_set & {"width", "height"} or width * height > LARGEST_CAMERA:
        return settings
    camera = settings.camera.model_copy(update={"width": width, "height": height})
    return settings.model_copy(update={"camera": camera})
