"""From the frames of one video to people, with ids and steadied gaze."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from models.common.boxes import Floats, as_boxes
from models.common.images import Image
from models.follower import GazeFollower
from models.inference.chooser import Evidence
from models.inference.detector import VERIFIER_WEIGHT, Heads
from models.inference.gaze import Scenery, View
from models.inference.mirror import leans_left
from realtime.people.coasting import Coaster
from realtime.people.directions import Directions
from realtime.people.sightings import Sightings
from realtime.people.smoothing import Smoother
from realtime.people.tracking import Tracked, Tracker
from realtime.people.verdicts import Verdicts
from realtime.settings import Settings

# Frames this close together are shown to the network as they are and mirrored by turns, and each
# result is averaged with the last. So both ways count, at the cost of one.
PAIR_S = 0.11


def load_follower(settings: Settings) -> GazeFollower:
    return GazeFollower(
        settings.model,
        settings.device,
        detector=settings.detector,
        threshold=settings.heads.threshold,
        detector_size=settings.heads.detector_size,
        threads=settings.threads,
        direction_model=settings.direction_model,
        chooser=settings.chooser,
    )


def warm_up(follower: GazeFollower) -> None:
    """Run every model once, as a first run is slow."""
    blank = np.zeros((720, 1280, 3), np.uint8)
    follower(blank)
    follower(blank, [(0.4, 0.4, 0.6, 0.6)])


class Tracks(NamedTuple):
    """A frame whose heads are known, and whose gaze is not yet."""

    view: View
    people: list[Tracked]
    time_s: float
    is_busy: bool  # whether the detector or the scene pathway runs on it


def look_together(frames: Sequence[tuple["Watcher", Tracks]]) -> list[Sightings]:
    """`look` for several cameras, whose watchers have one follower, with their heads in a batch."""
    views = [tracks.view for _, tracks in frames if tracks.people]
    raw = iter(frames[0][0].follower.model.heatmaps_of_many(views) if views else [])
    return [
        watcher._sightings(tracks, *next(raw)) if tracks.people else Sightings.nobody()
        for watcher, tracks in frames
    ]


class Watcher:
    """Call `update` with each frame of one video, in order. New people get the next of `ids`.

    `update` is `track`, then `look`. They share nothing, so each can have a thread of its own.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        follower: GazeFollower | None = None,
        ids: Iterator[int] | None = None,
    ) -> None:
        settings = settings or Settings()
        self.follower = follower or load_follower(settings)
        self._settings = settings.people
        self._tracker = Tracker(settings.heads.threshold, settings.people.memory_s, ids)
        self._smoothers: dict[int, Smoother] = {}
        verifier = self.follower.detector.verifier
        self._verdicts = Verdicts(verifier) if verifier else None
        self._coaster: Coaster | None = None
        self._directions = Directions(self.follower.direction_model, settings.people.smoothing_s)
        self._tracked_s, self._is_odd = -np.inf, False
        self._sceneries: dict[bool, Scenery] = {}  # by whether it is mirrored
        self._has_just_detected = False
        self._detected_ids: list[int] = []
        self._interval_s, self._detected_s = settings.heads.interval_s, -np.inf

    def update(self, image: Image, time_s: float) -> Sightings:
        return self.look(self.track(image, time_s))

    def track(self, image: Image, time_s: float) -> Tracks:
        people = self._track(image, time_s)
        is_paired = self._settings.smoothing_s > 0 and 0 <= time_s - self._tracked_s <= PAIR_S
        self._tracked_s, self._is_odd = time_s, is_paired and not self._is_odd
        mirrored = leans_left(image) != self._is_odd
        is_busy = self._has_just_detected or mirrored not in self._sceneries
        scenery = self._sceneries.setdefault(mirrored, Scenery())
        view = View(image, as_boxes([t.head for t in people]), scenery, mirrored)
        return Tracks(view, people, time_s, is_busy)

    def look(self, tracks: Tracks) -> Sightings:
        return look_together([(self, tracks)])[0]

    def _track(self, image: Image, time_s: float) -> list[Tracked]:
        """The detector and the scene pathway rest while known heads are easy to follow."""
        resting = 0 <= time_s - self._detected_s < self._interval_s and not self._tracker.in_doubt
        if resting and self._coaster and (heads := self._coaster.follow(image)):
            if self._has_just_detected:
                self._has_just_detected = False
                if self._sceneries:  # the older of the two, which is the first
                    del self._sceneries[next(iter(self._sceneries))]
            return self._tracker.update(image, *heads, time_s)
        verifier = partial(self._verdicts, time_s=time_s) if self._verdicts else None
        way, weakest = [leans_left(image)], self._tracker.weakest
        hopeful = self._tracker.least_new - VERIFIER_WEIGHT / 2  # lower, no verdict earns an id
        heads = self.follower.detector.find(image, weakest, way, verifier, hopeful)
        tracked = self._tracker.update(image, *heads, time_s)
        scores = np.array([t.score for t in tracked], np.float32)
        self._coaster = Coaster(image, Heads(as_boxes([t.given for t in tracked]), scores))
        # If all goes on as it was, the scene can wait a frame, so that no frame bears both costs.
        ids = [t.id for t in tracked]
        if resting or self._has_just_detected or ids != self._detected_ids:
            self._sceneries = {}
        self._detected_s, self._detected_ids, self._has_just_detected = time_s, ids, True
        return tracked

    def _sightings(self, tracks: Tracks, heatmaps: Floats, in_frame: Floats) -> Sightings:
        (image, heads, _, mirrored), tracked, time_s, is_busy = tracks
        ids = [t.id for t in tracked]
        self._smoothers = {
            number: smoother
            for number, smoother in self._smoothers.items()
            if time_s - smoother.time_s <= self._settings.memory_s or number in ids
        }
        raw = zip(ids, heatmaps, in_frame.tolist(), strict=True)
        steady = [self._smoother(n).update(h, inside, time_s, PAIR_S) for n, h, inside in raw]
        heatmaps, in_frame = (np.array(part, np.float32) for part in zip(*steady, strict=True))
        cues = self._directions.update(image, heads, ids, time_s, mirrored, is_busy)
        aspect = image.shape[1] / image.shape[0]
        looks = self.follower.chooser(Evidence(heatmaps, in_frame, cues), heads, aspect)
        return Sightings.of(ids, heads, np.array([t.score for t in tracked], np.float32), looks)

    def _smoother(self, number: int) -> Smoother:
        return self._smoothers.setdefault(number, Smoother(self._settings.smoothing_s))
