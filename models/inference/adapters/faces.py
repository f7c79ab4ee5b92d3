"""MediaPipe's face detector, with each face grown to a head. It runs on the CPU, in MediaPipe."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from models.common.boxes import Floats, as_boxes, centres, sizes
from models.common.images import Image
from models.inference.contracts import Inputs, Ranges, Results
from models.inference.session import Session
from models.mediapipe_tasks import Task

SUFFIXES = (".task", ".tflite")
BUNDLED = "face_detector.tflite"
LEAST_SCORE = 0.2
# A head's width and height, and how far its centre lies below the face's, in sides of a face:
# medians over 165 faces in GazeFollow's training photos, against model-labelled heads.
GROWTH, SHIFT = (1.2, 1.47), (0, -0.21)


class FaceSession(Session):
    """Gives `boxes` in fractions and `scores` for an `image`, as a graph would."""

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, np.ndarray]) -> list[Any]:
        found = self._runtime.detect(inputs["image"]).detections
        boxes = (face.bounding_box for face in found)
        faces = as_boxes([(box.origin_x, box.origin_y, box.width, box.height) for box in boxes])
        faces[:, 2:] += faces[:, :2]
        scores = np.array([face.categories[0].score for face in found], np.float32)
        return [faces / np.tile(inputs["image"].shape[1::-1], 2), scores]

    def _open(self, content: bytes, threads: int) -> Any:
        import zipfile

        if zipfile.is_zipfile(io.BytesIO(content)):  # the face landmarker's bundle
            content = zipfile.ZipFile(io.BytesIO(content)).read(BUNDLED)
        return Task("FaceDetector", content, min_detection_confidence=LEAST_SCORE)

    def _describe(self) -> None:
        self.inputs, self.outputs = ["image"], ["boxes", "scores"]


class Faces:
    def __init__(self) -> None:
        self.outputs = ["boxes", "scores"]
        self.ranges: Ranges = {}

    def inputs(self, image: Image) -> Inputs:
        return {"image": image}

    def candidates(self, inputs: Inputs, results: Results, least: float) -> tuple[Floats, Floats]:
        faces, scores = (values[results[1] >= least] for values in results)
        middle, half = centres(faces) + sizes(faces) * SHIFT, sizes(faces) * GROWTH / 2
        return as_boxes(np.hstack([middle - half, middle + half]).clip(0, 1)), scores
