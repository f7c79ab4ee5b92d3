"""Opening any source of frames."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from models.common.images import Image
from realtime.settings import CameraSettings
from realtime.video.address import kind_of


class Picture(NamedTuple):
    image: Image  # BGR, upright
    media_time_s: float | None = None  # in a recording: when it is shown, from the start
    duration_s: float = 0.0  # in a recording: for how long
    full_size: tuple[int, int] | None = None  # width and height, if `image` was scaled down

    @property
    def size(self) -> tuple[int, int]:
        return self.full_size or (self.image.shape[1], self.image.shape[0])


class Source(Protocol):
    """Opening one raises GazelineError if it cannot be had."""

    is_live: bool  # a live source delivers at its own rate; a recording as fast as it is read

    def __iter__(self) -> Iterator[Picture]: ...
    def close(self) -> None: ...


def open_source(
    source: str,
    camera: CameraSettings | None = None,
    most_pixels: float = math.inf,
    from_s: float = 0,
) -> Source:
    """A video skips to its last key frame before `from_s`, and scales down to `most_pixels`."""
    # Each kind loads its own library alone, which saves a fifth of a second at start.
    match kind_of(source):
        case "camera":
            from realtime.video.camera import Camera

            return Camera(source, camera or CameraSettings())
        case "demo":
            from realtime.video.demo import Demo

            return Demo()
        case _:
            from realtime.video.decoder import Video

            return Video(source, most_pixels, from_s)
