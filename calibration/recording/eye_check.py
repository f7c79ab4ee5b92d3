"""An eye model on the frames that are being recorded, and its error against their labels."""

import logging
import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from calibration.display.scene import Line
from calibration.eyes.nearest import NearestHeads
from calibration.recording.events import FrameSaved
from calibration.recording.journal import Appender
from calibration.recording.labels import Label, as_csv
from models.common.boxes import as_boxes
from models.common.files import sha256_of
from models.common.images import Image
from models.eyes.geometry import angular_error_deg
from models.eyes.model import EyeGaze
from models.eyes.reader import EyeReader

log = logging.getLogger(__name__)

VERSION = 1
TABLE = "eye-model.csv"
ESTIMATES = ("yaw_deg", "pitch_deg", "screen_x", "screen_y")
COLUMNS = ("frame", "eye_state", *ESTIMATES, "error_deg", "error_screen", "model_sha256", "version")
DETECT_EVERY = 6  # frames
RECENT, LOG_EVERY_S = 15, 3.0


class EyeCheck:
    """It works in a thread, and passes over the frames that come while it is busy."""

    def __init__(self, model: Path) -> None:
        self.reader, self._sha256 = EyeReader(model), sha256_of(model)
        self._heads = NearestHeads()
        self._pool = ThreadPoolExecutor(1)
        self._reading: dict[int, Future[EyeGaze]] = {}
        self._labels: deque[Label] = deque()
        self._head, self._detected = as_boxes([]), -DETECT_EVERY
        self._table: Appender | None = None
        self._errors: list[tuple[float, float]] = []  # of each valid frame; NaN where there is none
        self._state, self._logged_s = "", 0.0

    def start(self, run: Path) -> None:
        self._table = Appender(run / TABLE)
        self._table.add(as_csv([COLUMNS]).encode())

    def offer(self, frame: FrameSaved, image: Image) -> None:
        if sum(not reading.done() for reading in self._reading.values()) < 2:
            self._reading[frame.frame] = self._pool.submit(self._read, frame, image)
        self._compare(wait=False)

    def take(self, label: Label) -> None:
        if label.frame in self._reading:
            self._labels.append(label)

    def close(self) -> None:
        try:
            self._compare(wait=True)
        finally:
            self._pool.shutdown()
            if self._table:
                self._table.close()

    def lines(self) -> list[Line]:
        now = _worded(self._errors[-RECENT:]) if self._state == "ok" else self._state or "waiting"
        mean = [Line(f"Its mean: {_worded(self._errors)}")] if self._errors else []
        return [Line(f"Eye model now: {now}", self._state in ("", "ok")), *mean]

    def summary(self) -> str:
        answered = (~np.isnan(np.reshape(self._errors, (-1, 2)))).any(1).sum()
        return (
            f"Eye model: {_worded(self._errors)} in the mean, with a value for {answered} of the "
            f"{len(self._errors)} valid frames that it read"
        )

    def _read(self, frame: FrameSaved, image: Image) -> EyeGaze:
        if frame.frame >= self._detected + DETECT_EVERY:
            self._head, self._detected = self._heads(image)[:1], frame.frame
        return next(iter(self.reader(image, self._head, [0], frame.time_s)), EyeGaze("no_face"))

    def _compare(self, wait: bool) -> None:
        while self._labels and (wait or self._reading[self._labels[0].frame].done()):
            label = self._labels.popleft()
            gaze = self._reading.pop(label.frame).result()
            self._state, errors = gaze.flaw or "ok", _errors(gaze, label)
            self._errors += [errors] * label.valid
            numbers = [gaze.yaw_deg, gaze.pitch_deg, *(gaze.screen_point or [None] * 2), *errors]
            cells = [None if x is None or math.isnan(x) else round(x, 4) for x in numbers]
            assert self._table
            row = [label.frame, self._state, *cells, self._sha256, VERSION]
            self._table.add(as_csv([row]).encode())
            if label.valid and label.time_s > self._logged_s + LOG_EVERY_S:
                self._logged_s = label.time_s
                log.info(". ".join(line.text for line in self.lines()))


def _errors(gaze: EyeGaze, label: Label) -> tuple[float, float]:
    """The angle between the lines of sight, and the distance in fractions of the screen."""
    angles = np.array([[gaze.yaw_deg, gaze.pitch_deg], [label.yaw_deg, label.pitch_deg]], float)
    points = np.array([gaze.screen_point or [None] * 2, [label.screen_x, label.screen_y]], float)
    return (
        (float(angular_error_deg(*angles)), math.dist(*points))
        if label.valid
        else (math.nan, math.nan)
    )


def _worded(errors: list[tuple[float, float]]) -> str:
    columns = (column[~np.isnan(column)] for column in np.reshape(errors, (-1, 2)).T)
    forms = zip(("{:.1f} deg", "{:.0%} of the screen"), columns, strict=True)
    words = ", ".join(form.format(column.mean()) for form, column in forms if column.size)
    return f"off by {words}" if words else "no value"
