"""Noticing a picture that is on its side, in which heads are found badly and gaze is wrong."""

import math

import numpy as np

from models.common.images import Image
from models.inference.detector import HeadDetector
from realtime.settings import Settings

PLAIN_HEAD = 0.8  # the detector is seldom this sure of a head that is not upright
LEAD = 0.08
FIRST_WAIT_S, LONGEST_WAIT_S = 2.0, 120.0


def likely_rotation(detector: HeadDetector, image: Image) -> int | None:
    """The degrees clockwise by which the picture needs turning, or None if no head tells."""

    def best_score(degrees: int) -> float:
        turned = np.ascontiguousarray(np.rot90(image, -degrees // 90))
        return float(detector.find(turned, 0.5, [False], None).scores.max(initial=0))

    if (upright := best_score(0)) >= PLAIN_HEAD:
        return 0
    score, degrees = max((best_score(degrees), degrees) for degrees in (90, 180, 270))
    return degrees if score >= max(PLAIN_HEAD, upright + LEAD) else None


class SidewaysCheck:
    """Call `update` with each frame of a video, or once with a photo.

    It looks now and then, until a head has been plainly seen one way or another. The frames have
    had the `rotate` and `mirror` of `settings` already.
    """

    def __init__(self, detector: HeadDetector, settings: Settings) -> None:
        self._detector, self._rotate = detector, settings.rotate
        self._way = -1 if settings.mirror else 1
        self._due_s, self._wait_s = -math.inf, FIRST_WAIT_S

    def update(self, image: Image, time_s: float) -> str | None:
        """A hint for the user, once at most."""
        if time_s < self._due_s:
            return None
        self._due_s, self._wait_s = time_s + self._wait_s, min(2 * self._wait_s, LONGEST_WAIT_S)
        if (degrees := likely_rotation(self._detector, image)) is not None:
            self._due_s = math.inf
        if not degrees:
            return None
        how = "upside down" if degrees == 180 else "sideways"
        return (
            f"The picture seems {how}: try --rotate {(degrees * self._way + self._rotate) % 360}."
        )
