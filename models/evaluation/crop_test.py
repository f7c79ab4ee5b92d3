"""A test of "in or out of frame" from photos whose targets are all in frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from models.common.boxes import Floats
from models.data.cases import GazeCase, size_of

TRIES = 4000
LEAST_SIDE = 0.35  # of the photo's
MARGIN = 0.02  # a label this near a crop's edge is neither kept nor lost


def crop_pairs(cases: Sequence[GazeCase]) -> list[GazeCase]:
    """Two crops per case, both with the whole head: one keeps the target and one loses it.

    The two are as near in size as can be found, so that size does not give the answer away.
    A case whose target cannot be parted from its head gives no pair.
    """
    rng, pairs = np.random.default_rng(0), []
    for case in cases:
        if not case.in_frame:
            continue
        low = case.head[:2] * rng.random((TRIES, 2))
        high = 1 - (1 - case.head[2:]) * rng.random((TRIES, 2))
        extent = high - low
        # How far inside each crop each label, and last their mean, lies; negative is outside.
        points = np.vstack([case.gaze, case.gaze.mean(0)])[:, None]
        depth = np.minimum(points - low, high - points).min(-1)
        usable = extent.min(1) >= LEAST_SIDE
        keeps, loses = (
            np.flatnonzero(usable & (side[-1] > MARGIN) & ((side[:-1] > 0).mean(0) >= 0.8))
            for side in (depth, -depth)
        )
        if len(keeps) and len(loses):
            twin = keeps[np.abs(extent[keeps] - extent[loses[0]]).sum(1).argmin()]
            pairs += [_cropped(case, low[i], high[i], i == twin) for i in (twin, loses[0])]
    return pairs


def _cropped(case: GazeCase, low: np.ndarray, high: np.ndarray, in_frame: bool) -> GazeCase:
    size = np.array(size_of(case))
    start, end = np.floor(low * size).astype(int), np.ceil(high * size).astype(int)

    def move(points: Floats) -> Floats:
        moved = (points.reshape(-1, 2) * size - start) / (end - start)
        return np.asarray(moved.reshape(points.shape), np.float32)

    return replace(
        case,
        head=move(case.head),
        eye=move(case.eye),
        gaze=move(case.gaze),
        in_frame=bool(in_frame),
        window=tuple((np.r_[start, end] + np.tile((case.window or (0, 0))[:2], 2)).tolist()),
        target_head=None,
    )
