"""Each person's direction cues, computed again only when the head changes or they grow old."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.common.boxes import Floats
from models.common.images import Image
from models.inference.crops import TIGHT, head_crops
from models.inference.direction import DirectionModel
from realtime.people.smoothing import steadied_cues

THUMBNAIL = 24
# A head is due after this long, as eyes can move unnoticed, or at this mean change in its pixels.
REST_S, CHANGE = 0.25, 14
HEADS_PER_S = 20  # beyond this, those that are most overdue go first
WAIT_S = 0.11  # how long it may wait for a frame on which the other networks rest


@dataclass
class _Known:
    cues: Floats
    thumbnail: Image
    time_s: float
    mirrored: bool


class DirectionCache:
    """Each head is shown to the network as it is and mirrored by turns, and the results blend."""

    def __init__(self, model: DirectionModel, smoothing_s: float) -> None:
        self._model, self._smoothing_s = model, smoothing_s
        self._known: dict[int, _Known] = {}
        self._last_s = self._read_s = 0.0

    def update(
        self,
        image: Image,
        heads: Floats,
        ids: Sequence[int],
        time_s: float,
        mirrored: bool,
        is_busy: bool = False,
    ) -> Floats:
        """The cues of each of `heads`, whose people are `ids`.

        `mirrored` is how a new head is shown first. `is_busy` says that another network runs on
        this frame, so that known heads may wait for the next.
        """
        known = {number: self._known[number] for number in ids if number in self._known}
        new = len(ids) - len(known)
        may_wait = is_busy and abs(time_s - self._read_s) < WAIT_S
        most = max(round(HEADS_PER_S * abs(time_s - self._last_s)), 1)
        self._known, self._last_s = known, time_s
        if most := max(0 if may_wait else most, new):
            self._read(image, heads, ids, time_s, mirrored, most)
        return np.stack([known[number].cues for number in ids])

    def _read(
        self,
        image: Image,
        heads: Floats,
        ids: Sequence[int],
        time_s: float,
        mirrored: bool,
        most: int,
    ) -> None:
        """Run the network on the `most` heads that are most overdue, if they are due at all."""
        known, thumbnails = self._known, head_crops(image, heads, THUMBNAIL, TIGHT)
        due = np.array(
            [_due(known.get(n), t, time_s) for n, t in zip(ids, thumbnails, strict=True)]
        )
        for row in np.argsort(-due, kind="stable")[: min(most, int((due >= 1).sum()))]:
            before = known.get(ids[row])
            way = not before.mirrored if before and self._smoothing_s else mirrored
            cues = self._model(image, heads[row], way)
            if before:
                cues = steadied_cues(cues, before.cues, time_s - before.time_s, self._smoothing_s)
            known[ids[row]] = _Known(cues, thumbnails[row], time_s, way)
            self._read_s = time_s


def _due(known: _Known | None, thumbnail: Image, time_s: float) -> float:
    """How overdue a head is: from 1 on, the network should run on it again."""
    if known is None:
        return np.inf
    change = cv2.norm(thumbnail, known.thumbnail, cv2.NORM_L1) / thumbnail.size
    return abs(time_s - known.time_s) / REST_S + change / CHANGE
