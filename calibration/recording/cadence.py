"""What the times of arrival say about a camera, which gives no times of its own."""

from collections import deque
from itertools import pairwise
from statistics import median

import numpy as np

REMEMBERED, BUFFERED = 30, 6  # frames; a camera's driver holds about four
UNSURE_S = 0.5  # at a stretch's end, a late frame cannot be told from a lost one
DRIFT = 0.1  # of a frame's period; smaller steps are the two clocks' difference


class Cadence:
    def __init__(self) -> None:
        self._recent: deque[tuple[int, float]] = deque(maxlen=REMEMBERED)

    def lateness_s(self, frame: int, time_s: float) -> float:
        """How much later this frame came than the promptest of the last few would have it."""
        self._recent.append((frame, time_s))
        steps_s = [(b_s - a_s) / max(b - a, 1) for (a, a_s), (b, b_s) in pairwise(self._recent)]
        period_s = median(steps_s or [0.0])
        last = list(self._recent)[-BUFFERED:]
        return time_s - min(then_s + (frame - then) * period_s for then, then_s in last)


def missing_frames(times_s: list[float], fps: float) -> int:
    """Counts lasting steps in lateness: a late frame is caught up with, and a lost one is not."""
    lateness = np.array(times_s) * fps - np.arange(len(times_s))
    lasting = np.minimum.accumulate(lateness[::-1])[::-1]
    steps = np.diff(lasting[: -max(round(UNSURE_S * fps), 1)])
    return int(steps[steps > DRIFT].sum() + 0.25)
