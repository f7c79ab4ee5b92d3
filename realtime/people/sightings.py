"""What the models say about people, before any target is named."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.common.boxes import Floats
from models.looks import Gaze, Looks, gazes_of

WATCHED = 2  # the second is for a head that is found twice, and whose ids are then merged


class Sightings(NamedTuple):
    """A row per person who is seen; for several frames, one frame after the other."""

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
        return not np.isnan(self.at_camera).any()

    @classmethod
    def of(cls, ids: ArrayLike, heads: Floats, scores: Floats, looks: Looks) -> "Sightings":
        """One frame's."""
        numbers = np.asarray(ids, np.int64)
        chances = np.hstack([looks.on_heads, np.zeros((len(heads), WATCHED), np.float32)])
        best = np.argsort(-chances, axis=1)[:, :WATCHED]
        on_watched = np.take_along_axis(chances, best, 1)
        watched = np.append(numbers, [0] * WATCHED)[best] * (on_watched > 0)
        where = looks.points, looks.in_frame, looks.heatmaps, looks.directions
        choice = looks.at_camera, looks.elsewhere, watched, on_watched
        return cls(numbers, heads, scores, *where, *choice)

    @classmethod
    def without_choice(cls, *columns: np.ndarray) -> "Sightings":
        """From the columns up to `heatmaps`, which are all that a store of version 1 holds."""
        count = len(columns[0])
        unknown = [np.full(shape, np.nan, np.float32) for shape in ((count, 3), count, count)]
        nobody = [np.zeros((count, WATCHED), kind) for kind in (np.int64, np.float32)]
        return cls._make([*columns, *unknown, *nobody])

    @classmethod
    def nobody(cls) -> "Sightings":
        empty = [np.zeros(shape, np.float32) for shape in [(0, 4), 0, (0, 2), 0, (0, 1, 1)]]
        return cls.without_choice(np.zeros(0, np.int64), *empty)

    @classmethod
    def joined(cls, parts: Sequence["Sightings"]) -> "Sightings":
        seen = [part for part in parts if len(part.ids)]
        return cls(*map(np.concatenate, zip(*seen, strict=True))) if seen else cls.nobody()

    def gazes(self) -> list[Gaze]:
        where = self.heads, self.scores, self.points, self.in_frame, self.heatmaps
        return gazes_of(*where, *((self.directions, self.at_camera) if self.has_choice else ()))

    def renumbered(self, becomes: NDArray[np.int64]) -> "Sightings":
        """With each id replaced by its entry. A look at one that becomes 0 is a look elsewhere."""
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
