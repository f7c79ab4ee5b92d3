"""Keeping time across the frames of one source."""

from collections import deque


class FramePeriod:
    """How long a frame usually stands: a median, so that a stall does not lengthen it."""

    def __init__(self) -> None:
        self._last_s: float | None = None
        self._intervals = deque([0.0], maxlen=3)

    @property
    def seconds(self) -> float:
        """0 until three frames have come."""
        return sorted(self._intervals)[(len(self._intervals) - 1) // 2]

    def update(self, time_s: float) -> None:
        if self._last_s is not None:
            self._intervals.append(time_s - self._last_s)
        self._last_s = time_s
