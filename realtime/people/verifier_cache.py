"""Caching the verifier's results in video, where the same heads and furniture come back."""

from dataclasses import dataclass

import numpy as np

from models.common.boxes import Floats, as_boxes, iou
from models.common.images import Image
from models.inference.detector import Verifier

SAME_PLACE_IOU = 0.5
MEMORY_S, RENEW_S = 1.0, 2.0  # how long a verdict outlasts its box, and how long it stays with it


@dataclass
class _Verdict:
    box: Floats
    is_head: float = 0.0
    asked_s: float = -np.inf
    seen_s: float = -np.inf


class VerifierCache:
    """Runs `verifier` on one box a frame, or on all when the cache is empty. Others score 0."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._recent: list[_Verdict] = []
        self._first_s: float | None = None

    def __call__(self, image: Image, box: Floats, time_s: float) -> float:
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
        return verdict.is_head
