"""Running a head detector: a picture in, whole-head boxes out.

The graph takes `image` [1, height, width, 3] as BGR bytes, with sides that are multiples of 32.
It gives `boxes` [cells, 4] in pixels and `scores` [cells].
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.boxes import Floats, areas, as_boxes, intersections, iou
from models.catalogue import Device, find_model
from models.defaults import DETECTOR_SIZE, HEAD_THRESHOLD
from models.images import Image, resize
from models.inference.session import Session

LONGEST_SIDE = 2048
STRIDE = 32
SAME_HEAD_IOU, SAME_HEAD_COVER, VOTE_IOU = 0.45, 0.85, 0.6


class Heads(NamedTuple):
    boxes: Floats  # [n, 4], in fractions, best first
    scores: Floats  # [n]


class HeadDetector:
    """A larger `size` finds smaller heads, at a cost that grows with its square."""

    def __init__(
        self,
        model: str | Path = "builtin",
        device: Device = "auto",
        threads: int = 0,
        size: int = DETECTOR_SIZE,
    ) -> None:
        self.session = Session(find_model("heads", model), "heads", device, threads)
        self.size = size

    def __call__(self, image: Image, threshold: float = HEAD_THRESHOLD) -> Heads:
        shape = np.array(image.shape[1::-1])
        cells = np.round(shape * self.size / np.sqrt(shape.prod()) / STRIDE)
        width, height = (cells * STRIDE).clip(STRIDE, LONGEST_SIDE).astype(int)
        inputs = {"image": resize(image, width, height)[None]}
        boxes, scores = self.session.run(["boxes", "scores"], inputs)
        near = scores >= threshold / 2  # weaker cells still vote on where the box lies
        boxes = as_boxes((boxes[near] / (width, height, width, height)).clip(0, 1))
        return merge(boxes, scores[near], threshold)


def merge(boxes: Floats, scores: Floats, threshold: float) -> Heads:
    """One box per head: the mean of those that agree, which is steadier than the best alone."""
    found, found_scores = [], []
    box_areas = areas(boxes)
    free = np.where(box_areas > 0, scores, 0)
    while len(free) and free.max() >= threshold:
        best = free.argmax()
        overlap = iou(boxes[best, None], boxes)[0]
        votes = free**2 * (overlap > VOTE_IOU)
        found.append(votes @ boxes / votes.sum())
        found_scores.append(free[best])
        shared = intersections(boxes[best, None], boxes)[0]
        nested = shared > SAME_HEAD_COVER * np.minimum(box_areas, box_areas[best])
        free[(overlap > SAME_HEAD_IOU) | nested] = 0
    return Heads(as_boxes(found).clip(0, 1), np.array(found_scores, np.float32))
