"""Which region beyond the picture's edge a line of sight points to."""

import numpy as np
from numpy.typing import NDArray

from models.common.boxes import Floats, centres
from realtime.types import People

LEAST_REACH = 0.1  # a box that ends less far beyond an edge was only drawn generously
TOLERANCE_DEG = 15  # about the error of `direction`
HIT_DEG = 4  # about the gap between points of an outline, as a head sees it
LEAST_ACROSS = 0.25  # a sight within 15 degrees of the lens's axis points to no side
OUTLINE_POINTS = 64


def pointed_at(people: People, corners: list[Floats], aspect: float) -> NDArray[np.int64]:
    """For each row, the index of the polygon whose part outside the picture it points to, or -1.

    Each of `corners` is [1 or rows, corners, 2]. `aspect` is the picture's width over its height.
    Of two polygons on the line of sight, the one whose middle is nearer to that line wins.
    """
    best, least = np.full(len(people.ids), -1), np.full(len(people.ids), np.inf)
    heads, sight = centres(people.heads)[:, None], people.directions[:, None, :2]

    def off_sight_deg(points: Floats) -> Floats:
        (x, y), (dx, dy) = (
            ((points - heads) * (aspect, 1)).transpose(2, 0, 1),
            sight.transpose(2, 0, 1),
        )
        return np.asarray(np.degrees(np.abs(np.arctan2(x * dy - y * dx, x * dx + y * dy))))

    for index, polygon in enumerate(corners):
        if not (_reach(polygon) > LEAST_REACH).any():
            continue
        outline = _outline(polygon)
        is_outside = (_reach(outline) >= 0) & (_reach(polygon).max(1, keepdims=True) > LEAST_REACH)
        miss = np.where(is_outside, off_sight_deg(outline), np.inf).min(1)
        off_middle = off_sight_deg(outline.mean(1, keepdims=True))[:, 0]
        cost = np.maximum(miss, HIT_DEG) + off_middle / 180
        wins = (miss <= TOLERANCE_DEG) & (cost < least)
        best[wins], least[wins] = index, cost[wins]
    return np.where(np.linalg.norm(sight[:, 0], axis=1) >= LEAST_ACROSS, best, -1)


def _reach(points: Floats) -> Floats:
    """How far each point lies outside the picture; negative inside it."""
    return np.asarray(np.abs(points - 0.5).max(-1) - 0.5)


def _outline(polygon: Floats) -> Floats:
    """Points along its sides, evenly within each."""
    count = polygon.shape[1]
    shares = np.linspace(0, 1, -(-OUTLINE_POINTS // count), endpoint=False, dtype=np.float32)
    sides = np.roll(polygon, -1, 1) - polygon
    points = polygon[:, :, None] + sides[:, :, None] * shares[:, None]
    return points.reshape(len(polygon), -1, 2)
