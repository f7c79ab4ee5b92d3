"""Finding the subject, who is the largest head in the picture."""

from queue import SimpleQueue

import numpy as np

from calibration.eyes.threads import WORKERS
from models.common.boxes import Floats, areas, as_boxes
from models.common.images import Image
from models.defaults import DETECTOR_SIZE, HEAD_THRESHOLD
from models.eyes.face import Face
from models.eyes.landmarker import Landmarker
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
            # One pass: the box only frames a crop, which the landmarker reads both ways itself.
            if len(heads := detector.find(image, HEAD_THRESHOLD, [False], None).boxes):
                break
        heads = heads[np.argsort(-areas(heads))]
        return heads[areas(heads) >= RIVAL * areas(heads[:1])]


class FaceFinder:
    """Several threads can use it at once."""

    def __init__(self) -> None:
        self._landmarkers: SimpleQueue[Landmarker] = SimpleQueue()
        for _ in range(WORKERS):
            self._landmarkers.put(landmarker := Landmarker())
        self._heads = NearestHeads()
        self.landmarker_sha256, self.detector_sha256 = landmarker.sha256, self._heads.sha256

    def faces(self, image: Image) -> list[Face]:
        """The nearest first. A picture of a face alone may have no head to be found."""
        found = [face for head in self._heads(image) if (face := self.in_head(image, head))]
        if not found and (whole := self.in_head(image, as_boxes([0, 0, 1, 1])[0])):
            return [whole]
        return found

    def subject(self, image: Image) -> Face | None:
        return next(iter(self.faces(image)), None)

    def in_head(self, image: Image, head: Floats) -> Face | None:
        landmarker = self._landmarkers.get()
        try:
            return landmarker(image, head)
        finally:
            self._landmarkers.put(landmarker)
