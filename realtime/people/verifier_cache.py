"""Caching the verifier's results in video, where the same heads and furniture come back."""

from dataclasses import dataclass, field

import numpy as np

from models.common.boxes import Floats, as_boxes, iou
from models.common.images import Image
from models.inference.detector import Verifier

SAME_PLACE_IOU = 0.5
MEMORY_S, RENEW_S = 1.0, 2.0  # how long a verdict outlasts its box, and how long it stays with it
STEADY_S = 1.5


@dataclass
class _Verdict:
    box: Floats
    is_head: float = 0.0
    asked_s: float = -np.inf
    seen_s: float = -np.inf
    scores: dict[float, float] = field(default_factory=dict)  # the detector's, by time
    is_steady: bool = False

    def note(self, score: float, time_s: float, least: float) -> None:
        """Its box is steady once its median score over `STEADY_S` reaches `least`."""
        self.scores[time_s] = score
        if time_s - min(self.scores) >= STEADY_S:
            self.is_steady |= bool(np.median(list(self.scores.values())) >= least)
            self.scores = {at: s for at, s in self.scores.items() if time_s - at < STEADY_S}


class VerifierCache:
    """Runs `verifier` on one box a frame, or on all when the cache is empty. Others score 0.

    The verifier takes long hair from behind for no head. So it cannot lower the score of a box
    that the detector steadily gives `least_score`, as it does not give a passing hand.
    """

    def __init__(self, verifier: Verifier, least_score: float) -> None:
        self._verifier, self._least_score = verifier, least_score
        self._recent: list[_Verdict] = []
        self._first_s: float | None = None

    def __call__(self, image: Image, time_s: float, box: Floats, score: float) -> float:
        self._recent = [old for old in self._recent if 0 <= time_s - old.seen_s <= MEMORY_S]
        if not self._recent:  # as at the start, and in every frame of a time-lapse
            self._first_s = time_s
        overlaps = iou(box[None], as_boxes([old.box for old in self._recent]))[0]
        if overlaps.max(initial=0) >= SAME_PLACE_IOU:
            verdict = self._recent[int(overlaps.argmax())]
        else:
            self._recent.append(verdict := _Verdict(box))
        may_ask = time_s == self._first_s or all(old.asked_s != time_s for old in self._recent)
        if may_ask and time_s - verdict.asked_s > RENEW_S:
            verdict.is_head, verdict.asked_s = self._verifier(image, box), time_s
        verdict.box, verdict.seen_s = box, time_s
        verdict.note(score, time_s, self._least_score)
        return max(verdict.is_head, 0.5) if verdict.is_steady else verdict.is_head
