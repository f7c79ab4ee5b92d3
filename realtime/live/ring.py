"""Recent frames in shared memory. The writer never waits, and a killed process holds no lock."""

import math
import shutil
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.common.errors import GazelineError
from realtime.settings import USUAL_PIXELS
from realtime.types import Frame

SLOTS = 4
STAMP_BYTES = 64
SHARED_FOLDER = Path("/dev/shm")


class FrameRef(NamedTuple):
    """A frame in the ring: where its pixels are, and the rest of its `Frame`."""

    number: int
    shape: tuple[int, ...]  # as stored, which may be smaller than `size`
    size: tuple[int, int]  # width and height at the source
    time_s: float  # at capture, on `time.perf_counter`
    media_time_s: float | None
    source_time_s: float | None
    is_black: bool = False

    def fetch(self, ring: "Ring") -> Frame | None:
        """None if it has been overwritten."""
        if (image := ring.read(self.number, self.shape)) is None:
            return None
        return Frame(image, self.media_time_s, 0.0, self.size, self.time_s, self.source_time_s)


class Ring:
    """Its creator owns it and calls `destroy`. Passed to a child process, it attaches there."""

    def __init__(self, pixels: int = USUAL_PIXELS) -> None:
        self.pixels = pixels
        self._slot_bytes = STAMP_BYTES + math.ceil(3 * pixels / STAMP_BYTES) * STAMP_BYTES
        needed = SLOTS * self._slot_bytes
        # Too little room would not show here, but as a bus error on some later frame.
        if SHARED_FOLDER.is_dir() and (free := shutil.disk_usage(SHARED_FOLDER).free) < needed:
            raise GazelineError(
                f"Frames need {needed / 1e6:.0f} MB in {SHARED_FOLDER}, and {free / 1e6:.0f} MB "
                "are free. Make room there; in Docker, add --shm-size=256m."
            )
        self._memory = SharedMemory(create=True, size=needed)

    def write(self, frame: int, image: np.ndarray) -> None:
        stamp, pixels = self._slot(frame, image.shape)
        stamp[0] = 0
        pixels[:] = image
        stamp[0] = frame + 1

    def read(self, frame: int, shape: tuple[int, ...]) -> np.ndarray | None:
        """A copy of that frame, or None if the writer has come round to its slot since."""
        stamp, pixels = self._slot(frame, shape)
        image = pixels.copy()
        return image if stamp[0] == frame + 1 else None

    def destroy(self) -> None:
        self._memory.close()
        self._memory.unlink()

    def _slot(self, frame: int, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        start, buffer = frame % SLOTS * self._slot_bytes, self._memory.buf
        stamp: np.ndarray = np.ndarray(1, np.int64, buffer, start)
        return stamp, np.ndarray(shape, np.uint8, buffer, start + STAMP_BYTES)
