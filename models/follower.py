"""The Python API for single pictures: find the heads, then where each looks."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from models.catalogue import Device
from models.common.boxes import Floats, areas
from models.common.errors import GazelineError
from models.common.images import Image, checked_image
from models.defaults import DETECTOR_SIZE, HEAD_THRESHOLD
from models.inference.chooser import Chooser, Evidence
from models.inference.detector import HeadDetector, Heads
from models.inference.direction import DirectionModel
from models.inference.gaze import GazeModel
from models.inference.mirror import on_grid
from models.inference.session import Session
from models.looks import Gaze, Predictions, gazes_of


class GazeFollower:
    """Call it on a BGR picture to get a `Gaze` per person.

    `model`, `detector`, `direction_model` and `chooser` are catalogue names or ONNX files.
    `threshold` is the least score of a head. `detector_size` is the side of a square with as
    many pixels as the detector sees: raise it for smaller heads. `threads=0` chooses by itself.
    """

    def __init__(
        self,
        model: str | Path = "builtin",
        device: Device = "auto",
        *,
        detector: str | Path = "builtin",
        threshold: float = HEAD_THRESHOLD,
        detector_size: int = DETECTOR_SIZE,
        threads: int = 0,
        direction_model: str | Path = "builtin",
        chooser: str | Path = "builtin",
    ) -> None:
        if not 0 < threshold <= 1:
            raise GazelineError(f"threshold must be above 0 and at most 1, not {threshold}.")
        self.model = GazeModel(model, device, threads)
        self.direction_model = DirectionModel(direction_model, device, threads)
        self.detector = load_detector(
            detector, device, threads, detector_size, self.direction_model
        )
        self.chooser = Chooser(chooser, self.model)
        self.threshold = threshold

    @property
    def provider(self) -> str:
        """Where the models really run: tensorrt, cuda or cpu; both, if they differ."""
        parts = self.model, self.detector, self.direction_model
        return "+".join(dict.fromkeys(part.session.device for part in parts))

    @property
    def sessions(self) -> dict[str, Session]:
        """Every network that bears on a result, by the setting that names it."""
        parts = ("model", "detector", "direction_model", "chooser")
        return {part: getattr(self, part).session for part in parts}

    def __call__(self, image: Image, heads: ArrayLike | None = None) -> list[Gaze]:
        """`heads`, as rows of x1, y1, x2, y2 in fractions, skips detection."""
        image = checked_image(image)
        found = self.detector(image, self.threshold) if heads is None else _checked_heads(heads)
        if not len(found.boxes):
            return []
        predictions = self.estimate(image, found.boxes)
        where = predictions.points, predictions.in_frame, predictions.heatmaps
        return gazes_of(*found, *where, predictions.directions, predictions.at_camera)

    def estimate(self, image: Image, heads: Floats) -> Predictions:
        """Where one or more heads look, from the picture as it is and mirrored."""
        heads = on_grid(heads)
        cues = self.direction_model.both_ways(image, heads)
        evidence = Evidence(*self.model.both_ways(image, heads), cues)
        return self.chooser(evidence, heads, image.shape[1] / image.shape[0])


def load_detector(
    model: str | Path = "builtin",
    device: Device = "auto",
    threads: int = 0,
    size: int = DETECTOR_SIZE,
    verifier: DirectionModel | None = None,
) -> HeadDetector:
    """A `HeadDetector` whose doubtful heads `verifier` checks, or else the built-in network."""
    if not (verifier and verifier.session.info["verifies"]):
        verifier = DirectionModel("builtin", device, threads)
    return HeadDetector(model, device, threads, size, verifier.is_head)


def _checked_heads(heads: ArrayLike) -> Heads:
    advice = (
        "heads must be rows of x1, y1, x2, y2 in fractions of the picture, with x1 < x2, y1 < y2"
    )
    try:
        boxes = np.asarray(heads, np.float32)
    except (TypeError, ValueError) as error:
        raise GazelineError(f"{advice}.") from error
    if boxes.size and boxes.shape[-1:] != (4,):
        raise GazelineError(f"{advice}, not of shape {list(boxes.shape)}.")
    boxes = boxes.reshape(-1, 4)
    valid = (np.abs(boxes - 0.5) <= 1).all(1) & (areas(boxes.clip(0, 1)) > 0)
    if not valid.all():
        raise GazelineError(f"{advice}, not {boxes[~valid][0].tolist()}.")
    return Heads(boxes.clip(0, 1), np.ones(len(boxes), np.float32))
