"""The Python API for single pictures: find the heads, then where each looks."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from models.catalogue import Device
from models.common.boxes import Floats, areas
from models.common.errors import GazelineError
from models.common.images import Image
from models.defaults import DETECTOR_SIZE, HEAD_THRESHOLD
from models.inference.chooser import Chooser, Evidence
from models.inference.detector import HeadDetector, Heads
from models.inference.direction import DirectionModel
from models.inference.gaze import GazeModel
from models.inference.session import Session
from models.looks import Gaze, Looks, gazes_of


class GazeFollower:
    """Call it on a BGR picture to get a `Gaze` per person.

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
        verifier = self.direction_model
        if not verifier.session.info["verifies"]:
            verifier = DirectionModel("builtin", device, threads)
        self.detector = HeadDetector(detector, device, threads, detector_size, verifier.is_head)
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
        image = _checked_image(image)
        found = self.detector(image, self.threshold) if heads is None else _checked_heads(heads)
        if not len(found.boxes):
            return []
        looks = self.estimate(image, found.boxes)
        where = looks.points, looks.in_frame, looks.heatmaps
        return gazes_of(*found, *where, looks.directions, looks.at_camera)

    def estimate(self, image: Image, heads: Floats) -> Looks:
        """Where one or more heads look, from the picture as it is and mirrored."""
        cues = self.direction_model.both_ways(image, heads)
        evidence = Evidence(*self.model.both_ways(image, heads), cues)
        return self.chooser(evidence, heads, image.shape[1] / image.shape[0])


def _checked_image(image: object) -> Image:
    if not isinstance(image, np.ndarray):
        hint = " (cv2.imread gives None for a file that it cannot read)" if image is None else ""
        raise GazelineError(f"The image must be a NumPy array, not {type(image).__name__}{hint}.")
    channels = image.shape[2] if image.ndim == 3 else {2: 1}.get(image.ndim)
    if image.dtype != np.uint8 or channels not in (1, 3, 4) or not image.size:
        raise GazelineError(
            f"The image must be uint8 [height, width, 3] in BGR order, "
            f"not {image.dtype} {list(image.shape)}."
        )
    return np.ascontiguousarray(np.dstack([image] * 3) if channels == 1 else image[..., :3])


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
