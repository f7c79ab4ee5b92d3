"""Touched corners against a rectangle of known size, which is how a bent field shows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calibration.geometry.rigid import Array

CORNERS = {"top left": (0, 0), "top right": (1, 0), "bottom right": (1, 1), "bottom left": (0, 1)}
LINES = {
    "top edge": (0, 1),
    "right edge": (1, 2),
    "bottom edge": (3, 2),
    "left edge": (0, 3),
    "diagonal from the top left": (0, 2),
    "diagonal from the top right": (1, 3),
}
# What a ruler and two careful touches can be off by: so much, and a share of the length.
SLACK_MM, SLACK_SHARE = 5.0, 0.003


class Length(NamedTuple):
    name: str
    measured_mm: float
    true_mm: float

    @property
    def excess(self) -> float:
        """The error, in multiples of what is allowed."""
        return abs(self.measured_mm - self.true_mm) / (SLACK_MM + SLACK_SHARE * self.true_mm)

    def __str__(self) -> str:
        return f"{self.name} measures {self.measured_mm:.0f} mm and is {self.true_mm:.0f}"


def rectangle(width: float, height: float) -> Array:
    """In the order of CORNERS."""
    return np.array([[0, 0, 0], [width, 0, 0], [width, height, 0], [0, height, 0]], float)


def worst_length(corners_mm: Array, size_mm: Sequence[float]) -> Length:
    """Of the sides and diagonals between corners that are in the order of CORNERS."""
    true = rectangle(*size_mm)
    lengths = (
        Length(name, math.dist(corners_mm[a], corners_mm[b]), math.dist(true[a], true[b]))
        for name, (a, b) in LINES.items()
    )
    return max(lengths, key=lambda length: length.excess)
