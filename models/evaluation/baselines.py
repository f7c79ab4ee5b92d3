"""The baselines of the paper's Table 1 that learn little or nothing."""

from collections.abc import Sequence

import cv2
import numpy as np

from models.common.boxes import Floats, as_boxes, centres
from models.common.errors import GazelineError
from models.common.images import Image
from models.data.cases import GazeCase, size_of
from models.evaluation.gaze import Outcome, errors_of
from models.inference.gaze import Estimates
from models.inference.heatmaps import cell_centres

SIDE = 64
POSITION_CELLS = 13  # the paper's grid for a head's position


def blobs(points: Floats, spread: float) -> Floats:
    """A Gaussian heatmap around each point."""
    squares = np.square(cell_centres(SIDE, SIDE) - points[:, None]).sum(-1)
    return np.exp(-squares / (2 * spread**2)).reshape(-1, SIDE, SIDE).astype(np.float32)


def estimates(heatmaps: np.ndarray, points: Floats | None = None) -> Estimates:
    """Without `points`, each heatmap's highest cell. Baselines do not judge in or out."""
    if points is None:
        points = cell_centres(*heatmaps.shape[1:])[heatmaps.reshape(len(heatmaps), -1).argmax(1)]
    heatmaps = (heatmaps + 1e-30) / (heatmaps + 1e-30).sum((1, 2), keepdims=True)
    return Estimates(heatmaps.astype(np.float32), np.full(len(points), 0.5, np.float32), points)


def position_cells(heads: Floats) -> np.ndarray:
    return (centres(heads) * POSITION_CELLS).astype(int).clip(0, POSITION_CELLS - 1)


class Random:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def __call__(self, image: Image, heads: Floats) -> Estimates:
        return estimates(self.rng.random((len(heads), SIDE, SIDE)))


def centre(image: Image, heads: Floats) -> Estimates:
    points = np.full((len(heads), 2), 0.5, np.float32)
    return estimates(blobs(points, 0.25), points)


class FixedBias:
    """The mean target of the training heads at a similar place."""

    def __init__(self, train: Sequence[GazeCase]) -> None:
        self.places = centres(as_boxes([case.head for case in train]))
        self.targets = np.array([case.gaze.mean(0) for case in train])

    def __call__(self, image: Image, heads: Floats) -> Estimates:
        squares = np.square(centres(heads)[:, None] - self.places).sum(-1)
        weights = np.exp(-(squares - squares.min(1, keepdims=True)) * POSITION_CELLS**2 / 2)
        points = weights @ self.targets / weights.sum(1, keepdims=True)
        return estimates(blobs(points, 0.25), points)


class FreeViewing:
    """OpenCV's spectral-residual saliency (Hou and Zhang, 2007), which ignores the person."""

    def __init__(self) -> None:
        if (module := getattr(cv2, "saliency", None)) is None:
            raise GazelineError('The saliency baseline needs: pip install ".[baselines]"')
        self.model = module.StaticSaliencySpectralResidual_create()

    def __call__(self, image: Image, heads: Floats) -> Estimates:
        saliency = np.nan_to_num(self.model.computeSaliency(image)[1])
        heatmap = cv2.resize(saliency, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        return estimates(np.stack([heatmap] * len(heads)))


def one_human(cases: Sequence[GazeCase]) -> list[Outcome]:
    """Each labeller against the others, for the cases that have several."""
    outcomes = []
    for case in cases:
        if case.in_frame and len(case.gaze) > 1:
            errors = []
            for index, (point, blob) in enumerate(
                zip(case.gaze, blobs(case.gaze, 0.15), strict=True)
            ):
                others = GazeCase(case.image, case.head, case.eye, np.delete(case.gaze, index, 0))
                errors.append(errors_of(others, blob, point, size_of(case)))
            outcomes.append(Outcome(case, case.gaze[0], 0.5, np.mean(errors, axis=0).tolist()))
    return outcomes
