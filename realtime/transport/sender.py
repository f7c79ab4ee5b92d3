"""Pushing frames to the app. The client imports this, so it needs only pyzmq, msgpack and NumPy."""

import math
import weakref
from time import sleep
from typing import Any, Self

import msgpack
import numpy as np
import zmq

from realtime.transport import wire
from realtime.transport.connection import Keys, connect

ENCODINGS = {1: "mono8", 3: "bgr8", 4: "bgra8"}
LAST_FRAME_S = 0.25


class FrameSender:
    """Pushes frames to `gazeline run --source ADDRESS`.

    It never waits. Only the newest frame is kept while the app is busy or is not running. `keys` is
    a client's folder from `gazeline keys`, which another machine's address needs.
    """

    def __init__(self, address: str, *, keys: Keys = None) -> None:
        if "://" in address and not (keys or wire.is_local(address)):
            raise wire.StreamError(
                f"Pictures go to another machine, such as {address}, only with keys."
            )
        self._socket = connect(address, (), keys, zmq.PUSH, conflate=1)
        self._close = weakref.finalize(self, _close, self._socket)  # also as the program ends

    def send(self, image: np.ndarray | bytes, time: float | None = None) -> None:
        """`image` is a uint8 array in BGR order, or grey, or BGRA; or the bytes of a JPEG file.

        `time`, in Unix seconds, comes back unchanged as the `time` of that frame's results.
        """
        if time is not None and not abs(time := float(time)) <= wire.LATEST_TIME_S:
            raise ValueError(f"time must be in Unix seconds, not {time}.")
        fields = _jpeg(image) if isinstance(image, bytes) else _raw(image)
        self._socket.send(msgpack.packb(fields | {"time": time}), copy=False)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close(socket: zmq.Socket) -> None:
    """The last frame gets time to leave: a socket that keeps only the newest does not linger."""
    sleep(LAST_FRAME_S)
    socket.close()


def _jpeg(data: bytes) -> dict[str, Any]:
    if not data.startswith(b"\xff\xd8") or len(data) > wire.MOST_PUSHED_PIXELS:
        raise ValueError("Bytes must be a JPEG file of at most 16 MB; give raw pixels as an array.")
    return {"encoding": "jpeg", "data": data}


def _raw(image: object) -> dict[str, Any]:
    if not isinstance(image, np.ndarray):
        raise ValueError(f"The image must be a NumPy array, not {type(image).__name__}.")
    channels = image.shape[2] if image.ndim == 3 else {2: 1}.get(image.ndim, 0)
    if image.dtype != np.uint8 or channels not in ENCODINGS or not image.size:
        raise ValueError(
            "The image must be uint8 [height, width, 3] in BGR order, "
            f"not {image.dtype} {list(image.shape)}."
        )
    height, width = image.shape[:2]
    if width * height > wire.MOST_PUSHED_PIXELS:
        limit = math.isqrt(wire.MOST_PUSHED_PIXELS)
        raise ValueError(f"The image is {width} x {height}; the limit is {limit} squared.")
    return {"encoding": ENCODINGS[channels], "size": [width, height], "data": image.tobytes()}
