"""The object tracker's network: VitTrack, from OpenCV's model zoo.

It is run here and not through `cv2.TrackerVit`, which keeps one template and one place to itself,
and so cannot search elsewhere for something that it has lost.
"""

from typing import NamedTuple

import numpy as np

from models.catalogue import ModelFile, object_tracker_file
from models.common.boxes import Floats
from models.common.errors import GazelineError
from models.common.images import Image
from models.inference.session import Session

TEMPLATE_PX, SEARCH_PX, CELLS = 128, 256, 16
SEARCH_SIZES = 4  # the searched square's side, in sizes of the object; the template's is 2
SHAPES = {"template": [1, 3, TEMPLATE_PX, TEMPLATE_PX], "search": [1, 3, SEARCH_PX, SEARCH_PX]}
MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None] * 255
GAIN = 1 / np.array([0.229, 0.224, 0.225], np.float32)[:, None, None] / 255
HANN = np.outer(*[np.hanning(CELLS + 2)[1:-1]] * 2)


class Match(NamedTuple):
    box: Floats  # in fractions of the searched square
    score: float  # about 0.5 for the object, and under 0.3 for most else


class ObjectModel:
    """It keeps nothing from call to call. It is too small to gain from a GPU or a second thread."""

    def __init__(self) -> None:
        path = object_tracker_file()
        self.session = Session(ModelFile(path.name, path), None, "cpu", threads=1)
        if self.session.shapes != SHAPES:
            raise GazelineError(f"{path} is not OpenCV's VitTrack model.")

    def __call__(self, template: Image, search: Image) -> Match:
        """The best match in `search`, a square of `SEARCH_PX`. Its middle is preferred.

        `template` is a square of `TEMPLATE_PX` with the object in its middle half.
        """
        inputs = {"template": _normalised(template), "search": _normalised(search)}
        scores, sizes, offsets = self.session.run(["output1", "output2", "output3"], inputs)
        row, column = divmod(int((scores[0, 0] * HANN).argmax()), CELLS)
        middle = ((column, row) + offsets[0, :, row, column]) / CELLS
        half = sizes[0, :, row, column] / 2
        box = np.concatenate([middle - half, middle + half], dtype=np.float32)
        return Match(box, float(scores[0, 0, row, column]))


def _normalised(image: Image) -> Floats:
    planes = np.ascontiguousarray(image.transpose(2, 0, 1)[::-1], np.float32)
    planes -= MEAN
    planes *= GAIN
    return planes[None]
