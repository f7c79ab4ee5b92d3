"""What flows between the parts of `realtime`.

A source gives a `Frame`. `Watcher` makes a `FrameResult` of it, which holds its `People`.
`Attention` gives each of those a `Target`, and so makes a `Person`, as the stream and views show.

The client imports this, so at run time it needs only NumPy, and nothing of `models`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from models.eyes.model import EyeGaze
    from models.looks import Predictions

Floats = NDArray[np.float32]
Heatmap = NDArray[np.float32]
TargetKind = Literal["region", "person", "other", "camera", "out_of_frame", "unsure"]

WATCHED = 2  # the second is for a head that is found twice, and whose ids are then merged


class Frame(NamedTuple):
    """One picture from a source."""

    image: NDArray[np.uint8]  # BGR, upright
    media_time_s: float | None = None  # in a recording: when it is shown, from the start
    duration_s: float = 0.0  # in a recording: for how long
    full_size: tuple[int, int] | None = None  # width and height, if `image` was scaled down
    capture_time_s: float | None = None  # live: when it arrived, on `time.perf_counter`
    source_time_s: float | None = None  # the source's own timestamp in Unix seconds, if it has one

    @property
    def size(self) -> tuple[int, int]:
        return self.full_size or (self.image.shape[1], self.image.shape[0])


class Target(NamedTuple):
    kind: TargetKind
    name: str | None
    probability: float


class CurrentLook(NamedTuple):
    kind: TargetKind
    name: str | None
    duration_s: float  # so far


@dataclass(frozen=True, eq=False)
class Person:
    """Coordinates are fractions of width and height, from the top left."""

    id: int
    head: tuple[float, float, float, float]
    score: float
    point: tuple[float, float]  # where the target is, if it is in the picture
    in_frame: float  # the probability that it is
    target: Target  # in this frame alone
    heatmap: Heatmap | None = field(default=None, repr=False)  # spans the picture and sums to 1
    look: CurrentLook | None = None  # the debounced target, as events have it
    # With an eye model: "ok", or why the three values below are None.
    eye_state: str | None = None
    yaw_deg: float | None = None  # positive to the picture's right
    pitch_deg: float | None = None  # positive up
    screen_point: tuple[float, float] | None = None  # in fractions of the screen
    tracker_verified: bool | None = None  # whether that model learnt from a tracker
    # These two are None only in the stream or recording of a release that had neither.
    direction: tuple[float, float, float] | None = None  # x right, y down, z away; of length 1
    at_camera: float | None = None  # the probability of a look into the lens


class People(NamedTuple):
    """Everyone who is seen, as a row each, before any target is named.

    For several frames, the rows of one frame follow those of the last.
    """

    ids: NDArray[np.int64]
    heads: Floats  # [n, 4]
    scores: Floats
    points: Floats  # [n, 2]
    in_frame: Floats
    heatmaps: Floats  # [n, rows, columns], each summing to 1
    directions: Floats  # [n, 3]
    at_camera: Floats
    elsewhere: Floats  # the probability of a target in the picture that is nobody
    watched: NDArray[np.int64]  # [n, WATCHED] the likeliest ids to be the target; 0 for none
    on_watched: Floats  # [n, WATCHED] their probabilities, the highest first

    @property
    def has_choice(self) -> bool:
        """Whether the chooser's columns are known, which they are not in a store of version 1."""
        return not np.isnan(self.at_camera).any()

    @classmethod
    def of(
        cls, ids: ArrayLike, heads: Floats, scores: Floats, predictions: "Predictions"
    ) -> "People":
        """One frame's. Every argument has a row for each head."""
        numbers = np.asarray(ids, np.int64)
        chances = np.hstack([predictions.on_heads, np.zeros((len(heads), WATCHED), np.float32)])
        best = np.argsort(-chances, axis=1)[:, :WATCHED]
        on_watched = np.take_along_axis(chances, best, 1)
        watched = np.append(numbers, [0] * WATCHED)[best] * (on_watched > 0)
        where = (
            predictions.points,
            predictions.in_frame,
            predictions.heatmaps,
            predictions.directions,
        )
        choice = predictions.at_camera, predictions.elsewhere, watched, on_watched
        return cls(numbers, heads, scores, *where, *choice)

    @classmethod
    def without_choice(cls, *columns: np.ndarray) -> "People":
        """From the columns up to `heatmaps`, which are all that a store of version 1 holds."""
        count = len(columns[0])
        unknown = [np.full(shape, np.nan, np.float32) for shape in ((count, 3), count, count)]
        nobody = [np.zeros((count, WATCHED), kind) for kind in (np.int64, np.float32)]
        return cls._make([*columns, *unknown, *nobody])

    @classmethod
    def nobody(cls) -> "People":
        empty = [np.zeros(shape, np.float32) for shape in [(0, 4), 0, (0, 2), 0, (0, 1, 1)]]
        return cls.without_choice(np.zeros(0, np.int64), *empty)

    @classmethod
    def joined(cls, parts: Sequence["People"]) -> "People":
        seen = [part for part in parts if len(part.ids)]
        return cls(*map(np.concatenate, zip(*seen, strict=True))) if seen else cls.nobody()

    def with_targets(self, targets: Sequence[Target]) -> list[Person]:
        """Each row as a `Person`, in Python's own numbers. `targets` has one for each row."""
        has_choice = self.has_choice
        columns = self.ids, self.heads, self.scores, self.points, self.in_frame
        rows = zip(*(c.tolist() for c in (*columns, self.directions, self.at_camera)), strict=True)
        return [
            Person(
                number,
                tuple(head),
                score,
                tuple(point),
                in_frame,
                target,
                heatmap,
                direction=tuple(direction) if has_choice else None,
                at_camera=at_camera if has_choice else None,
            )
            for (
                number,
                head,
                score,
                point,
                in_frame,
                direction,
                at_camera,
            ), target, heatmap in zip(rows, targets, self.heatmaps, strict=True)
        ]

    def renumbered(self, becomes: NDArray[np.int64]) -> "People":
        """With each id replaced by `becomes[id]`. A look at one that becomes 0 is elsewhere."""
        ids, watched = becomes[self.ids], becomes[self.watched]
        gone = (watched == 0) | (watched == ids[:, None])
        elsewhere = self.elsewhere + (self.on_watched * gone).sum(1)
        chances = self.on_watched * ~gone
        # The second takes the place of a first that is gone, or adds to one that is the same.
        moves = gone[:, 0] | (watched[:, 0] == watched[:, 1])
        watched[gone] = 0
        watched[moves] = watched[moves, ::-1] * [1, 0]
        chances[moves] = chances[moves].sum(1, keepdims=True) * [1, 0]
        return self._replace(ids=ids, elsewhere=elsewhere, watched=watched, on_watched=chances)


@dataclass(frozen=True, eq=False)
class FrameResult:
    """All that the models saw in one frame. The times and `size` are its `Frame`'s."""

    people: People
    time_s: float  # what tracking and looks go by: capture time when live, media time in a batch
    size: tuple[int, int]
    end_s: float | None = None  # until when the frame stands, on the same clock, if that is known
    media_time_s: float | None = None
    source_time_s: float | None = None
    eyes: Sequence["EyeGaze"] = ()  # one for each of `people`, if there is an eye model
    # Boxes of tracked objects that are visible, by name, as x1, y1, x2, y2 in fractions.
    objects: Mapping[str, tuple[float, float, float, float]] = field(default_factory=dict)
