"""Video files and network streams, with their true timestamps and rotation."""

import logging
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from models.errors import GazelineError
from realtime.video.address import SCHEMES, kind_of, printable
from realtime.video.sources import Picture

log = logging.getLogger(__name__)

NETWORK_TIMEOUT_S = 5.0
USUAL_FPS = 25


class Video:
    def __init__(self, source: str) -> None:
        self._name, remote = printable(source), kind_of(source) == "stream"
        try:
            self._container = _open_stream(source) if remote else _open_file(Path(source))
        except av.FFmpegError as error:
            # The error's own text repeats the address, password and all.
            raise GazelineError(f"Cannot read {self._name} as video: {_reason(error)}.") from None
        stream = self._container.streams.best("video")
        # FFmpeg can play a text file as a film of its text.
        if not isinstance(stream, av.VideoStream) or self._container.format.name == "tty":
            self.close()
            raise GazelineError(f"{self._name} holds no video.")
        self._stream = stream
        self.is_live = remote and not self._container.duration
        # Decoding several frames at once is faster, but holds each one back.
        stream.cctx.thread_type = "SLICE" if self.is_live else "AUTO"

    def __iter__(self) -> Iterator[Picture]:
        reformatter, start_s, next_s = VideoReformatter(), None, 0.0
        usual_s = 1 / float(self._stream.guessed_rate or USUAL_FPS)
        for frame in self._frames():
            pixels = reformatter.reformat(frame, format="bgr24").to_ndarray()
            image = np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)
            if self.is_live:
                yield Picture(image)
                continue
            time_s = next_s
            if frame.time is not None:
                start_s = frame.time - next_s if start_s is None else start_s
                time_s = frame.time - start_s
            duration_s = float(frame.duration * (frame.time_base or 0)) or usual_s
            yield Picture(image, time_s, duration_s)
            next_s = time_s + duration_s
        if self.is_live:
            raise GazelineError(f"The stream from {self._name} ended.")
        if not next_s:
            raise GazelineError(f"No frame of {self._name} can be decoded.")

    def close(self) -> None:
        self._container.close()

    def _frames(self) -> Iterator[av.VideoFrame]:
        damaged = False
        try:
            for packet in self._container.demux(self._stream):
                try:
                    yield from self._stream.decode(packet)
                except av.InvalidDataError:
                    if not damaged:
                        log.warning("%s is damaged; unreadable frames are left out.", self._name)
                    damaged = True
        except av.FFmpegError as error:
            raise GazelineError(f"Reading {self._name} failed: {_reason(error)}.") from None


def _open_file(path: Path) -> av.container.InputContainer:
    if path.is_dir():
        raise GazelineError(f"{path} is a folder, not a video file.")
    if not path.exists():
        raise GazelineError(f"The video file {path} does not exist.")
    # Absolute, so that a colon in the name is not taken for a protocol.
    return av.open(str(path.absolute()))


def _open_stream(address: str) -> av.container.InputContainer:
    scheme, _, rest = address.partition("://")
    if scheme.lower() not in SCHEMES:
        raise GazelineError(f"A source's address must start with one of {', '.join(SCHEMES)}.")
    options = {"analyzeduration": "500000"}  # a short probe, as its frames would arrive late
    if scheme.lower().startswith("rtsp"):
        options["rtsp_transport"] = "tcp"  # lost UDP packets smear the picture
    return av.open(
        f"{scheme.lower()}://{rest}",
        container_options=options,
        timeout=NETWORK_TIMEOUT_S,
    )


def _reason(error: av.FFmpegError) -> str:
    timed_out = isinstance(error, av.ExitError)
    return f"no answer in {NETWORK_TIMEOUT_S:g} s" if timed_out else str(error.strerror)
