"""Following several named objects through the frames of one source."""

import math
import time
from collections.abc import Mapping
from functools import cache

from models.common.boxes import Box, Floats
from models.inference.objects import ObjectModel
from realtime.attention.regions import Regions
from realtime.objects.exemplars import Exemplar, Exemplars
from realtime.objects.track import ObjectTrack
from realtime.types import Frame

shared_model = cache(ObjectModel)  # loaded, and downloaded, when the first object is tracked
# Objects rest on a live frame that is this many budgets old, as after the detector.
# They never rest on two in a row.
LATE_BUDGETS = 1.5


class ObjectTracker:
    """Give its `update` to a `Watcher` as `objects`. Make a new one for each video.

    It follows those of `regions` that have `track`; or else what is given to `follow`. With
    `budget_s`, objects take turns once a frame has cost that long, and keep their last box
    meanwhile.
    """

    def __init__(self, regions: Regions | None = None, budget_s: float = math.inf) -> None:
        self.regions, self._budget_s = regions, budget_s
        self._exemplars = Exemplars()
        self._tracks: dict[str, ObjectTrack] = {}  # the one that has waited longest comes first
        self._boxes: dict[str, Box | None] = {}
        self._rests = False

    def follow(self, exemplars: Mapping[str, Exemplar]) -> None:
        """Follow these and no others. One that is unchanged goes on from where it is."""
        kept = {
            name: track
            for name, track in self._tracks.items()
            if name in exemplars and track.exemplar.is_same(exemplars[name])
        }
        fresh = {n: ObjectTrack(shared_model(), e) for n, e in exemplars.items() if n not in kept}
        self._tracks, self._boxes = fresh | kept, {name: self._boxes.get(name) for name in kept}

    def update(self, frame: Frame, time_s: float, heads: Floats) -> dict[str, Box]:
        """The box of each object that is visible. `heads` are the frame's, in fractions."""
        if self.regions is not None:
            self.follow(self._exemplars.update(self.regions, frame))
        now_s = time.perf_counter()
        end_s = now_s + self._budget_s
        is_late = now_s - (frame.capture_time_s or now_s) > LATE_BUDGETS * self._budget_s
        self._rests = is_late and not self._rests
        for name in [] if self._rests else list(self._tracks):
            self._tracks[name] = track = self._tracks.pop(name)
            self._boxes[name] = track.update(frame.image, time_s, heads)
            if time.perf_counter() >= end_s:
                break
        return {name: box for name, box in self._boxes.items() if box}
