"""From the frames of one video to a `FrameResult` each: people with ids and smoothed gaze."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from models.common.boxes import Box, Floats, as_boxes
from models.common.errors import GazelineError
from models.common.images import Image, checked_image
from models.eyes.model import EyeGaze
from models.eyes.reader import EyeReader
from models.follower import GazeFollower
from models.inference.chooser import Evidence
from models.inference.detector import VERIFIER_WEIGHT, Heads
from models.inference.gaze import GazeInput, GazeOutput
from models.inference.mirror import leans_left
from realtime.clock import FramePeriod
from realtime.people.direction_cache import DirectionCache
from realtime.people.schedule import PAIR_S, GazeSchedule, GazeStep
from realtime.people.smoothing import Smoother
from realtime.people.template_tracker import TemplateTracker
from realtime.people.tracking import TrackedHead, Tracker, nearest
from realtime.people.verifier_cache import VerifierCache
from realtime.settings import Settings
from realtime.types import Frame, FrameResult, People

EYE_THREAD = ThreadPoolExecutor(1)  # eyes are read beside the gaze model; it starts on first use
OBJECT_THREAD = ThreadPoolExecutor(1)  # so are objects tracked
SHORTEST_STALL_S = 0.3  # a shorter wait for a frame is jitter, however short `people.memory_s` is

# From a frame, its time and its heads to the boxes of the objects that are visible in it.
ObjectFinder = Callable[[Frame, float, Floats], Mapping[str, Box]]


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


class TrackedFrame(NamedTuple):
    """A frame whose heads are known, and whose gaze is not yet."""

    frame: Frame
    time_s: float
    ids: list[int]
    heads: Heads
    step: GazeStep
    is_busy: bool  # whether the detector or the scene pathway runs on it


class Watcher:
    """Call `update` with each frame of one video, in order, and `reset` before another video.

    `follower` holds the networks, and may be shared; by default they are loaded by `settings`. Its
    threshold holds unless `settings` names one. New people get the next of `ids`, by default from
    1. With an `eye_reader`, results have `eyes`; with `objects`, such as `ObjectTracker.update`,
    they have `objects`.

    `update` is `track`, then `estimate`. They share no state, so each can have a thread of its own.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        follower: GazeFollower | None = None,
        ids: Iterator[int] | None = None,
        eye_reader: EyeReader | None = None,
        objects: ObjectFinder | None = None,
    ) -> None:
        self._settings = settings = settings or Settings()
        self.follower = follower or load_follower(settings)
        is_named = "threshold" in settings.heads.model_fields_set
        self._threshold = settings.heads.threshold if is_named else self.follower.threshold
        self._ids, self._eye_reader, self._objects = ids, eye_reader, objects
        self.reset()

    def reset(self) -> None:
        """Forget everyone and every cached result. Ids start again, unless `ids` was given."""
        people, verifier = self._settings.people, self.follower.detector.verifier
        # The state of `track`.
        self._tracker = Tracker(self._threshold, people.memory_s, self._ids)
        self._verifier = VerifierCache(verifier, self._tracker.least_new) if verifier else None
        self._templates: TemplateTracker | None = None
        self._tracked_s = self._detected_s = -np.inf
        self._kept_ids: list[int] = []
        self._period = FramePeriod()
        self._schedule = GazeSchedule(self._settings.heads.interval_s, people.smoothing_s > 0)
        # The state of `estimate`.
        self._scene_features: dict[bool, Floats | None] = {}  # by `mirrored`
        self._smoothers: dict[int, Smoother] = {}
        self._steady: tuple[Floats, Floats]  # heatmaps and in_frame, from the network's last run
        self._directions = DirectionCache(self.follower.direction_model, people.smoothing_s)
        if self._eye_reader:
            self._eye_reader.reset()

    def update(self, frame: Frame | Image, time_s: float | None = None) -> FrameResult:
        """`frame` is a source's, or a picture as `GazeFollower` takes it.

        `time_s` is on any steady clock. By default it is the frame's capture time, or else its
        media time, or else the present.
        """
        return self.estimate(self.track(frame, time_s))

    def track(self, frame: Frame | Image, time_s: float | None = None) -> TrackedFrame:
        """The first half of `update`: heads and their ids."""
        frame, time_s = _checked(frame, time_s)
        self._forget_after_a_stall(frame, time_s)
        followed = self._follow(frame.image, time_s)
        people = self._nearest(self._detect(frame.image, time_s) if followed is None else followed)
        self._tracked_s, ids = time_s, [t.id for t in people]
        step = self._schedule.step(frame.image, ids, time_s, detected=followed is None)
        heads = Heads(as_boxes([t.head for t in people]), _scores(people))
        return TrackedFrame(frame, time_s, ids, heads, step, followed is None or step.renews_scene)

    def estimate(self, tracked: TrackedFrame) -> FrameResult:
        """The second half of `update`: where those heads look."""
        return self.estimate_together([(self, tracked)])[0]

    @staticmethod
    def estimate_together(frames: Sequence[tuple["Watcher", TrackedFrame]]) -> list[FrameResult]:
        """`estimate` for several cameras in one batch. Their watchers must share a follower."""
        eyes = [watcher._start_eyes(tracked) for watcher, tracked in frames]
        objects = [watcher._start_objects(tracked) for watcher, tracked in frames]
        inputs = [watcher._gaze_input(tracked) for watcher, tracked in frames]
        batch = [picture for picture in inputs if picture]
        outputs = iter(frames[0][0].follower.model.heatmaps_of_many(batch) if batch else [])
        people = [
            watcher._people(tracked, next(outputs) if picture else None)
            for (watcher, tracked), picture in zip(frames, inputs, strict=True)
        ]
        return [
            FrameResult(
                found,
                tracked.time_s,
                tracked.frame.size,
                media_time_s=tracked.frame.media_time_s,
                source_time_s=tracked.frame.source_time_s,
                eyes=reading.result() if reading else (),
                objects=boxes.result() if boxes else {},
            )
            for (_, tracked), found, reading, boxes in zip(
                frames, people, eyes, objects, strict=True
            )
        ]

    def _forget_after_a_stall(self, frame: Frame, time_s: float) -> None:
        """Nobody is seen while a live source gives no frames. A file's frame stands to the next."""
        is_file = frame.media_time_s is not None and frame.capture_time_s is None
        unseen_s = time_s - self._tracked_s - self._period.seconds
        memory_s = max(self._settings.people.memory_s, SHORTEST_STALL_S)
        if self._period.seconds and unseen_s > memory_s and not is_file:
            self._tracker.forget()
            self._templates = None
        self._period.update(time_s)

    def _nearest(self, people: list[TrackedHead]) -> list[TrackedHead]:
        heads, was_kept = (
            as_boxes([t.head for t in people]),
            [t.id in self._kept_ids for t in people],
        )
        kept = [people[row] for row in nearest(heads, self._settings.people.most, was_kept)]
        self._kept_ids = [t.id for t in kept]
        return kept

    def _follow(self, image: Image, time_s: float) -> list[TrackedHead] | None:
        """The detector rests while known heads are easy to follow. None if it must run."""
        is_recent = 0 <= time_s - self._detected_s < self._settings.heads.interval_s
        if not (is_recent and self._templates) or self._tracker.in_doubt:
            return None
        heads = self._templates.follow(image)
        return self._tracker.move(*heads, time_s) if heads else None

    def _detect(self, image: Image, time_s: float) -> list[TrackedHead]:
        opinion = partial(self._verifier, image, time_s) if self._verifier else None
        mirrored, weakest = [leans_left(image)], self._tracker.weakest
        # Below this, not even the verifier can raise a score enough for a new id.
        least_verified = self._tracker.least_new - VERIFIER_WEIGHT / 2
        heads = self.follower.detector.find(image, weakest, mirrored, opinion, least_verified)
        tracked = self._tracker.update(image, *heads, time_s)
        given = Heads(as_boxes([t.given for t in tracked]), _scores(tracked))
        self._templates, self._detected_s = TemplateTracker(image, given), time_s
        return tracked

    def _start_eyes(self, tracked: TrackedFrame) -> Future[list[EyeGaze]] | None:
        arguments = tracked.frame.image, tracked.heads.boxes, tracked.ids, tracked.time_s
        return EYE_THREAD.submit(self._eye_reader, *arguments) if self._eye_reader else None

    def _start_objects(self, tracked: TrackedFrame) -> Future[Mapping[str, Box]] | None:
        arguments = tracked.frame, tracked.time_s, tracked.heads.boxes
        return OBJECT_THREAD.submit(self._objects, *arguments) if self._objects else None

    def _gaze_input(self, tracked: TrackedFrame) -> GazeInput | None:
        runs, mirrored, renews_scene = tracked.step
        if not (runs and tracked.ids):
            return None
        cached = None if renews_scene else self._scene_features.get(mirrored)
        return GazeInput(tracked.frame.image, tracked.heads.boxes, mirrored, cached)

    def _people(self, tracked: TrackedFrame, output: GazeOutput | None) -> People:
        frame, time_s, ids, (heads, scores), (_, mirrored, _), is_busy = tracked
        if not ids:
            return People.nobody()
        self._smoothers = {
            number: smoother
            for number, smoother in self._smoothers.items()
            if time_s - smoother.time_s <= self._settings.people.memory_s or number in ids
        }
        if output:
            self._scene_features[mirrored] = output.scene_features
            raw = zip(ids, output.heatmaps, output.in_frame.tolist(), strict=True)
            steady = [self._smoother(n).update(h, inside, time_s, PAIR_S) for n, h, inside in raw]
            heatmaps, in_frame = (np.array(part, np.float32) for part in zip(*steady, strict=True))
            self._steady = heatmaps, in_frame
        cues = self._directions.update(frame.image, heads, ids, time_s, mirrored, is_busy)
        aspect = frame.image.shape[1] / frame.image.shape[0]
        predictions = self.follower.chooser(Evidence(*self._steady, cues), heads, aspect)
        return People.of(ids, heads, scores, predictions)

    def _smoother(self, number: int) -> Smoother:
        return self._smoothers.setdefault(number, Smoother(self._settings.people.smoothing_s))


def _scores(heads: Sequence[TrackedHead]) -> Floats:
    return np.array([head.score for head in heads], np.float32)


def _checked(given: Frame | Image, time_s: float | None) -> tuple[Frame, float]:
    frame = given if isinstance(given, Frame) else Frame(given)
    times = time_s, frame.capture_time_s, frame.media_time_s, time.perf_counter()
    time_s = next(value for value in times if value is not None)
    if not (isinstance(time_s, Real) and math.isfinite(time_s)):
        raise GazelineError(f"time_s must be a number of seconds, not {time_s!r}.")
    return frame._replace(image=checked_image(frame.image)), float(time_s)
