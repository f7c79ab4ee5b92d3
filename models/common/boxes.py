"""Geometry of boxes, given as rows of x1, y1, x2, y2."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Box = tuple[float, float, float, float]
Point = tuple[float, float]
Vector = tuple[float, float, float]


def as_boxes(boxes: ArrayLike) -> Floats:
    """Shape any list of boxes, also an empty one, as [n, 4]."""
    return np.asarray(boxes, np.float32).reshape(-1, 4)


def centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Floats) -> Floats:
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: Floats) -> Floats:
    return sizes(boxes).clip(0).prod(-1)


def intersections(first: Floats, second: Floats) -> Floats:
    """The area that each pair shares, as [len(first), len(second)]."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return (high - low).clip(0).prod(-1)


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of each pair, as [len(first), len(second)]."""
    shared = intersections(first, second)
    union = areas(first)[:, None] + areas(second)[None] - shared
    return np.asarray(shared / np.maximum(union, 1e-12), np.float32)
