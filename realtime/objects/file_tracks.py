"""Tracking a region through a whole video file, both ways from each time at which it is known."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from models.common.boxes import Floats, as_boxes, iou
from models.common.errors import GazelineError
from models.common.images import Image
from realtime.attention.regions import Keyframe, Regions
from realtime.objects.exemplars import SLACK_S, Exemplar
from realtime.objects.track import ObjectTrack
from realtime.objects.tracker import shared_model
from realtime.video.sources import Source

BACKWARD_BYTES = 200e6  # of frames that are held at once, to be played backward
ARRIVAL_IOU = 0.3


class _Pass(NamedTuple):
    """One run of the tracker, from an anchor's frame to the next anchor's or to the video's end."""

    name: str
    anchor: Keyframe
    frames: range
    boxes: Floats  # a row for each of `frames`, NaN where the object is not visible
    goal: Keyframe | None  # the anchor at which it ends

    @property
    def arrives_wrong(self) -> bool:
        if self.goal is None or np.isnan(self.boxes[-1, 0]):
            return False
        return bool(iou(self.boxes[-1:], as_boxes(self.goal.box))[0, 0] < ARRIVAL_IOU)


class FileTracker:
    """`open_at(time_s)` opens the video at or before that media time.

    `times_s` are the media times of all of its frames. `heads_in(frame)` gives the heads in the
    frame of that number, which an object is not let drift on to.
    """

    def __init__(
        self,
        open_at: Callable[[float], Source],
        times_s: Sequence[float],
        heads_in: Callable[[int], Floats] = lambda _: as_boxes([]),
    ) -> None:
        self._open_at, self._times_s, self._heads_in = open_at, list(times_s), heads_in
        self._frame_bytes = 1

    def track(
        self, regions: Regions, progress: Callable[[float], None] = lambda _: None
    ) -> dict[str, Floats]:
        """For each of `regions`, a box per frame, which is NaN while its object is not visible."""
        passes = [p for name, region in regions.items() for p in self._passes(name, region.anchors)]
        forward, backward = ([p for p in passes if p.frames.step == step] for step in (1, -1))
        total, done = sum(len(p.frames) for p in passes), 0
        for group, frames in ((forward, self._forward), (backward, self._backward)):
            for count in self._run(group, frames):
                progress((done := done + count) / total)
        return {name: self._merged([p for p in passes if p.name == name]) for name in regions}

    def _passes(self, name: str, anchors: list[Keyframe]) -> Iterator[_Pass]:
        last = len(self._times_s) - 1
        end_s = 2 * self._times_s[last] - self._times_s[max(last - 1, 0)]
        if (late_s := anchors[-1].at_s) > end_s + SLACK_S:
            raise GazelineError(
                f"The region {name} has a box at {late_s:g} s, but the video ends at {end_s:.1f} s."
            )
        # An anchor is of the frame that is on show at its time.
        known = {max(bisect_left(self._times_s, a.at_s + SLACK_S) - 1, 0): a for a in anchors}
        stops: list[tuple[int, Keyframe | None]] = [(0, None), *known.items(), (last, None)]
        for (first, earlier), (second, later) in pairwise(stops):
            ways = (
                (earlier, range(first, second + 1), later),
                (later, range(second, first - 1, -1), earlier),
            )
            for anchor, frames, goal in ways:
                if anchor:
                    boxes = np.full((len(frames), 4), np.nan, np.float32)
                    yield _Pass(name, anchor, frames, boxes, goal)

    def _run(
        self, passes: list[_Pass], frames: Callable[[int, int], Iterator[tuple[int, Image]]]
    ) -> Iterator[int]:
        """Fill in passes that all go one way. Yields how many of them each frame has served."""
        starts: dict[int, list[_Pass]] = {}
        for one in passes:
            starts.setdefault(one.frames[0], []).append(one)
        ends = [number for one in passes for number in (one.frames[0], one.frames[-1])]
        running: list[tuple[_Pass, ObjectTrack]] = []
        for number, image in frames(min(ends), max(ends)) if passes else ():
            running = [(one, track) for one, track in running if number in one.frames]
            for one in starts.get(number, ()):
                running.append((one, ObjectTrack(shared_model(), Exemplar.cut(image, one.anchor))))
            for one, track in running:
                box = track.update(image, self._times_s[number], self._heads_in(number))
                row = one.frames.index(number)
                one.boxes[row] = (box or np.nan) if row else np.clip(one.anchor.box, 0, 1)
            yield len(running)

    def _forward(self, first: int, last: int) -> Iterator[tuple[int, Image]]:
        """The frames from the number `first` to `last`, of those that can be read."""
        with closing(self._open_at(self._times_s[first])) as video:
            number = first - 1
            for frame in video:
                number = bisect_left(self._times_s, (frame.media_time_s or 0) - SLACK_S / 10)
                if first <= number <= last:
                    self._frame_bytes = frame.image.nbytes
                    yield number, frame.image
                if number >= last:
                    return

    def _backward(self, first: int, last: int) -> Iterator[tuple[int, Image]]:
        """A video is decoded only forward, so it is read in stretches, the last one first."""
        count = math.ceil(BACKWARD_BYTES / self._frame_bytes)
        for end in range(last, first - 1, -count):
            yield from reversed(list(self._forward(max(end - count + 1, first), end)))

    def _merged(self, passes: list[_Pass]) -> Floats:
        """Between two anchors the nearer one's pass counts, and the other fills its gaps.

        A pass that ends on something other than its goal has drifted somewhere on the way. It gives
        way to the other, and fills gaps only in its own half.
        """
        boxes = np.full((len(self._times_s), 4), np.nan, np.float32)
        costs = np.full(len(boxes), np.inf)
        for one in passes:
            frames, steps = np.array(one.frames), np.arange(len(one.frames))
            cost = steps + len(boxes) * one.arrives_wrong * (steps > 0)
            is_trusted = (2 * steps < len(steps)) | (not one.arrives_wrong)
            wins = ~np.isnan(one.boxes[:, 0]) & is_trusted & (cost < costs[frames])
            boxes[frames[wins]], costs[frames[wins]] = one.boxes[wins], cost[wins]
        return boxes
