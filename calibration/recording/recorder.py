"""Keeping what happens as it happens: on disk first, then as labels, then on the stream."""

import math
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2

from calibration.recording.events import Blank, Cross, Event, FrameSaved, Started
from calibration.recording.eye_check import EyeCheck
from calibration.recording.folder import LABELS, Recording, new_run
from calibration.recording.journal import Appender, Journal
from calibration.recording.labeller import Labeller
from calibration.recording.labels import Label, as_csv
from calibration.recording.progress import Progress
from calibration.settings import FrameSettings
from models.common.files import write_through
from models.common.images import Image
from realtime.transport.publisher import Publisher
from realtime.types import Frame

WRITERS = 4  # encoding and waiting for the disk both leave Python's lock free
BACKLOG_S = 1.0  # the most that is held in memory; further frames are dropped, and counted
SYNC_S = 0.5


def encoded(image: Image, frames: FrameSettings) -> bytes:
    quality = [cv2.IMWRITE_JPEG_QUALITY, frames.quality] if frames.format == "jpg" else []
    return cv2.imencode(f".{frames.format}", image, quality)[1].tobytes()


class Recorder:
    def __init__(
        self,
        folder: Path,
        recording: Recording,
        started: Started,
        progress: Progress,
        publisher: Publisher,
        eyes: EyeCheck | None = None,
    ) -> None:
        self.progress, self._publisher, self._started = progress, publisher, started
        self._folder, self._run, self._frames = folder, new_run(folder), recording.settings.frames
        (self._run / "frames").mkdir()
        self._journal, self._table = Journal(self._run), Appender(folder / LABELS)
        self._labeller = Labeller(recording.subject, recording.settings, started)
        self._pool = ThreadPoolExecutor(WRITERS)
        self._writing: deque[tuple[FrameSaved, Future[None]]] = deque()
        self._syncing, self._synced_s = self._pool.submit(self._journal.sync), 0.0
        self._frame, self._keep_from_s = progress.next_frame, math.inf
        self.reasons: Counter[str] = Counter()  # of this run's frames; a valid one has none
        self.dropped, self.eyes = 0, eyes
        if eyes:
            eyes.start(self._run)
        if not self._table.size:
            self._table.add(as_csv([Label._fields]).encode())
        self.note(started)

    def take(self, item: bytes | Frame, time_s: float) -> None:
        """Every frame is numbered, and those taken while a cross shows are kept."""
        if isinstance(item, bytes):
            self.note(self._journal.chunk(item, time_s), item)
        else:
            if time_s - self._started.delay_s >= self._keep_from_s:
                self._keep(item.image, time_s)
            self._frame += 1
        self._note_written(wait=False)
        if time_s > self._synced_s + SYNC_S and self._syncing.done():
            self._syncing.result()
            self._syncing, self._synced_s = self._pool.submit(self._journal.sync), time_s

    def note(self, event: Event, data: bytes = b"") -> None:
        if isinstance(event, Cross):
            self._keep_from_s = min(self._keep_from_s, event.time_s)
        elif isinstance(event, Blank):
            self._keep_from_s = math.inf
            self._note_written(wait=True)
        self._journal.add(event)
        self.progress.feed(event)
        self._pass_on(self._labeller.feed(event, data))

    def close(self) -> None:
        try:
            self._note_written(wait=True)
            self._pass_on(self._labeller.finish())
        finally:
            self._pool.shutdown()
            self._journal.sync()
            self._journal.close()
            self._table.close()

    def _keep(self, image: Image, time_s: float) -> None:
        if len(self._writing) >= BACKLOG_S * self._started.fps:
            self.dropped += 1
            return
        name = f"{self._run.name}/frames/{self._frame:06d}.{self._frames.format}"
        event = FrameSaved(time_s=time_s, frame=self._frame, image=name)
        self._writing.append((event, self._pool.submit(self._write, self._folder / name, image)))
        if self.eyes:
            self.eyes.offer(event, image)

    def _write(self, path: Path, image: Image) -> None:
        try:
            write_through(path, encoded(image, self._frames))
        except OSError:
            path.unlink(missing_ok=True)
            raise

    def _note_written(self, wait: bool) -> None:
        """In order, and only once the picture is whole on the disk."""
        while self._writing and (wait or self._writing[0][1].done()):
            event, written = self._writing.popleft()
            written.result()
            self.note(event)

    def _pass_on(self, labels: list[Label]) -> None:
        for label in labels:
            self._table.add(as_csv([label]).encode())
            self._publisher.send("truth", label.time_s - self._started.to_unix_s, label._asdict())
            self.reasons[label.reason] += 1
            if self.eyes:
                self.eyes.take(label)
