"""From the frames of one video to people, with ids and steadied gaze."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from models.boxes import Floats, as_boxes
from models.follower import GazeFollower
from models.images import Image
from models.inference.detector import Heads
from models.inference.gaze import Scenery, View
from models.inference.heatmaps import likely_points
from realtime.people.coasting import Coaster
from realtime.people.sightings import Sightings
from realtime.people.smoothing import Smoother
from realtime.people.tracking import Tracked, Tracker
from realtime.settings import Settings


def load_follower(settings: Settings) -> GazeFollower:
    return GazeFollower(
        settings.model,
        settings.device,
        detector=settings.detector,
        threshold=settings.heads.threshold,
        detector_size=settings.heads.detector_size,
        threads=settings.threads,
    )


def warm_up(follower: GazeFollower) -> None:
    """Run both models once, as a first run is slow."""
    blank = np.zeros((720, 1280, 3), np.uint8)
    follower(blank)
    follower(blank, [(0.4, 0.4, 0.6, 0.6)])


class Tracks(NamedTuple):
    """A frame whose heads are known, and whose gaze is not yet."""

    view: View
    people: list[Tracked]
    time_s: float


def look_together(frames: Sequence[tuple["Watcher", Tracks]]) -> list[Sightings]:
    """`look` for several cameras, whose watchers have one follower, with their heads in a batch."""
    views = [tracks.view for _, tracks in frames if tracks.people]
    raw = iter(frames[0][0].follower.model.heatmaps_of_many(views) if views else [])
    return [
        watcher._steadied(tracks, *next(raw)) if tracks.people else Sightings.nobody()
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
        self._coaster: Coaster | None = None
        self._scenery, self._has_just_detected = Scenery(), False
        self._detected_ids: list[int] = []
        self._interval_s, self._detected_s = settings.heads.interval_s, -np.inf

    def update(self, image: Image, time_s: float) -> Sightings:
        return self.look(self.track(image, time_s))

    def track(self, image: Image, time_s: float) -> Tracks:
        people = self._track(image, time_s)
        return Tracks(
            View(image, as_boxes([t.head for t in people]), self._scenery), people, time_s
        )

    def look(self, tracks: Tracks) -> Sightings:
        return look_together([(self, tracks)])[0]

    def _track(self, image: Image, time_s: float) -> list[Tracked]:
        """The detector and the scene pathway rest while known heads are easy to follow."""
        resting = 0 <= time_s - self._detected_s < self._interval_s and not self._tracker.in_doubt
        if resting and self._coaster and (heads := self._coaster.follow(image)):
            if self._has_just_detected:
                self._scenery, self._has_just_detected = Scenery(), False
            return self._tracker.update(image, *heads, time_s)
        heads = self.follower.detector(image, self._tracker.weakest)
        tracked = self._tracker.update(image, *heads, time_s)
        scores = np.array([t.score for t in tracked], np.float32)
        self._coaster = Coaster(image, Heads(as_boxes([t.given for t in tracked]), scores))
        # If all goes on as it was, the scene can wait a frame, so that no frame bears both costs.
        ids = [t.id for t in tracked]
        if resting or self._has_just_detected or ids != self._detected_ids:
            self._scenery = Scenery()
        self._detected_s, self._detected_ids, self._has_just_detected = time_s, ids, True
        return tracked

    def _steadied(self, tracks: Tracks, heatmaps: Floats, in_frame: Floats) -> Sightings:
        (_, heads, _), tracked, time_s = tracks
        ids = [t.id for t in tracked]
        raw = zip(ids, heatmaps, in_frame, strict=True)
        steady = [self._smoother(n).update(h, float(inside), time_s) for n, h, inside in raw]
        self._smoothers = {
            number: smoother
            for number, smoother in self._smoothers.items()
            if time_s - smoother.time_s <= self._settings.memory_s
        }
        heatmaps, in_frame = (np.array(part, np.float32) for part in zip(*steady, strict=True))
        scores = np.array([t.score for t in tracked], np.float32)
        return Sightings(np.array(ids), heads, scores, likely_points(heatmaps), in_frame, heatmaps)

    def _smoother(self, number: int) -> Smoother:
        return self._smoothers.setdefault(number, Smoother(self._settings.smoothing_s))
