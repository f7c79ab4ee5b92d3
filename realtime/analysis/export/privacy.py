"""Hiding faces in an overlay, before anything is drawn on it."""

from pathlib import Path

import cv2
import numpy as np

from models.common.boxes import Floats, as_boxes, centres, sizes
from models.common.drawing import BLACK, pixel
from models.common.images import Image, resize
from realtime.analysis import store
from realtime.analysis.options import Blur
from realtime.attention.regions import Regions, moving_boxes, placed

# Across the picture's shorter side, so that not even a face that fills it can be recognised.
PICTURE_CELLS = 8
HOLD_S, HEAD_SIZES, HEAD_CELLS = 2.0, 1.5, 4


class Concealer:
    """Blurs as `blur` says, by the heads in the store at `path`, and blacks out `masks`."""

    def __init__(self, path: Path, blur: Blur, masks: Regions) -> None:
        self._blur, self._masks = blur, masks
        self._heads = _all_heads(path) if blur != "none" else None

    def __call__(self, image: Image, time_s: float) -> None:
        for head in _heads_near(time_s, *self._heads) if self._heads else ():
            reach = sizes(head) * HEAD_SIZES / 2
            corners = ((centres(head) + offset).clip(0, 1) for offset in (-reach, reach))
            (x1, y1), (x2, y2) = (pixel(image, corner) for corner in corners)
            _blur(image[y1:y2, x1:x2], HEAD_CELLS)
        if self._blur == "all":
            _blur(image, PICTURE_CELLS)
        for mask in placed(self._masks, moving_boxes(self._masks, time_s, {})).values():
            cv2.fillPoly(image, [np.array([pixel(image, c) for c in mask.corners])], BLACK)


def _blur(part: Image, cells: int) -> None:
    """Only the mean colours of a coarse grid are left, so no sharpening brings a face back."""
    if part.size:
        height, width = part.shape[:2]
        grid = (round(cells * side / min(height, width)) for side in (width, height))
        part[:] = cv2.resize(resize(part, *grid), (width, height), interpolation=cv2.INTER_CUBIC)


def _all_heads(stored: Path) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Times, ids and boxes, also of ids that the user ignores: a mirror shows a face too."""
    parts = [
        (c.start_s[c.frame_of_row], c.people.ids, c.people.heads) for c in store.read_chunks(stored)
    ]
    times_s, ids, heads = map(np.concatenate, zip(*parts, strict=True))
    return times_s, ids, heads


def _heads_near(time_s: float, times_s: np.ndarray, ids: np.ndarray, heads: Floats) -> Floats:
    """Where each head is; or, for one that was missed, the stretch from before to after."""
    near = np.arange(*times_s.searchsorted([time_s - HOLD_S, time_s + HOLD_S]))
    boxes = []
    for number in np.unique(ids[near]):
        rows = near[ids[near] == number]
        ends = heads[np.r_[rows[times_s[rows] <= time_s][-1:], rows[times_s[rows] >= time_s][:1]]]
        boxes.append([*ends[:, :2].min(0), *ends[:, 2:].max(0)])
    return as_boxes(boxes)
