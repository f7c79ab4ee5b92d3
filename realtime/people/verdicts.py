"""Sparing the verifier in video, where the same heads and the same furniture come back."""

from dataclasses import dataclass

import numpy as np

from models.boxes import Floats, as_boxes, iou
from models.images import Image
from models.inference.detector import Verifier

SAME_PLACE_IOU = 0.5
MEMORY_S = 0.5


@dataclass
class _Verdict:
    box: Floats
    is_head: float = 0.0
    asked_s: float = -np.inf
    seen_s: float = -np.inf


class Verdicts:
    """Asks about every box in a new place. Old verdicts are renewed one in a frame."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._recent: list[_Verdict] = []

    def __call__(self, image: Image, box: Floats, time_s: float) -> float:
        self._recent = [old for old in self._recent if 0 <= time_s - old.seen_s <= MEMORY_S]
        overlaps = iou(box[None], as_boxes([old.box for old in self._recent]))[0]
        if overlaps.max(initial=0) >= SAME_PLACE_IOU:
            verdict = self._recent[int(overlaps.argmax())]
            has_asked = any(old.asked_s == time_s for old in self._recent)
            is_due = time_s - verdict.asked_s > MEMORY_S and not has_asked
        else:
            self._recent.append(verdict := _Verdict(box))
            is_due = True
        if is_due:
            verdict.is_head, verdict.asked_s = self._verifier(image, box), time_s
        verdict.box, verdict.seen_s = box, time_s
        return verdict.is_head
