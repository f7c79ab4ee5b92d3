"""Eye gaze for the heads in a picture."""

import logging
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from models.boxes import Floats, as_boxes, centres, sizes
from models.errors import GazelineError
from models.eyes.face import LEAST_SPAN_PX
from models.eyes.landmarker import Landmarker
from models.eyes.model import EyeGaze, EyeModel
from models.images import Image

log = logging.getLogger(__name__)

LEAST_HEAD_PX = 2 * LEAST_SPAN_PX  # no narrower head has its eyes far enough apart


class EyeReader:
    """Call it with a BGR picture and its heads' boxes, from one thread at a time."""

    def __init__(self, model: str | Path | EyeModel) -> None:
        self.model = model if isinstance(model, EyeModel) else EyeModel.load(Path(model))
        self._landmarker = Landmarker()
        self._checked: set[tuple[int, int]] = set()

    def __call__(self, image: Image, heads: ArrayLike) -> list[EyeGaze]:
        self.check(image)
        boxes = as_boxes(heads)
        return [self._read(image, boxes, index) for index in range(len(boxes))]

    def check(self, image: Image) -> None:
        """Whether the picture can be from the model's camera."""
        size = image.shape[1], image.shape[0]
        if size in self._checked or self.model.has_shape(size):
            return
        cause = "The pictures are {} x {}, and the eye model is for {} x {}".format(
            *size, *self.model.size
        )
        if self.model.gives == "screen":
            raise GazelineError(f"{cause}. Use the camera and size that it was recorded with.")
        log.warning("%s: angles off the centre are rougher, and there is no screen point.", cause)
        self._checked.add(size)

    def _read(self, image: Image, heads: Floats, index: int) -> EyeGaze:
        nothing = EyeGaze("no_face", tracker_verified=self.model.truth == "tracker")
        if sizes(heads[index])[0] * image.shape[1] < LEAST_HEAD_PX:
            return nothing._replace(flaw="small")
        if not (face := self._landmarker(image, heads[index])):
            return nothing
        # Where heads overlap, the face is that of the one whose box it fits best.
        middle = face.five.mean(0)
        misfits = np.linalg.norm((centres(heads) - middle) / sizes(heads), axis=1)
        return self.model(face) if misfits.argmin() == index else nothing
