"""Network cameras: streams, and addresses that give one snapshot each time that they are asked."""

import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

from models.common.errors import GazelineError
from realtime.address import printable
from realtime.types import Frame
from realtime.video.decoder import NETWORK_TIMEOUT_S, Video

MOST_SNAPSHOTS_PER_S = 10


class NetworkVideo:
    """The arguments are `Video`'s, and the rate that is wanted of snapshots."""

    def __init__(self, address: str, most_pixels: float, from_s: float, fps: float) -> None:
        self._address, self._most_pixels = address.strip(), most_pixels
        self._period_s = 1 / min(fps, MOST_SNAPSHOTS_PER_S)
        self._video = self._open(from_s)
        self._frames: Iterator[Frame] = iter(self._video)
        self.is_live = self._video.is_live
        if self._address.lower().startswith("http") and not from_s:
            self._poll_if_one_picture()

    def __iter__(self) -> Iterator[Frame]:
        return self._frames

    def close(self) -> None:
        self._video.close()

    def _open(self, from_s: float = 0) -> Video:
        start_s = time.monotonic()
        try:
            return Video(self._address, self._most_pixels, from_s)
        except GazelineError:
            # FFmpeg calls the silence of an RTSP server invalid data.
            if time.monotonic() - start_s < NETWORK_TIMEOUT_S:
                raise
            raise GazelineError(
                f"Cannot read {printable(self._address)} as video: it timed out, with no answer "
                f"in {NETWORK_TIMEOUT_S:g} s."
            ) from None

    def _poll_if_one_picture(self) -> None:
        first = next(self._frames)
        try:
            self._frames = chain([first, next(self._frames)], self._frames)
        except (StopIteration, GazelineError):
            self._frames, self.is_live = self._snapshots(first), True

    def _snapshots(self, frame: Frame) -> Iterator[Frame]:
        while True:
            due_s = time.monotonic() + self._period_s
            yield Frame(frame.image, full_size=frame.full_size)
            time.sleep(max(due_s - time.monotonic(), 0))
            with closing(self._open()) as video:
                frame = next(iter(video))
