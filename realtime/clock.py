"""Keeping time across the frames of one source."""

from collections import deque

STALL_S = 3.0  # a live source that gives no frame for this long has stalled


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


class SourceClock:
    """A steady time for frames that may bring timestamps of their own.

    It goes by the source's clock where that runs forward, so that looks last as long as they did
    in front of the camera however the frames arrive. Otherwise it goes by their arrival.
    """

    def __init__(self) -> None:
        self._ahead_s = 0.0  # of the clock of arrivals
        self._last: tuple[float, float | None] = (0.0, None)

    def update(self, arrival_s: float, source_time_s: float | None) -> float:
        """The time of a frame."""
        (last_arrival_s, last_source_s), self._last = self._last, (arrival_s, source_time_s)
        if source_time_s is not None and last_source_s is not None:
            waited_s, step_s = arrival_s - last_arrival_s, source_time_s - last_source_s
            # A stall is a stall, though the source's clock may have stood still.
            if step_s > (0 if waited_s < STALL_S else waited_s):
                self._ahead_s += step_s - waited_s
        return self.at(arrival_s)

    def at(self, now_s: float) -> float:
        """What it shows at that time on the clock of arrivals."""
        return now_s + self._ahead_s
