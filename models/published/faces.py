"""MediaPipe's face detector, with each face grown to a head. It runs on the CPU, in MediaPipe."""

import io
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from models.boxes import Floats, as_boxes, centres, sizes
from models.errors import GazelineError
from models.images import Image
from models.inference.contracts import Inputs, Ranges, Results
from models.inference.session import Session

SUFFIXES = (".task", ".tflite")
VERSION = "0.10.33"  # later ones report their use to Google, and have no switch for it
BUNDLED = "face_detector.tflite"
LEAST_SCORE = 0.2
# A head's width and height, and how far its centre lies below the face's, in sides of a face:
# medians over 165 faces in GazeFollow's training photos, against model-labelled heads.
GROWTH, SHIFT = (1.2, 1.47), (0, -0.21)


class FaceSession(Session):
    """Gives `boxes` in fractions and `scores` for an `image`, as a graph would."""

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, np.ndarray]) -> list[Any]:
        import mediapipe

        rgb = np.ascontiguousarray(inputs["image"][..., ::-1])
        found = self._runtime.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, rgb)).detections
        boxes = (face.bounding_box for face in found)
        faces = as_boxes([(box.origin_x, box.origin_y, box.width, box.height) for box in boxes])
        faces[:, 2:] += faces[:, :2]
        scores = np.array([face.categories[0].score for face in found], np.float32)
        return [faces / np.tile(rgb.shape[1::-1], 2), scores]

    def _open(self, content: bytes, threads: int) -> Any:
        import zipfile

        from mediapipe.tasks.python import BaseOptions, vision

        if zipfile.is_zipfile(io.BytesIO(content)):  # the face landmarker's bundle
            content = zipfile.ZipFile(io.BytesIO(content)).read(BUNDLED)
        base = BaseOptions(model_asset_buffer=content)
        options = vision.FaceDetectorOptions(base, min_detection_confidence=LEAST_SCORE)
        detector = vision.FaceDetector.create_from_options(options)
        # It closes through a thread pool, which is gone by the time that `atexit` runs.
        threading._register_atexit(weakref.finalize(self, detector.close))  # type: ignore[attr-defined]
        return detector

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


def require_mediapipe() -> None:
    from importlib import metadata  # slow to import, and only this detector needs it

    remedy = f"`pip install mediapipe=={VERSION}`"
    try:
        installed = metadata.version("mediapipe")
    except metadata.PackageNotFoundError as error:
        raise GazelineError(f"This detector needs MediaPipe: {remedy}.") from error
    if installed != VERSION:
        raise GazelineError(
            f"MediaPipe {installed} is not the version known to send nothing to Google: {remedy}."
        )
