"""The stream in a file.

The file is msgpack: a header, then for each message the seconds since the start and its parts.
"""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgpack

from models.common.errors import GazelineError
from realtime.transport.wire import Message, StreamError

log = logging.getLogger(__name__)

FORMAT, VERSION = "gazeline-stream", 1


class StreamRecorder:
    """A publisher's tap. A run that fails before its first frame leaves no file."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        if path.exists():
            raise GazelineError(f"{path} exists: give --record another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._file = path, path.open("xb")
        self._start_s, self._has_frames = time.perf_counter(), False
        self._file.write(msgpack.packb({"format": FORMAT, "version": VERSION} | settings))

    def __call__(self, message: Message) -> None:
        self._has_frames |= message.topic in ("gaze", "event")
        self._file.write(msgpack.packb([time.perf_counter() - self._start_s, *message.pack()]))
        if message.topic != "gaze":  # its heatmap follows at once
            self._file.flush()

    def close(self) -> None:
        self._file.close()
        if not self._has_frames:
            self._path.unlink()


def recorded_settings(path: Path) -> dict[str, Any]:
    """Those that decided its results. Call it on a file that `read_recording` has accepted."""
    with path.open("rb") as file:
        return dict(next(msgpack.Unpacker(file)).get("settings", {}))


def read_recording(path: Path) -> Iterator[tuple[float, Message]]:
    """Each message, with the seconds from the start of the recording to its sending."""
    with path.open("rb") as file:
        entries = msgpack.Unpacker(file)
        try:
            header = next(entries)
            is_ours = header["format"] == FORMAT
        except (StopIteration, ValueError, LookupError, TypeError, msgpack.UnpackException):
            is_ours = False
        if not is_ours:
            raise GazelineError(f"{path} is not a recording from `gazeline run --record`.")
        if header["version"] > VERSION:
            raise GazelineError(f"{path} is from a newer Gazeline: upgrade to read it.")
        whole = entries.tell()
        try:
            for sent_s, *parts in entries:
                yield float(sent_s), Message.unpack(parts)
                whole = entries.tell()
        except (ValueError, TypeError, StreamError, msgpack.UnpackException) as error:
            raise GazelineError(f"{path} is damaged from byte {whole}.") from error
        if whole < path.stat().st_size:
            log.warning("%s was cut short; its last message is incomplete.", path)
