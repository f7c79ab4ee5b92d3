"""Finding the subject, who is the largest head in the picture."""

import numpy as np

from models.common.boxes import Floats, areas
from models.common.images import Image
from models.defaults import DETECTOR_SIZE
from models.inference.detector import HeadDetector

GLANCE_SIZE = 192  # enough for a head at a desk, in a sixth of the time
RIVAL = 0.5  # of the largest head's area


class NearestHeads:
    def __init__(self) -> None:
        sizes = (GLANCE_SIZE, DETECTOR_SIZE)
        self._detectors = [HeadDetector(device="cpu", threads=1, size=size) for size in sizes]
        self.sha256 = self._detectors[0].session.sha256

    def __call__(self, image: Image) -> Floats:
        """The largest first, then any that are nearly as large."""
        for detector in self._detectors:
            if len(heads := detector(image).boxes):
                break
        heads = heads[np.argsort(-areas(heads))]
        return heads[areas(heads) >= RIVAL * areas(heads[:1])]
