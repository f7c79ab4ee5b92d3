"""Frames that another program pushes to a socket of ours. docs/frames.md describes the message."""

import logging
import math
import time
from collections.abc import Iterator
from io import BytesIO
from typing import Annotated

import cv2
import msgpack
import numpy as np
import zmq
from PIL import Image as Pillow
from pydantic import Field

from models.common.errors import GazelineError
from models.common.images import Image
from realtime.settings import Section, validated
from realtime.transport.sockets import Access, Server, require_private
from realtime.transport.wire import CHANNELS, LATEST_TIME_S, MOST_PUSHED_BYTES, MOST_PUSHED_PIXELS
from realtime.types import Frame

log = logging.getLogger(__name__)

QUEUED = 4  # messages of each sender; this bounds memory
WARN_EVERY_S = 5.0
TO_BGR = {
    "rgb8": cv2.COLOR_RGB2BGR,
    "bgra8": cv2.COLOR_BGRA2BGR,
    "rgba8": cv2.COLOR_RGBA2BGR,
    "mono8": cv2.COLOR_GRAY2BGR,
}


class _Pushed(Section):
    encoding: str = Field(max_length=20)
    data: bytes
    size: list[Annotated[int, Field(gt=0)]] | None = Field(None, min_length=2, max_length=2)
    time: float | None = None


class PushedFrames:
    """It waits for as long as no frame comes. `keys` is the app's folder from `gazeline keys`."""

    is_live = True

    def __init__(self, address: str, keys: str | None = None) -> None:
        require_private(address, Access(keys), "--source")
        limits = {"maxmsgsize": MOST_PUSHED_BYTES, "rcvhwm": QUEUED, "linger": 0}
        self._server = Server(zmq.PULL, address, "--source", Access(keys), **limits)
        self.address, self._warned_s = self._server.address, -math.inf
        log.info("Waiting for frames on %s", self.address)

    def __iter__(self) -> Iterator[Frame]:
        socket = self._server.socket
        while True:
            waiting = [socket.recv_multipart()]
            while len(waiting) <= QUEUED and socket.poll(0):
                waiting.append(socket.recv_multipart())
            # Only the newest one that is sound is decoded.
            if frame := next(filter(None, map(self._frame, reversed(waiting))), None):
                yield frame

    def close(self) -> None:
        self._server.close()

    def _frame(self, parts: list[bytes]) -> Frame | None:
        try:
            return unpacked(parts)
        except GazelineError as error:
            if time.monotonic() - self._warned_s > WARN_EVERY_S:
                log.warning("A pushed frame was refused. %.300s", error)
                self._warned_s = time.monotonic()
            return None


def unpacked(parts: list[bytes]) -> Frame:
    """Raises GazelineError for a message that is not a frame."""
    try:
        (body,) = parts
        fields = dict(msgpack.unpackb(body, max_array_len=16, max_map_len=16).items())
    except (ValueError, AttributeError, msgpack.UnpackException) as error:
        raise GazelineError("A frame is one msgpack map, in a message of one part.") from error
    pushed = validated(_Pushed, fields, "")
    if abs(pushed.time or 0) > LATEST_TIME_S:
        raise GazelineError("time must be in seconds, not in milliseconds or nanoseconds.")
    image = _jpeg(pushed.data) if pushed.encoding == "jpeg" else _raw(pushed)
    return Frame(image, source_time_s=pushed.time)


def _raw(pushed: _Pushed) -> Image:
    if pushed.encoding not in CHANNELS:
        raise GazelineError(f"encoding must be jpeg or one of {', '.join(CHANNELS)}.")
    if not pushed.size:
        raise GazelineError("A raw frame needs its size, as [width, height].")
    _check_size(*pushed.size)
    shape = *pushed.size[::-1], CHANNELS[pushed.encoding]
    if len(pushed.data) != math.prod(shape):
        raise GazelineError(
            f"data has {len(pushed.data)} bytes, but that size in {pushed.encoding} has "
            f"{math.prod(shape)}."
        )
    image = np.frombuffer(pushed.data, np.uint8).reshape(shape)
    conversion = TO_BGR.get(pushed.encoding)
    return image if conversion is None else np.asarray(cv2.cvtColor(image, conversion), np.uint8)


def _jpeg(data: bytes) -> Image:
    """The header is read first, as a few bytes can describe a picture that fills the memory."""
    try:
        with Pillow.open(BytesIO(data), formats=["JPEG"]) as picture:
            _check_size(*picture.size)
            colours = np.asarray(picture.convert("RGB"))  # unlike OpenCV, it refuses a cut-off one
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise GazelineError("data is not a whole JPEG picture of a usual size.") from error
    return np.asarray(cv2.cvtColor(colours, cv2.COLOR_RGB2BGR), np.uint8)


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PUSHED_PIXELS:
        limit = math.isqrt(MOST_PUSHED_PIXELS)
        raise GazelineError(f"It is {width} x {height}; the limit is {limit} squared.")
