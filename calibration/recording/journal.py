"""One run's events and tracker bytes, in files that only grow."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from calibration.recording.events import Chunk, Event, Started
from models.common.errors import GazelineError

log = logging.getLogger(__name__)

EVENTS, TRACKER = "events.jsonl", "tracker.raw"
_ANY_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


class Appender:
    """Unbuffered, so a crash loses nothing; and a full disk leaves no half of a piece."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self.size = path.stat().st_size

    def add(self, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError:
            self._file.truncate(self.size)
            raise
        self.size += written

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class Journal:
    def __init__(self, run: Path) -> None:
        self._tracker, self._events = Appender(run / TRACKER), Appender(run / EVENTS)

    def chunk(self, data: bytes, time_s: float) -> Chunk:
        """Stores the bytes, and returns the event that points to them."""
        event = Chunk(time_s=time_s, offset=self._tracker.size, size=len(data))
        self._tracker.add(data)
        return event

    def add(self, event: Event) -> None:
        self._events.add(event.model_dump_json().encode() + b"\n")

    def sync(self) -> None:
        self._tracker.sync()
        self._events.sync()

    def close(self) -> None:
        self._tracker.close()
        self._events.close()


def read_journal(run: Path) -> Iterator[tuple[Event, bytes]]:
    """Each event, with a chunk's bytes. The first is always `Started`."""
    path = run / EVENTS
    # A crash can come before the file is made, and a power cut can tear its last line.
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    tracker = (run / TRACKER).read_bytes() if lines else b""
    damaged = 0
    for number, line in enumerate(lines):
        try:
            event = _ANY_EVENT.validate_json(line) if number else Started.model_validate_json(line)
        except ValidationError as error:
            if not number:
                raise GazelineError(f"{path} is damaged, or of a newer version.") from error
            damaged += 1
            continue
        yield (
            event,
            tracker[event.offset : event.offset + event.size] if event.kind == "chunk" else b"",
        )
    if damaged:
        log.warning("%s has %d damaged lines, which are left out.", path, damaged)
