"""How much of a heatmap falls on a region or a head, and whether that singles one out."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from models.common.boxes import Floats, areas, centres, sizes
from realtime.attention.regions import MOST_REGIONS, Regions
from realtime.types import People

CANVAS = 256  # regions are drawn at this size, then averaged down to a heatmap's


def leaders(masses: Floats, least_lead: float) -> tuple[NDArray[np.int64], Floats]:
    """From masses and areas, [2, n, candidates]: each row's best candidate or -1, and its mass."""
    mass, area = masses.clip(1e-6, 1 - 1e-6)
    if not mass.size:
        return np.full(len(mass), -1), np.zeros(len(mass), np.float32)
    # What a flat heatmap would give a candidate is no sign that it is looked at.
    qualifies = (mass - area) / np.maximum(1 - area, 0.1) >= least_lead
    # How far mass departs from area. By this, a cup beats the table that it stands on.
    evidence = mass * np.log(mass / area) + (1 - mass) * np.log((1 - mass) / (1 - area))
    best = np.where(qualifies, evidence, -1).argmax(1)
    return np.where(qualifies.any(1), best, -1), mass[np.arange(len(best)), best]


def on_heads(people: People, company: NDArray[np.int64], margin: float) -> Floats:
    """The mass on each other head with its margin, and that head's area, as [2, n, others]."""
    across, down = (c[company] for c in _spans(people.heads, margin, people.heatmaps.shape[1:]))
    mass = (down @ people.heatmaps * across).sum(2)
    return np.asarray(np.stack([mass, across.mean(2) * down.mean(2)]) * (company >= 0), np.float32)


def on_regions(
    heatmaps: Floats, regions: Regions, margin: float, boxes: Mapping[str, Floats] | None = None
) -> tuple[Floats, Floats]:
    """The mass on each region and its area, as [2, n, regions]; and the mass on any of them.

    `boxes` has a row for each heatmap of the regions that move, which is NaN for no box.
    """
    boxes, shape, flat = boxes or {}, heatmaps.shape[1:], heatmaps.reshape(len(heatmaps), -1)
    cover = np.zeros((len(regions), flat.shape[1]), np.float32)
    for row, (name, region) in zip(cover, regions.items(), strict=True):
        if name not in boxes and not region.track:
            row[:] = _cover(tuple(map(tuple, region.corners)), margin, shape)
    masses = np.stack(np.broadcast_arrays(flat @ cover.T, cover.mean(1)))
    covered = cover.max(0, initial=0)
    for column, name in enumerate(regions):
        if name in boxes:
            across, down = _spans(boxes[name], margin, shape)
            cells = (down[..., None] * across[:, None]).reshape(flat.shape)
            own = np.where(is_in_view(boxes[name]), cells, 0)
            masses[:, :, column] = (flat * own).sum(1), own.mean(1)
            covered = np.maximum(covered, own)
    return masses, flat @ covered if covered.ndim == 1 else (flat * covered).sum(1)


def is_in_view(boxes: Floats) -> NDArray[np.bool_]:
    """As a column: whether each is a box at all, and has a part inside the picture."""
    return areas(boxes.clip(0, 1))[:, None] > 0


def _spans(boxes: Floats, margin: float, shape: tuple[int, ...]) -> list[Floats]:
    """How much of each column and of each row of a heatmap the boxes cover with their margin."""
    middle, half, spans = centres(boxes), sizes(boxes) / 2 + margin, []
    for axis, count in enumerate(shape[::-1]):
        distance = np.abs((np.arange(count, dtype=np.float32) + 0.5) / count - middle[:, [axis]])
        spans.append(((half[:, [axis]] - distance) * count + 0.5).clip(0, 1))
    return spans


@lru_cache(2 * MOST_REGIONS)
def _cover(corners: tuple[tuple[float, ...], ...], margin: float, shape: tuple[int, int]) -> Floats:
    """How much of each heatmap cell a polygon covers with its margin."""
    if (np.min(corners, 0) >= 1).any() or (np.max(corners, 0) <= 0).any():  # beyond an edge
        return np.zeros(shape, np.float32).ravel()
    canvas = Image.new("F", (CANVAS, CANVAS))
    outline = [(x * CANVAS - 0.5, y * CANVAS - 0.5) for x, y in corners + corners[:2]]
    pen = ImageDraw.Draw(canvas)
    pen.polygon(outline, fill=1)
    pen.line(outline, fill=1, width=round(2 * margin * CANVAS), joint="curve")
    return np.asarray(canvas.resize(shape[::-1], Image.Resampling.BOX), np.float32).ravel()
