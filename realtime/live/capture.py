"""The capture process: frames from the source into the ring, a recording at its own rate."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from multiprocessing.connection import Connection

from models.common.images import Image
from realtime.live.messages import Ended, Opened
from realtime.live.ring import FrameRef, Ring
from realtime.settings import Settings
from realtime.types import Frame
from realtime.video.crops import within
from realtime.video.sources import open_source
from realtime.video.transform import Transform

LATE_S = 0.1  # a recording that falls this far behind goes on from there, and does not rush
LONGEST_WAIT_S = 10.0  # a longer gap between timestamps is a break in the recording
BLACK_LEVEL, BLACK_SAMPLES = 20, 32


def run(
    pipe: Connection, source: str, settings: Settings, ring: Ring, last: FrameRef | None
) -> None:
    """`last` is the newest frame of the process that this one replaces; it resumes after that."""
    frames = _frames(source, settings, last.media_time_s if last else None)
    if not (first := next(frames, None)):
        pipe.send(Ended())
        return
    is_live = first.media_time_s is None
    pipe.send(Opened(is_live))
    if not is_live:
        pipe.recv()
    for number, frame in enumerate(_paced(chain([first], frames)), last.number + 1 if last else 0):
        time_s = time.perf_counter()
        image = within(frame.image, ring.pixels)
        ring.write(number, image)
        times = time_s, frame.media_time_s, frame.source_time_s
        pipe.send(FrameRef(number, image.shape, frame.size, *times, _is_black(image)))
    pipe.send(Ended())


def _frames(source: str, settings: Settings, after_s: float | None) -> Iterator[Frame]:
    transform = Transform.of(settings)
    pixels = transform.pixels_before(settings.most_pixels)
    while True:
        opened = open_source(source, settings.camera, pixels, after_s or 0, settings.keys)
        with closing(opened):
            frames = (f for f in opened if after_s is None or (f.media_time_s or 0) > after_s)
            yield from map(transform.frame, frames)
        after_s = None
        if not settings.loop:
            return


def _paced(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Hold each frame of a recording back until it is due."""
    due_s, last = time.perf_counter(), None
    for frame in frames:
        if last and last.media_time_s is not None and frame.media_time_s is not None:
            gap_s = frame.media_time_s - last.media_time_s
            due_s += gap_s if 0 < gap_s <= LONGEST_WAIT_S else last.duration_s
            wait_s = due_s - time.perf_counter()
            time.sleep(max(wait_s, 0))
            due_s -= wait_s if wait_s < -LATE_S else 0
        last = frame
        yield frame


def _is_black(image: Image) -> bool:
    """As behind a shutter, where there is still noise, and perhaps a clock in a corner."""
    rows, columns = (max(side // BLACK_SAMPLES, 1) for side in image.shape[:2])
    return bool((image[::rows, ::columns] > BLACK_LEVEL).mean() < 0.01)
