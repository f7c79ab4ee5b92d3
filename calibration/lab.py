"""The tracker, the camera and the windows, behind the few verbs that a guided procedure needs.

Procedures read top to bottom. Whenever one waits, the lab takes in what the devices have sent.
"""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from queue import Empty, SimpleQueue
from typing import Self

import cv2

from calibration.cues import Cue
from calibration.display.painting import BAD, PREVIEW
from calibration.display.scene import KeyPress, Line, Point, Scene, Shown, Status
from calibration.fastrak.driver import Fastrak
from calibration.fastrak.history import History
from calibration.fastrak.stream import Stream
from calibration.feeds import Arrival, Feed
from calibration.settings import Settings
from calibration.simulator.port import Port
from calibration.simulator.virtual_lab import VirtualLab
from models.common.drawing import fitted, pixel
from models.common.errors import GazelineError
from models.common.images import Image
from realtime.address import kind_of, printable
from realtime.live.worker import Worker
from realtime.types import Frame
from realtime.video.sources import open_source

log = logging.getLogger(__name__)

POLL_S, REFRESH_S = 0.02, 0.1
QUIET_S = 1.0  # a device that says nothing for this long is in trouble
CAMERA_PATIENCE_S = 10.0
GO = " "


class Lab:
    """With no `stations` there is no tracker, and unless `crosses` no screen for a subject."""

    def __init__(
        self,
        settings: Settings,
        stations: tuple[int, ...],
        window: bool,
        virtual: VirtualLab | None = None,
        crosses: bool = False,
    ) -> None:
        self.settings, self.stations, self.virtual = settings, stations, virtual
        self.history = History()
        self.image: Image | None = None
        self.image_s = -math.inf
        self.marks: list[Point] = []  # on the preview, in fractions
        self.on_arrival: Callable[[bytes | Frame, float], None] | None = None
        self.status: Callable[[], Status] = lambda: Status(tuple(self.health()))
        self._window, self._has_screen = window, crosses or bool(stations)
        # With one monitor the subject's screen hides the panel. It has no subject during `rig`.
        self._shares_prompts = not crosses
        self.frames_taken = 0
        self._display: Worker | None = None
        self._arrivals: SimpleQueue[Arrival] = SimpleQueue()
        self._cue, self._cued_s = Cue("wait"), 0.0
        self._shown, self._keys = Shown(None, -math.inf), ""
        self._latest_s = self._opened_s = self._refresh_s = 0.0

    def __enter__(self) -> Self:
        settings, virtual = self.settings, self.virtual
        with ExitStack() as stack:
            if self._window:
                arguments = settings.display, self._has_screen
                self._display = Worker("windows", *arguments, package="calibration.display")
                stack.callback(self._display.stop)
            if self.stations:
                port = settings.tracker.port
                if virtual:
                    port = stack.enter_context(closing(Port(virtual.unit))).path
                tracker = Fastrak(settings.tracker.model_copy(update={"port": port}), self.stations)
                stack.callback(tracker.close)
                self.format, self.stream = tracker.format, Stream(tracker.format)
                chunks = tracker.chunks()
                stack.callback(Feed(chunks, chunks.close, self._arrivals).close)
            if not virtual and kind_of(settings.source) not in ("camera", "stream"):
                raise GazelineError(f"{settings.source} is not a camera, and a live one is needed.")
            camera = virtual.camera if virtual else open_source(settings.source, settings.camera)
            stack.callback(Feed(camera, camera.close, self._arrivals).close)
            self._opened_s = self.now_s()
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def now_s(self) -> float:
        """The clock of every arrival and cue."""
        return time.perf_counter()

    def ask(self, cue: Cue) -> None:
        if cue.text and cue.text != self._cue.text and cue.action != "cross":
            log.info(cue.text)
        self._cue, self._cued_s, self._refresh_s = cue, self.now_s(), 0.0
        if self.virtual and cue.action != "cross":
            self.virtual.people.act(cue, self._cued_s)

    def confirm(self, cue: Cue, keys: str = "") -> str:
        """Ask, and wait for the stylus's button or the space bar (GO), or one of `keys`."""
        self._keys = ""
        self.ask(cue)
        while not (key := self.key(GO + keys)):
            if self.history.pressed_s > self._cued_s or self._virtual_space():
                return GO
            self.poll()
        return key

    def show(self, cue: Cue) -> float:
        """Put up a cross, and return the time at which it appeared."""
        self.ask(cue)
        self.wait(lambda: not self._display or self._shown.cross == cue.values)
        shown_s = max(self._shown.time_s, self._cued_s)
        if self.virtual:
            self.virtual.people.act(cue, shown_s)
        return shown_s

    def key(self, wanted: str) -> str:
        """The first of those keys that was pressed since the last call, if any."""
        pressed, self._keys = self._keys, ""
        return next((key for key in pressed if key in wanted), "")

    def wait(self, until: Callable[[], object]) -> None:
        while not until():
            self.poll()

    def pause(self, seconds: float) -> None:
        end_s = self.now_s() + seconds
        self.wait(lambda: self.now_s() >= end_s)

    def watch(self, seconds: float) -> tuple[float, float]:
        """Let that long pass, until its samples are in. Returns its start and end."""
        start_s = self.now_s()
        end_s = start_s + seconds
        self.wait(lambda: self.history.newest_s(self.stations) > end_s)
        return start_s, end_s

    def picture(self) -> Image:
        """The next frame."""
        asked_s = self.now_s()
        while self.image is None or self.image_s < asked_s:
            self.poll()
        return self.image

    def quiet_device(self) -> str | None:
        if self.stations and self._latest_s - self.history.newest_s(self.stations) > QUIET_S:
            return "tracker"
        return "camera" if self._latest_s - self.image_s > QUIET_S else None

    def health(self) -> list[Line]:
        lines = [Line(f"The {quiet} is silent", False)] if (quiet := self.quiet_device()) else []
        if self.stations:
            trouble = self.history.faults(self._latest_s - QUIET_S)
            counts = f"{self.stream.samples} samples, {self.stream.lost} lost"
            lines += [Line(f"Tracker: {counts}"), *(Line(text, False) for text in trouble)]
        return lines

    def scene(self) -> Scene:
        """What the windows are to show now."""
        cue = self._cue
        return Scene(
            text=cue.text,
            for_subject=cue.text if self._shares_prompts else cue.for_subject,
            cross=cue.values if cue.action == "cross" else None,
            corner=cue.values if cue.place == "screen" else None,
            preview=self._preview(),
            status=self.status(),
            shows_pose=cue.action == "pose",
        )

    def poll(self) -> None:
        """Raises KeyboardInterrupt when the operator quits."""
        try:
            self._take(self._arrivals.get(timeout=POLL_S))
            for _ in range(self._arrivals.qsize()):
                self._take(self._arrivals.get())
        except Empty:
            self._latest_s = self.now_s()
        if self._latest_s - max(self.image_s, self._opened_s) > CAMERA_PATIENCE_S:
            raise GazelineError(f"Camera {printable(self.settings.source)} stopped delivering.")
        if self._display:
            self._tend(self._display)

    def _virtual_space(self) -> bool:
        """With no stylus, the virtual operator uses the keyboard."""
        return bool(
            self.virtual and not self.stations and self.virtual.people.pressing(self.now_s())
        )

    def _take(self, arrival: Arrival) -> None:
        item, self._latest_s = arrival
        if isinstance(item, Exception):
            raise item
        if isinstance(item, bytes):
            self.history.add(self.stream.feed(item, arrival.time_s))
        elif item.media_time_s is not None:
            raise GazelineError(f"{printable(self.settings.source)} is not a live camera.")
        else:
            self.image, self.image_s = item.image, arrival.time_s
            self.frames_taken += 1
        if self.on_arrival:
            self.on_arrival(item, arrival.time_s)

    def _tend(self, display: Worker) -> None:
        while display.pipe.poll():
            match message := display.receive():
                case KeyPress("q"):
                    raise KeyboardInterrupt
                case KeyPress("o"):
                    self._shares_prompts = not self._shares_prompts
                case KeyPress(letter):
                    self._keys += letter
                case Shown():
                    display.idle = True
                    self._shown = self._shown if message.cross == self._shown.cross else message
                case _:
                    raise GazelineError(f"{message.cause} Is there a display for its windows?")
        if display.idle and self.now_s() >= self._refresh_s:
            self._refresh_s = self.now_s() + REFRESH_S
            display.send(self.scene())

    def _preview(self) -> Image | None:
        if self.image is None:
            return None
        preview = fitted(self.image, *PREVIEW)
        for mark in self.marks:
            cv2.circle(preview, pixel(preview, mark), 6, BAD, 2, cv2.LINE_AA)
        return preview
