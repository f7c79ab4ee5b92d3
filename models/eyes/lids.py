"""Telling the start and end of a blink, in which the eyes are open and read as looking down."""

from collections import deque
from statistics import median

MEMORY_S = 0.5
RISE = 0.1  # of `Face.blink`


class Lids:
    """A glance down drops the lids too, and counts as a blink for up to half of MEMORY_S."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, int, float]] = deque()

    def have_dropped(self, person: int, blink: float, time_s: float) -> bool:
        while self._recent and not 0 <= time_s - self._recent[0][0] <= MEMORY_S:
            self._recent.popleft()
        self._recent.append((time_s, person, blink))
        return blink > median(then for _, who, then in self._recent if who == person) + RISE
