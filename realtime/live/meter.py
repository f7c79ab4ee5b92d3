"""Counting frames, for the `status` topic and the window."""

from collections import deque
from statistics import median

WINDOW_S = 2.0


class Meter:
    def __init__(self) -> None:
        self.processed = 0
        self.dropped = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=1000)  # published at, latency

    def count(self, captured_s: float, now_s: float) -> None:
        self.processed += 1
        self._recent.append((now_s, now_s - captured_s))

    def read(self, now_s: float) -> tuple[float, float | None]:
        """Frames a second, and their median latency in milliseconds, over the last moments."""
        while self._recent and now_s - self._recent[0][0] > WINDOW_S:
            self._recent.popleft()
        if not self._recent:
            return 0.0, None
        span_s = self._recent[-1][0] - self._recent[0][0]
        fps = (len(self._recent) - 1) / span_s if span_s else 1 / WINDOW_S
        return round(fps, 1), round(1000 * median(latency for _, latency in self._recent), 1)
