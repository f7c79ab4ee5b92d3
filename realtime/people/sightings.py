"""What the models say about people, before any target is named."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.boxes import Floats


class Sightings(NamedTuple):
    """A row per person who is seen; for several frames, one frame after the other."""

    ids: NDArray[np.int64]
    heads: Floats  # [n, 4]
    scores: Floats
    points: Floats  # [n, 2]
    in_frame: Floats
    heatmaps: Floats  # [n, rows, columns], each summing to 1

    @classmethod
    def nobody(cls) -> "Sightings":
        shapes = [(0, 4), (0,), (0, 2), (0,), (0, 1, 1)]
        return cls(np.zeros(0, np.int64), *(np.zeros(shape, np.float32) for shape in shapes))

    @classmethod
    def joined(cls, parts: Sequence["Sightings"]) -> "Sightings":
        seen = [part for part in parts if len(part.ids)]
        return cls(*map(np.concatenate, zip(*seen, strict=True))) if seen else cls.nobody()
