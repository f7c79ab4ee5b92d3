"""Random views of a photo for gaze training: cropped, mirrored and tilted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.data.cases import GazeCase
from models.training.augment import Matrix, placement

ASPECT_LIMIT = 2.2
TRIES = 30


@dataclass(frozen=True)
class View:
    size: NDArray[np.int64]  # width and height in pixels
    pixels: Matrix  # from the photo's pixels to the view's
    photo_size: NDArray[np.int64]
    mirrored: bool
    tilted: bool

    @property
    def sampling_grid(self) -> Matrix:
        """From the view to the photo, both running from -1 to 1, as `affine_grid` wants it."""

        def from_centred(size: NDArray[np.int64]) -> Matrix:
            return np.array([[size[0], 0, size[0]], [0, size[1], size[1]], [0, 0, 2]]) / 2

        forward = np.vstack([self.pixels, [0, 0, 1]]) @ from_centred(self.photo_size)
        return np.linalg.solve(forward, from_centred(self.size))[:2]


def random_view(
    cases: Sequence[GazeCase], size: tuple[int, int], rng: np.random.Generator, may_tilt: bool
) -> View:
    """A view that keeps one case's head. Some lose its target, which teaches "out of frame"."""
    case = cases[int(rng.integers(len(cases)))]
    keep, roll = case.head.reshape(2, 2), rng.random()
    if roll < 0.3:
        keep = np.array([[0.04, 0.04], [0.96, 0.96]], np.float32)
    elif roll < 0.65 and len(case.gaze):
        keep = np.vstack([keep, case.gaze.mean(0).clip(0, 1)])
    # Each edge falls anywhere between what must stay and the photo's own edge.
    lows = keep.min(0) * (rng.random((TRIES, 2)) * 1.15 - 0.15).clip(0)
    highs = 1 - (1 - keep.max(0)) * (rng.random((TRIES, 2)) * 1.15 - 0.15).clip(0)
    # The first that loses the target, if any does. By chance alone, few would.
    aim = case.gaze.mean(0) if case.in_frame else np.full(2, np.nan)
    chosen = (np.minimum(aim - lows, highs - aim).min(1) < -0.03).argmax()
    low, high = lows[chosen], highs[chosen]
    photo = np.array(size)
    extent = (high - low) * photo
    extent = np.minimum(np.maximum(extent, extent[::-1] / ASPECT_LIMIT), photo)
    middle = ((low + high) / 2 * photo).clip(extent / 2, photo - extent / 2)
    view = np.maximum(np.round(extent), 2).astype(np.int64)
    tilted, mirrored = may_tilt and rng.random() < 0.25, rng.random() < 0.5
    scales = view / extent * (-1 if mirrored else 1, 1)
    # Tilting about the head keeps it in view.
    pivot = case.head.reshape(2, 2).mean(0) * photo
    target = view / 2 + (pivot - middle) * scales
    matrix = placement(pivot, target, scales, rng.normal(0, 14) if tilted else 0)
    return View(view, matrix, photo, mirrored, tilted)
