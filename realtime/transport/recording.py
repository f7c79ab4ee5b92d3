"""The stream in a file, and back on a socket.

The file is msgpack: a header, then for each message the seconds since the start and its parts.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgpack
import zmq

from models.common.errors import GazelineError
from realtime.transport.sockets import Access, Server
from realtime.transport.wire import Message, StreamError

log = logging.getLogger(__name__)

FORMAT, VERSION = "gazeline-stream", 1
SETTLE_S = 0.3  # for a subscriber's other topics, and for other subscribers that were waiting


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


def replay(path: Path, address: str, access: Access, speed: float = 1.0) -> None:
    """Wait for a subscriber, then publish each message unchanged at its recorded pace."""
    first_s, _ = next(read_recording(path), (0.0, None))
    with closing(Server(zmq.XPUB, address, "--bind", access, linger=2000)) as server:
        log.info("Waiting for a subscriber on %s", server.address)
        server.socket.recv()
        time.sleep(SETTLE_S)
        start_s = time.perf_counter()
        for sent_s, message in read_recording(path):
            time.sleep(max(start_s + (sent_s - first_s) / speed - time.perf_counter(), 0))
            if message.topic == "status":
                message.fields["control"] = None  # that port may be another program's by now
            server.socket.send_multipart(message.pack())
