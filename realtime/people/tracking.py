"""Giving each head an id that stays with its person."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from models.common.boxes import Floats, areas, centres, iou, sizes
from models.common.images import Image

WEAK = 0.6  # a known head is followed down to this share of the threshold
NEW_MARGIN = 0.1  # a video gives a toy many chances to pass for a head, so a new one needs more
SURE_MARGIN = 0.25  # this far above the threshold, it is confirmed at first sight
CONFIRM_S = 0.09  # otherwise it must stay this long
REACH, REACH_PER_S = 0.9, 2.5  # how far from its path a head may be found, in head sizes
SIZE_CHANGE, SIZE_CHANGE_PER_S = 0.4, 0.15  # the largest step in a head's size, as a logarithm
STRANGER = 0.65  # this far apart in colour, two heads are different people
VELOCITY_S, APPEARANCE_S = 0.15, 1.0  # time constants
JITTER = 0.15  # a box that moves by this many head sizes is followed at once
INCUMBENT = 1.2  # with a limit on people, a head must be this much larger to take a place
NO_MATCH = 3.5  # costs as much as a poor match, so two poor ones never displace a good one
BINS = 6
COLOUR_LOW, COLOUR_STEP = np.array([20, 88, 88]), np.array([42, 16, 16])  # in YCrCb


class TrackedHead(NamedTuple):
    id: int
    head: Floats  # steadied; in fractions
    given: Floats  # as it was passed in
    score: float


@dataclass(eq=False)
class _Track:
    box: Floats  # in pixels, as last detected
    steady: Floats
    appearance: Floats  # a colour histogram
    born_s: float
    seen_s: float
    velocity: Floats  # of the centre, in pixels per second
    id: int | None = None
    slack_px: float = 0.0  # how much further than usual it may be found, next time

    def observe(self, box: Floats, appearance: Floats | None, time_s: float) -> None:
        elapsed = max(time_s - self.seen_s, 1e-3)
        measured = (centres(box) - centres(self.box)) / elapsed * (not self.slack_px)
        self.velocity += (measured - self.velocity) * -np.expm1(-elapsed / VELOCITY_S)
        if appearance is not None:
            self.appearance = self.appearance + (appearance - self.appearance) * -np.expm1(
                -elapsed / APPEARANCE_S
            )
        moved = np.abs(box - self.steady).max() / sizes(box).mean()
        self.steady = self.steady + (box - self.steady) * float(np.clip(moved / JITTER, 0.2, 1))
        self.box, self.seen_s, self.slack_px = box, time_s, 0.0

    def rescale(self, old: Floats, new: Floats) -> None:
        """Keep its place when the picture's size changes. Each is width, height, width, height."""
        factors = new / old
        # A picture of another shape may be cropped, and not stretched.
        self.slack_px = float(abs(factors[0] - factors[1]) * old[0] / 2)
        self.box, self.steady = self.box * factors, self.steady * factors
        self.velocity = self.velocity * factors[:2]


