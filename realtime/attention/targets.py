"""Saying what each person looks at, from the mass of their heatmap. See docs/attention.md."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from models.boxes import Floats, centres, sizes
from models.defaults import IN_FRAME_THRESHOLD, OUT_OF_FRAME_THRESHOLD
from realtime.attention.regions import MOST_REGIONS, Regions
from realtime.people.sightings import Sightings
from realtime.settings import AttentionSettings
from realtime.wire import Target

LEAST_OTHER = 0.8
CANVAS = 256  # regions are drawn at this size, then averaged down to a heatmap's
UNSURE = Target("unsure", None, 0.0)


def choose_targets(
    seen: Sightings,
    regions: Regions,
    settings: AttentionSettings,
    counts: Sequence[int] | NDArray[np.integer] | None = None,
) -> list[Target]:
    """One target per row. If the rows are of several frames, `counts` says how many each has."""
    if not len(seen.ids):
        return []
    company = _company(np.array([len(seen.ids)] if counts is None else counts))
    on_regions, on_any_region = _on_regions(seen.heatmaps, regions, settings.margin)
    on_heads = _on_heads(seen, company, settings.margin)
    mass, area = np.concatenate([on_regions, on_heads], 2).clip(1e-6, 1 - 1e-6)
    # What a flat heatmap would give a candidate is no sign that it is looked at.
    qualifies = (mass - area) / np.maximum(1 - area, 0.1) >= settings.least_lead
    # How far mass departs from area. By this, a cup beats the table that it stands on.
    evidence = mass * np.log(mass / area) + (1 - mass) * np.log((1 - mass) / (1 - area))
    best = np.where(qualifies, evidence, -1).argmax(1)
    rows, names = np.arange(len(best)), list(regions)
    looked_at = seen.ids[company[rows, np.maximum(best - len(names), 0)]]
    rest = 1 - on_any_region - on_heads[0].sum(1)
    columns = seen.in_frame, qualifies.any(1), best, looked_at, mass[rows, best], rest
    targets = []
    for inside, named, index, person, share, free in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        if inside < OUT_OF_FRAME_THRESHOLD:
            targets.append(Target("out_of_frame", None, 1 - inside))
        elif inside < IN_FRAME_THRESHOLD:
            targets.append(UNSURE)
        elif named and index < len(names):
            targets.append(Target("region", names[index], inside * share))
        elif named:
            targets.append(Target("person", str(person), inside * share))
        else:
            targets.append(Target("other", None, inside * free) if free >= LEAST_OTHER else UNSURE)
    return targets


def _company(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each row, the rows of the others in its frame, padded with -1."""
    first, count = np.repeat(counts.cumsum() - counts, counts), np.repeat(counts, counts)
    places = np.arange(counts.max())
    rows = first[:, None] + places
    return np.where((places < count[:, None]) & (rows != np.arange(len(rows))[:, None]), rows, -1)


def _on_heads(seen: Sightings, company: NDArray[np.int64], margin: float) -> Floats:
    """The mass on each other head with its margin, and that head's area, as [2, n, others]."""
    middle, half = centres(seen.heads), sizes(seen.heads) / 2 + margin
    cover = []
    for axis, count in enumerate(seen.heatmaps.shape[:0:-1]):
        distance = np.abs((np.arange(count, dtype=np.float32) + 0.5) / count - middle[:, [axis]])
        cover.append(((half[:, [axis]] - distance) * count + 0.5).clip(0, 1)[company])
    across, down = cover
    mass = (down @ seen.heatmaps * across).sum(2)
    return np.asarray(np.stack([mass, across.mean(2) * down.mean(2)]) * (company >= 0), np.float32)


def _on_regions(heatmaps: Floats, regions: Regions, margin: float) -> tuple[Floats, Floats]:
    """The mass on each region and its area, as [2, n, regions]; and the mass on any of them."""
    flat = heatmaps.reshape(len(heatmaps), -1)
    cover = np.zeros((len(regions), flat.shape[1]), np.float32)
    for row, region in zip(cover, regions.values(), strict=True):
        row[:] = _cover(tuple(map(tuple, region.corners)), margin, heatmaps.shape[1:])
    mass = flat @ cover.T
    return np.stack(np.broadcast_arrays(mass, cover.mean(1))), flat @ cover.max(0, initial=0)


@lru_cache(2 * MOST_REGIONS)
def _cover(corners: tuple[tuple[float, ...], ...], margin: float, shape: tuple[int, int]) -> Floats:
    """How much of each heatmap cell a polygon covers with its margin."""
    canvas = Image.new("F", (CANVAS, CANVAS))
    outline = [(x * CANVAS - 0.5, y * CANVAS - 0.5) for x, y in corners + corners[:2]]
    pen = ImageDraw.Draw(canvas)
    pen.polygon(outline, fill=1)
    pen.line(outline, fill=1, width=round(2 * margin * CANVAS), joint="curve")
    return np.asarray(canvas.resize(shape[::-1], Image.Resampling.BOX), np.float32).ravel()
