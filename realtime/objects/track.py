"""Following one object: knowing when it is lost, and finding it again."""

from collections import deque
from itertools import cycle
from typing import NamedTuple

import cv2
import numpy as np

from models.common.boxes import Box, Floats, areas, as_boxes, centres, intersections, iou, sizes
from models.common.images import Image
from models.inference.objects import SEARCH_PX, SEARCH_SIZES, TEMPLATE_PX, ObjectModel
from realtime.objects.colours import ColourModel
from realtime.objects.exemplars import PATCH_PX, Exemplar, in_pixels
from realtime.video.crops import square_crop


class Bar(NamedTuple):
    """What a candidate must reach."""

    score: float  # the network's
    likeness: float  # in colour, as a share of what has been usual for this object


# A candidate passes if it reaches one of the bars: while the object is followed; near where it was
# just lost; and anywhere else.
FOLLOWED = Bar(0.25, 0.55), Bar(0.42, 0.45), Bar(0.5, 0.35)
NEAR = Bar(0.3, 0.7), Bar(0.5, 0.45)
FAR = Bar(0.38, 0.85), Bar(0.5, 0.7)
LEAST_LIKENESS, FIRST_LIKENESS, LIKENESS_S = 0.1, 0.6, 1.5  # the last is a time constant
SURE_SCORE = 0.42  # below this, the template is also tried turned
SURE_LIKENESS = 0.9  # with both, the size of the box is trusted
TURNS, TURN_GAIN = 12, 1.15  # steps in a full turn; and how much better a turned template must be
NEAR_S, NEAR_SIZES = 0.7, 3.0  # how long and how far a lost object counts as near
SEARCH_S, PLACES = 0.1, 3  # between tries for a lost object; and how many places take turns
RIVAL_S = 0.5  # between tries for a look-alike, while the object is in view
VELOCITY_S, COAST_S = 0.1, 0.15  # a time constant; and how far ahead its path is predicted
RIVAL_GAIN = 1.3  # a find far away must be this much better than any of those
GROWTH = 4.0  # the object may become this many times as large, or as small
ON_HEAD = 0.4  # the IoU at which a box is a head's
STILL_PX, STILL_LEVELS = 24, 8


class Candidate(NamedTuple):
    box: Floats  # in pixels
    score: float
    likeness: float
    turn: int  # of the template, in steps

    @property
    def quality(self) -> float:
        return self.score * self.likeness