class Tracker:
    """Matches heads by motion, size and colour. Someone unseen for `memory_s` is forgotten.

    `threshold` is the least score of a head, and `ids` numbers new people. Pass `update` every
    head that scores `weakest` or more. Only heads that are seen are returned.
    """

    def __init__(
        self, threshold: float, memory_s: float = 2.0, ids: Iterator[int] | None = None
    ) -> None:
        self.threshold, self.weakest = threshold, WEAK * threshold
        self.least_new = min(threshold + NEW_MARGIN, (threshold + 1) / 2)
        self.memory_s, self._ids = memory_s, ids or count(1)
        self._tracks: list[_Track] = []
        self._last_s = -np.inf
        self._scale = np.ones(4, np.float32)  # from fractions to pixels

    @property
    def in_doubt(self) -> bool:
        """Whether a new head is not confirmed yet."""
        return any(track.id is None for track in self._tracks)

    def forget(self) -> None:
        """Whoever is seen next gets a new id."""
        self._tracks = []

    def update(
        self, image: Image, heads: Floats, scores: Floats, time_s: float
    ) -> list[TrackedHead]:
        """`heads` are boxes in fractions of `image`, and `scores` the detector's for each."""
        scale = np.tile(image.shape[1::-1], 2).astype(np.float32)
        if (scale != self._scale).any():
            for known in self._tracks:
                known.rescale(self._scale, scale)
            self._scale = scale
        # Absence is timed from the first frame that missed the head, whatever the frame rate.
        self._tracks = [
            track
            for track in self._tracks
            if track.seen_s == self._last_s
            or (track.id is not None and time_s - track.seen_s <= self.memory_s)
        ]
        boxes = heads * scale
        appearances = [_appearance(image, box) for box in boxes]
        matches = self._match(boxes, appearances, scores, time_s)
        crowded = (iou(boxes, boxes) > 0.05).sum(1) > 1  # their colours are mixed
        found = []
        for index, (box, score) in enumerate(zip(boxes, scores.tolist(), strict=True)):
            if track := matches.get(index):
                track.observe(box, None if crowded[index] else appearances[index], time_s)
            elif score >= self.least_new:
                track = _Track(
                    box, box, appearances[index], time_s, time_s, np.zeros(2, np.float32)
                )
                self._tracks.append(track)
            else:
                continue
            confirmed = score >= self.threshold + SURE_MARGIN or time_s - track.born_s >= CONFIRM_S
            if track.id is None and confirmed:
                track.id = next(self._ids)
            if track.id is not None:
                steady = (track.steady / scale).clip(0, 1)
                found.append(TrackedHead(track.id, steady, heads[index], score))
        self._last_s = time_s
        return sorted(found, key=lambda tracked: tracked.id)

    def move(self, heads: Floats, scores: Floats, time_s: float) -> list[TrackedHead]:
        """`update` for the heads that it last returned, in that order, so with nothing to match."""
        seen = {t.id: t for t in self._tracks if t.id is not None and t.seen_s == self._last_s}
        found = []
        for number, head, score in zip(sorted(seen), heads, scores.tolist(), strict=True):
            track = seen[number]
            track.observe(head * self._scale, None, time_s)
            found.append(TrackedHead(number, (track.steady / self._scale).clip(0, 1), head, score))
        self._last_s = time_s
        return found

    def _match(
        self, boxes: Floats, appearances: list[Floats], scores: Floats, time_s: float
    ) -> dict[int, _Track]:
        if not self._tracks or not len(boxes):
            return {}
        costs = np.stack(
            [self._costs(t, boxes, np.stack(appearances), scores, time_s) for t in self._tracks]
        )
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        return {int(c): self._tracks[r] for r, c in pairs if costs[r, c] < NO_MATCH}

    def _costs(
        self, track: _Track, boxes: Floats, appearance: Floats, scores: Floats, time_s: float
    ) -> Floats:
        elapsed, size = time_s - track.seen_s, np.sqrt(areas(track.box))
        offset, path = centres(boxes) - centres(track.box), track.velocity * elapsed
        # Someone hidden may have gone on, or stopped anywhere on the way.
        along = (offset @ path / max(path @ path, 1e-6)).clip(0, 1)
        reach = size * (REACH + REACH_PER_S * elapsed) + track.slack_px
        off_path = np.linalg.norm(offset - along[:, None] * path, axis=1) / reach
        off_course = np.linalg.norm(offset - path, axis=1) / reach
        growth = np.abs(np.log(np.sqrt(areas(boxes)) / size))
        colour = np.sqrt((1 - np.sqrt(appearance * track.appearance).sum(1)).clip(0))
        weak, unbroken = scores < self.threshold, track.seen_s == self._last_s
        # A head that stays in place through a change of light is the same head.
        stayed = unbroken & (iou(track.box[None], boxes)[0] > 0.6)
        # The picture's edge can cut one side of a box short. Someone nearer is larger in both.
        resized = np.abs(np.log(sizes(boxes) / sizes(track.box))).min(1)
        possible = (off_path < 1) & (resized < SIZE_CHANGE + SIZE_CHANGE_PER_S * elapsed)
        possible &= growth < 2 * SIZE_CHANGE + elapsed / 2
        possible &= (colour < STRANGER) | stayed
        possible &= (
            scores >= self.least_new if track.id is None else ~weak | (unbroken or elapsed < 0.3)
        )
        costs = np.minimum(off_course, 1) + growth + 2 * colour + 0.3 * weak
        costs += 0.3 * (not unbroken) + 0.3 * (track.id is None)
        return np.where(possible, np.minimum(costs, NO_MATCH), NO_MATCH).astype(np.float32)


def nearest(heads: Floats, most: int | None, was_kept: ArrayLike = False) -> list[int]:
    """The rows of the `most` largest heads, in order. Those that `was_kept` marks are favoured."""
    size = np.sqrt(areas(heads)) * np.where(was_kept, INCUMBENT, 1)
    return sorted(np.argsort(-size, kind="stable")[:most].tolist())


def _appearance(image: Image, box: Floats) -> Floats:
    """Colour histograms of the head and of the clothes below it, together summing to 1."""
    (x, y), (width, height) = centres(box), sizes(box)
    step_x, step_y = 0.7 * width / 16, height / 16
    matrix = np.array([[step_x, 0, x - 7.5 * step_x], [0, step_y, y - 6.5 * step_y]], np.float32)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(image, matrix, (16, 32), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    colours = cv2.cvtColor(patch, cv2.COLOR_BGR2YCrCb).reshape(2, -1, 3)
    # Each pixel is shared between its nearest bins, so a small change of light is a small change.
    places = ((colours - COLOUR_LOW) / COLOUR_STEP).clip(0, BINS - 1)
    light, red, blue = (
        (1 - np.abs(places[..., None] - np.arange(BINS))).clip(0).transpose(2, 0, 1, 3)
    )
    tones = (red[..., None] * blue[..., None, :]).reshape(2, -1, BINS**2)
    histograms = light.transpose(0, 2, 1) @ tones
    return np.asarray(histograms.ravel() / histograms.sum(), np.float32)
