"""Video files and network streams, with their true timestamps and rotation."""

import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorTrc, Interpolation, VideoReformatter

from models.common.errors import GazelineError
from models.common.hdr import Transfer, tone_mapped
from models.common.images import Image
from realtime.address import SCHEMES, kind_of, printable
from realtime.types import Frame

log = logging.getLogger(__name__)

NETWORK_TIMEOUT_S = 5.0
USUAL_FPS = 25
LARGEST_SIDE = 8192
HDR_TRANSFERS: dict[int, Transfer] = {ColorTrc.SMPTE2084: "pq", ColorTrc.ARIB_STD_B67: "hlg"}
# Tone mapping would magnify the rounding of the fast conversion into a green cast.
EXACT_COLOURS = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class Video:
    """Pictures larger than `most_pixels` are scaled down as they are converted.

    `from_s` seeks to a key frame before that time. `skip_s` decodes up to that time instead, which
    is slower, and gives exactly the frames and times of a whole pass even if timestamps jump.
    """

    def __init__(
        self, source: str, most_pixels: float = math.inf, from_s: float = 0, skip_s: float = 0
    ) -> None:
        self._most_pixels, self._from_s, self._skip_s = most_pixels, from_s, skip_s
        self.is_damaged = False
        self._orientations: dict[int, tuple[bool, int, int]] = {}  # by a frame's rotation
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
        if stream.cctx.width * stream.cctx.height > LARGEST_SIDE**2:
            size = f"{stream.cctx.width} x {stream.cctx.height}"
            self.close()
            raise GazelineError(f"{self._name} is {size}; the limit is {LARGEST_SIDE} squared.")
        stream.cctx.options["max_pixels"] = str(2 * LARGEST_SIDE**2)  # should it grow later
        self._stream = stream
        self.fps = float(stream.guessed_rate or USUAL_FPS)
        self.duration_s = _stated_duration_s(stream)
        self.is_live = remote and not self._container.duration
        # Decoding several frames at once is faster, but holds each one back.
        stream.cctx.thread_type = "SLICE" if self.is_live else "AUTO"

    def __iter__(self) -> Iterator[Frame]:
        reformatter, start_s, next_s = VideoReformatter(), None, 0.0
        time_s = 0.0
        if self._from_s and (start_s := next((f.time for f in self._frames()), None)) is not None:
            self._container.seek(round((start_s + self._from_s) * av.time_base))
        for frame in self._frames():
            if self.is_live:
                image, size = self._upright(frame, reformatter)
                yield Frame(image, full_size=size)
                continue
            if frame.time is None:
                time_s = next_s
            else:
                if start_s is None or frame.time - start_s < time_s:  # as where files were joined
                    start_s = frame.time - next_s
                time_s = frame.time - start_s
            duration_s = float(frame.duration * (frame.time_base or 0)) or 1 / self.fps
            if time_s >= self._skip_s:
                image, size = self._upright(frame, reformatter)
                yield Frame(image, time_s, duration_s, size)
            next_s = time_s + duration_s
        if self.is_live:
            raise GazelineError(f"The stream from {self._name} ended.")
        if not next_s:
            raise GazelineError(f"No frame of {self._name} can be decoded.")

    def close(self) -> None:
        self._container.close()

    def _upright(
        self, frame: av.VideoFrame, reformatter: VideoReformatter
    ) -> tuple[Image, tuple[int, int]]:
        """The picture as a player shows it, with square pixels; and its size before scaling."""
        size = round(frame.width * (self._stream.sample_aspect_ratio or 1)), frame.height
        scale = min(math.sqrt(self._most_pixels / math.prod(size)), 1)
        width, height = (max(int(side * scale), 1) for side in size)
        if frame.rotation not in self._orientations:
            self._orientations[frame.rotation] = _orientation(frame)
        is_transposed, step_x, step_y = self._orientations[frame.rotation]
        transfer = HDR_TRANSFERS.get(frame.color_trc)
        way = EXACT_COLOURS if transfer else None
        pixels = reformatter.reformat(frame, width, height, "bgr24", interpolation=way).to_ndarray()
        if transfer:
            pixels = tone_mapped(np.asarray(pixels, np.uint8), transfer)
        if is_transposed:
            pixels, size = pixels.swapaxes(0, 1), (size[1], size[0])
        return np.ascontiguousarray(pixels[::step_y, ::step_x], np.uint8), size

    def _frames(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._container.demux(self._stream):
                try:
                    yield from self._stream.decode(packet)
                except av.InvalidDataError:
                    if not self.is_damaged:
                        log.warning("%s is damaged; unreadable frames are left out.", self._name)
                    self.is_damaged = True
        except av.FFmpegError as error:
            raise GazelineError(f"Reading {self._name} failed: {_reason(error)}.") from None


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """By its display matrix: whether to swap the axes, and then the step along x and along y."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    # A pixel at x, y is shown at a x + c y, b x + d y.
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    is_transposed = abs(b) > abs(a)
    across, down = (c, b) if is_transposed else (a, d)
    return is_transposed, -1 if across < 0 else 1, -1 if down < 0 else 1


def _stated_duration_s(stream: av.VideoStream) -> float | None:
    """Of the pictures alone, as sound can go on for longer. A truncated file holds less."""
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        end_s = 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])  # Matroska's way
        return end_s - float((stream.start_time or 0) * (stream.time_base or 0))
    is_alone = len(stream.container.streams) == 1
    return (getattr(stream.container, "duration", None) or 0) / 1e6 * is_alone or None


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
