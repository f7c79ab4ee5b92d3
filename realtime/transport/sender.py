"""Pushing frames to the app. The client imports this, so it needs only pyzmq, msgpack and NumPy."""

import math
import threading
import weakref
from collections import deque
from contextlib import suppress
from time import monotonic
from typing import Any, Self

import msgpack
import numpy as np
import zmq

from realtime.transport import wire
from realtime.transport.connection import Keys, connect

ENCODINGS = {1: "mono8", 3: "bgr8", 4: "bgra8"}
LAST_FRAME_S = 0.5  # for the last frame to leave, at closing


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
        options = {"sndhwm": 1, "immediate": 1, "linger": round(1000 * LAST_FRAME_S)}
        self._outbox = _Outbox(connect(address, (), keys, zmq.PUSH, zmq.Context(), **options))
        self._close = weakref.finalize(self, self._outbox.close)  # also as the program ends

    def send(self, image: np.ndarray | bytes, time: float | None = None) -> None:
        """`image` is a uint8 array in BGR order, or grey, or BGRA; or the bytes of a JPEG file.

        `time`, in Unix seconds, comes back unchanged as the `time` of that frame's results.
        """
        if time is not None and not abs(time := float(time)) <= wire.LATEST_TIME_S:
            raise ValueError(f"time must be in Unix seconds, not {time}.")
        fields = _jpeg(image) if isinstance(image, bytes) else _raw(image)
        self._outbox.put(msgpack.packb(fields | {"time": time}))

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Outbox:
    """Sends the newest message from a thread, whenever the socket has room.

    ZeroMQ's own CONFLATE can lose the newest message too, and always does at closing.
    """

    def __init__(self, socket: zmq.Socket) -> None:
        self._newest: deque[bytes] = deque(maxlen=1)
        self._has_news, self._end_s = threading.Event(), math.inf
        self._thread = threading.Thread(target=self._send, args=(socket,), daemon=True)
        self._thread.start()

    def put(self, message: bytes) -> None:
        self._newest.append(message)
        self._has_news.set()

    def close(self) -> None:
        self._end_s = monotonic() + LAST_FRAME_S
        self._has_news.set()
        self._thread.join()

    def _send(self, socket: zmq.Socket) -> None:
        with socket.context, socket:  # ending its own context waits for what is on its way
            while self._end_s == math.inf or (self._newest and monotonic() < self._end_s):
                if not self._newest:
                    self._has_news.wait()
                    self._has_news.clear()
                elif socket.poll(50, zmq.POLLOUT):
                    with suppress(zmq.Again):  # the app has just gone
                        socket.send(self._newest.pop(), zmq.NOBLOCK, copy=False)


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
