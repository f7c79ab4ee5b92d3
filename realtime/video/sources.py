"""Opening any source of frames."""

import math
from collections.abc import Iterator
from typing import Protocol

from realtime.address import kind_of
from realtime.settings import CameraSettings
from realtime.types import Frame


class Source(Protocol):
    """Opening one raises GazelineError if it cannot be had."""

    is_live: bool  # a live source delivers at its own rate; a recording as fast as it is read

    def __iter__(self) -> Iterator[Frame]: ...
    def close(self) -> None: ...


def open_source(
    source: str,
    camera: CameraSettings | None = None,
    most_pixels: float = math.inf,
    from_s: float = 0,
    keys: str | None = None,
) -> Source:
    """`source` is a camera's number or device, a video file, an address, or `demo`.

    `camera` is what a camera is asked for. A video skips to its last key frame before `from_s`, and
    is scaled down to an area of `most_pixels`. `keys` guards an address to which frames are pushed.
    """
    # Each kind loads its own library alone, which saves a fifth of a second at start.
    match kind_of(source):
        case "camera":
            from realtime.video.camera import Camera

            return Camera(source, camera or CameraSettings())
        case "demo":
            from realtime.video.demo import Demo

            return Demo()
        case "pushed":
            from realtime.video.pushed import PushedFrames

            return PushedFrames(source, keys)
        case "stream":
            from realtime.video.network import NetworkVideo

            return NetworkVideo(source, most_pixels, from_s, (camera or CameraSettings()).fps)
        case _:
            from realtime.video.decoder import Video

            return Video(source, most_pixels, from_s)
