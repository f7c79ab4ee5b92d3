"""Eye gaze for the heads in a picture."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from models.common.boxes import Floats, as_boxes, centres, sizes
from models.common.errors import GazelineError
from models.common.images import Image
from models.eyes.face import LEAST_INTEROCULAR_PX, Face, Flaw
from models.eyes.landmarker import Landmarker
from models.eyes.lids import Lids
from models.eyes.model import EyeGaze, EyeModel

log = logging.getLogger(__name__)

LEAST_HEAD_PX = 2 * LEAST_INTEROCULAR_PX  # no narrower head has its eyes far enough apart
LASTING, REST_S = ("no_face", "small", "turned"), 0.2  # such a head is not read on every frame


class EyeReader:
    """Call it with a BGR picture and its heads' boxes, from one thread at a time."""

    def __init__(self, model: str | Path | EyeModel) -> None:
        self.model = model if isinstance(model, EyeModel) else EyeModel.load(Path(model))
        self._landmarker = Landmarker()
        self._checked: set[tuple[int, int]] = set()
        self.reset()

    def reset(self) -> None:
        """Forget everyone, as before another video."""
        self._lids = Lids()
        self._resting: dict[int | None, tuple[float, Flaw]] = {}  # since when, and why

    def __call__(
        self, image: Image, heads: ArrayLike, ids: Sequence[int] = (), time_s: float = 0.0
    ) -> list[EyeGaze]:
        """For video, give the heads' `ids` and the time: then half a blink is caught too."""
        self.check(image)
        boxes = as_boxes(heads)
        self._resting = {
            n: rest for n, rest in self._resting.items() if 0 <= time_s - rest[0] < REST_S
        }
        people: Sequence[int | None] = ids if len(ids) else [None] * len(boxes)
        return [self._read(image, boxes, row, people[row], time_s) for row in range(len(boxes))]

    def check(self, image: Image) -> None:
        """Whether the picture can be from the model's camera."""
        size = image.shape[1], image.shape[0]
        if size in self._checked or self.model.has_shape(size):
            return
        cause = "The pictures are {} x {}, and the eye model is for {} x {}".format(
            *size, *self.model.size
        )
        if self.model.gives == "screen":
            raise GazelineError(f"{cause}. Use its camera, and set that size under [camera].")
        log.warning("%s: angles off the centre are rougher, and there is no screen point.", cause)
        self._checked.add(size)

    def _read(
        self, image: Image, heads: Floats, index: int, person: int | None, time_s: float
    ) -> EyeGaze:
        if person in self._resting:
            return self.model.withheld(self._resting[person][1])
        face = self._face(image, heads, index)
        flaw = face.flaw() if isinstance(face, Face) else face
        if flaw:
            if person is not None and flaw in LASTING:
                self._resting[person] = time_s, flaw
            return self.model.withheld(flaw)
        assert isinstance(face, Face)
        if person is not None and self._lids.have_dropped(person, face.blink, time_s):
            return self.model.withheld("blink")
        return self.model(face)

    def _face(self, image: Image, heads: Floats, index: int) -> Face | Flaw:
        if sizes(heads[index])[0] * image.shape[1] < LEAST_HEAD_PX:
            return "small"
        if not (face := self._landmarker(image, heads[index])):
            return "no_face"
        # Where heads overlap, the face is that of the one whose box it fits best.
        middle = face.five.mean(0)
        misfits = np.linalg.norm((centres(heads) - middle) / sizes(heads), axis=1)
        return face if misfits.argmin() == index else "no_face"
