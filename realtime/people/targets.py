"""Saying what each person looks at, from the mass of their heatmap."""

from collections.abc import Sequence

import numpy as np

from models.boxes import Floats, centres, sizes
from models.defaults import IN_FRAME_THRESHOLD
from realtime.wire import Target

MARGIN = 0.06  # a heatmap spreads about this far beyond what it points at
LEAST_LEAD = 0.35  # the share of the mass beyond what a target's size alone would get
LEAST_OTHER = 0.8


def choose_targets(
    ids: Sequence[int], heads: Floats, heatmaps: Floats, in_frame: Sequence[float]
) -> list[Target]:
    """One target per person: another person, something else, out of frame, or unsure."""
    cover = _coverage(heads, heatmaps.shape[1:])
    targets = []
    for index, (heatmap, inside) in enumerate(zip(heatmaps, in_frame, strict=True)):
        if inside < IN_FRAME_THRESHOLD:
            targets.append(Target("out_of_frame", None, 1 - inside))
            continue
        others = cover * (np.arange(len(ids)) != index)[:, None]
        shares = others / np.maximum(others.sum(0), 1)  # overlapping heads split a cell
        mass, area = shares @ heatmap.ravel(), shares.mean(1)
        lead = (mass - area) / np.maximum(1 - area, 0.1)
        best, rest = int(lead.argmax()), max(1 - float(mass.sum()), 0)
        if lead[best] >= LEAST_LEAD:
            targets.append(Target("person", str(ids[best]), inside * min(float(mass[best]), 1)))
        elif rest >= LEAST_OTHER:
            targets.append(Target("other", None, inside * rest))
        else:
            targets.append(Target("unsure", None, 0.0))
    return targets


def _coverage(boxes: Floats, shape: tuple[int, ...]) -> Floats:
    """How much of each heatmap cell each box covers with its margin, as [boxes, cells]."""
    middle, half = centres(boxes), sizes(boxes) / 2 + MARGIN
    along = []
    for axis, count in enumerate(shape[::-1]):
        distance = np.abs((np.arange(count) + 0.5) / count - middle[:, axis, None])
        along.append(((half[:, axis, None] - distance) * count + 0.5).clip(0, 1))
    cover = along[1][:, :, None] * along[0][:, None, :]
    return np.asarray(cover.reshape(len(boxes), -1), np.float32)