class ObjectTrack:
    """Call `update` with each frame, forward or backward in time.

    The object is always compared with its exemplar and never with a later frame, so errors do not
    add up. Far from where it was lost, it must also beat everything else that has looked like it.
    """

    def __init__(self, model: ObjectModel, exemplar: Exemplar) -> None:
        self.exemplar, self._model = exemplar, model
        self._colours = ColourModel(exemplar)
        self._templates: dict[int, Image] = {}
        # In fractions: the first box, the last, and the last that was sure.
        self._first = self._box = self._sure = as_boxes(exemplar.anchor.box)[0].clip(0, 1)
        self._turn, self._search_turns = 0, cycle([0, 3, 0, 9, 0, 6])
        self._usual_likeness, self._rival_quality = FIRST_LIKENESS, 0.0
        self._velocity = np.zeros(2, np.float32)  # of the centre, in fractions per second
        self._is_visible, self._is_a_head = True, False
        self._thumbnail: Image | None = None
        self._places: deque[tuple[Floats, int]] = deque()
        self._seen_s = self._searched_s = np.inf

    def update(self, image: Image, time_s: float, heads: Floats) -> Box | None:
        """Its box in fractions, or None if it is not visible. `heads` are in fractions too."""
        if self._seen_s == np.inf:
            self._seen_s, self._is_a_head = time_s, _is_on_a_head(self._first, heads)
        if not (self._is_visible and self._is_still(image)):
            found = self._follow(image, time_s, heads) or self._search(image, time_s, heads)
            self._is_visible = found is not None
            if found is None:
                return None
            self._accept(found, image, time_s)
        self._seen_s = time_s
        x1, y1, x2, y2 = self._box.clip(0, 1).tolist()
        return x1, y1, x2, y2

    def _is_still(self, image: Image) -> bool:
        """An object that lies still costs no run of the network."""
        if self._thumbnail is None:
            return False
        change = cv2.absdiff(_thumbnail(image, in_pixels(self._box, image)), self._thumbnail)
        return bool(change.max() <= STILL_LEVELS)

    def _follow(self, image: Image, time_s: float, heads: Floats) -> Candidate | None:
        """Try where it is expected."""
        if not (self._is_visible or self._was_just_seen(time_s)):
            return None
        last = self._expected(image, time_s)
        best = self._candidate(image, last, self._turn)
        if best.score < SURE_SCORE and self._is_visible:
            turns = {0, (self._turn - 1) % TURNS, (self._turn + 1) % TURNS} - {self._turn}
            best = self._best([best, *(self._candidate(image, last, turn) for turn in turns)])
        bars = FOLLOWED if self._is_visible else NEAR
        return best if self._passes(best, bars, image, heads) else None

    def _best(self, candidates: list[Candidate]) -> Candidate:
        return max(
            candidates, key=lambda c: c.quality * (TURN_GAIN if c.turn in (0, self._turn) else 1)
        )

    def _search(self, image: Image, time_s: float, heads: Floats) -> Candidate | None:
        """Try one more of the places in the whole picture that have its colours."""
        is_recent = self._was_just_seen(time_s)
        if not is_recent and abs(time_s - self._searched_s) < SEARCH_S:
            return None
        found = self._try_next_place(image, time_s)
        last = self._expected(image, time_s)
        distance = np.linalg.norm(centres(found.box) - centres(last)) / np.sqrt(areas(last))
        if is_recent and distance <= NEAR_SIZES:
            return found if self._passes(found, NEAR, image, heads) else None
        is_it = (
            self._passes(found, FAR, image, heads)
            and found.quality > RIVAL_GAIN * self._rival_quality
        )
        return found if is_it else None

    def _try_next_place(self, image: Image, time_s: float) -> Candidate:
        if not self._places or abs(time_s - self._searched_s) > 2 * SEARCH_S:
            size, turn = sizes(self._expected(image, time_s)), next(self._search_turns)
            places = self._colours.likely_places(image, size, PLACES)
            self._places = deque((place, turn) for place in places)
        self._searched_s = time_s
        return self._examine(image, *self._places.popleft())

    def _examine(self, image: Image, place: Floats, turn: int) -> Candidate:
        """A promising find is tried again, as the network does best on a centred object."""
        found = self._candidate(image, place, turn)
        if found.likeness < NEAR[0].likeness * self._usual_likeness:
            return found
        return self._best([found, *(self._candidate(image, found.box, t) for t in {0, turn})])

    def _accept(self, found: Candidate, image: Image, time_s: float) -> None:
        box, elapsed_s = _in_fractions(found.box, image), max(abs(time_s - self._seen_s), 1e-3)
        measured = (centres(box) - centres(self._box)) / elapsed_s * (elapsed_s <= COAST_S)
        self._velocity += (measured - self._velocity) * -np.expm1(-elapsed_s / VELOCITY_S)
        self._box, self._turn = box, found.turn
        self._thumbnail = _thumbnail(image, in_pixels(self._box, image))
        if found.score >= SURE_SCORE and found.likeness >= SURE_LIKENESS * self._usual_likeness:
            self._sure = self._box
        share = -np.expm1(-min(elapsed_s, COAST_S) / LIKENESS_S)
        self._usual_likeness += (found.likeness - self._usual_likeness) * share
        if abs(time_s - self._searched_s) >= RIVAL_S:
            self._searched_s = time_s
            self._note_rival(found.box, image)

    def _note_rival(self, own: Floats, image: Image) -> None:
        """Score the likeliest other thing in the picture, while that is surely not the object."""
        places = as_boxes(self._colours.likely_places(image, sizes(own), PLACES))
        apart = np.abs(centres(places) - centres(own)).max(1) > 2 * np.sqrt(areas(own))
        if apart.any():
            other = self._examine(image, places[apart][0], next(self._search_turns))
            if not intersections(other.box[None], own[None]).any():
                self._rival_quality = max(self._rival_quality, other.quality)

    def _passes(self, found: Candidate, bars: tuple[Bar, ...], image: Image, heads: Floats) -> bool:
        box = _in_fractions(found.box, image)
        if _is_on_a_head(box, heads) and not self._is_a_head:
            bars = FAR
        likeness = found.likeness / self._usual_likeness
        return bool(
            any(found.score >= bar.score and likeness >= bar.likeness for bar in bars)
            and found.likeness >= LEAST_LIKENESS
            and GROWTH**-2 < areas(box) / areas(self._first) < GROWTH**2
            and areas(box.clip(0, 1)) > areas(box) / 3
        )

    def _was_just_seen(self, time_s: float) -> bool:
        return abs(time_s - self._seen_s) <= NEAR_S

    def _expected(self, image: Image, time_s: float) -> Floats:
        """In pixels, and of the size that was last sure, so that a blur cannot inflate it."""
        ahead_s = min(abs(time_s - self._seen_s), COAST_S)
        middle, half = centres(self._box) + self._velocity * ahead_s, sizes(self._sure) / 2
        return in_pixels(np.concatenate([middle - half, middle + half]), image)

    def _candidate(self, image: Image, near: Floats, turn: int) -> Candidate:
        if turn not in self._templates:
            self._templates[turn] = _template(self.exemplar, 360 * turn / TURNS)
        centre, side = centres(near), SEARCH_SIZES * float(np.sqrt(areas(near)))
        box, score = self._model(self._templates[turn], square_crop(image, centre, side, SEARCH_PX))
        box = np.tile(centre, 2) + (box - 0.5) * side
        return Candidate(box, score, self._colours.likeness(image, box), turn)


def _template(exemplar: Exemplar, turn_deg: float) -> Image:
    """Scaled by the box that an ellipse of the object's size has when it is turned so."""
    parts = np.abs([np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))])
    size = np.hypot(*(exemplar.size * parts)), np.hypot(*(exemplar.size * parts[::-1]))
    side, middle = 2 * float(np.sqrt(np.prod(size))), np.full(2, PATCH_PX / 2)
    return square_crop(exemplar.patch, middle, side, TEMPLATE_PX, turn_deg)


def _in_fractions(box: Floats, image: Image) -> Floats:
    return np.asarray(box / np.tile(image.shape[1::-1], 2), np.float32)


def _thumbnail(image: Image, box: Floats) -> Image:
    return square_crop(image, centres(box), 1.2 * float(sizes(box).max()), STILL_PX)


def _is_on_a_head(box: Floats, heads: Floats) -> bool:
    return bool((iou(box[None], heads) >= ON_HEAD).any())
