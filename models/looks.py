"""Where people look, as plain values. It loads no runtime, as every process uses it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.common.boxes import Box, Floats, Point, Vector


class Predictions(NamedTuple):
    """A row per head. `in_frame` is the sum of `elsewhere` and `on_heads`."""

    heatmaps: Floats  # [n, rows, columns], each summing to 1
    in_frame: Floats
    points: Floats  # [n, 2]
    directions: Floats  # [n, 3]
    at_camera: Floats
    elsewhere: Floats  # in the picture, and not at any of these heads
    on_heads: Floats  # [n, n]


@dataclass(frozen=True, eq=False)
class Gaze:
    """One person. Coordinates are fractions of width and height, from the top left."""

    head: Box
    score: float  # the detector's confidence; 1 for a head that was given
    point: Point  # where the target is, if it is in the picture
    in_frame: float  # the probability that it is
    heatmap: Floats = field(repr=False)  # spans the picture and sums to 1
    # A unit vector: x right, y down, z away from the camera. (0, 0, -1) is into the lens.
    direction: Vector | None = None
    at_camera: float | None = None  # the probability of a look into the lens


def gazes_of(*columns: Floats) -> list[Gaze]:
    """From an array for each field of `Gaze`, in order. Numbers become Python's own."""
    return list(map(Gaze, *map(_plain, columns)))


def _plain(column: Floats) -> Any:
    if column.ndim == 3:  # heatmaps
        return column
    return map(tuple, column.tolist()) if column.ndim == 2 else column.tolist()


def company_of(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    """For the rows of pictures with that many heads, each picture's rows; -1 for itself or none."""
    first, count = np.repeat(counts.cumsum() - counts, counts), np.repeat(counts, counts)
    places = np.arange(counts.max())
    rows = first[:, None] + places
    return np.where((places < count[:, None]) & (rows != np.arange(len(rows))[:, None]), rows, -1)
