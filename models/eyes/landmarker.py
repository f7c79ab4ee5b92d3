"""Finding a head's face with MediaPipe's face landmarker."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from models.catalogue import named_or_fetched
from models.common.boxes import Box, Floats
from models.common.errors import GazelineError
from models.common.files import sha256_of
from models.common.images import Image, warp
from models.eyes.face import PARTS, Array, Face
from models.eyes.pupil import dark_shift
from models.mediapipe_tasks import Task, require_mediapipe

VARIABLE = "GAZELINE_FACE_LANDMARKER"
CROP_PX, CROP_HEADS = 320, 1.4
BLINKS = ("eyeBlinkLeft", "eyeBlinkRight")


def landmarker_file() -> Path:
    require_mediapipe()
    return named_or_fetched(VARIABLE, "heads", "mediapipe")


class Landmarker:
    """Reads each face twice at once, as it is and mirrored, and takes the mean.

    That cancels the network's own lean to one side, and how far the two differ shows a bad reading.
    """

    def __init__(self) -> None:
        path = landmarker_file()
        self.sha256, model = sha256_of(path), path.read_bytes()
        try:
            self._tasks = [
                Task("FaceLandmarker", model, output_face_blendshapes=True) for _ in "ab"
            ]
        except (RuntimeError, ValueError) as error:
            raise GazelineError(f"{path} is not MediaPipe's face_landmarker.task.") from error
        self._pool = ThreadPoolExecutor(1)

    def __call__(self, image: Image, head: Box | Floats) -> Face | None:
        size = image.shape[1], image.shape[0]
        low, high = np.reshape(head, (2, 2)) * size
        scale = CROP_PX / (CROP_HEADS * max(*(high - low), 1))
        shift = CROP_PX / 2 - scale * (low + high) / 2
        crop = warp(image, np.column_stack([scale * np.eye(2), shift]), CROP_PX, CROP_PX)
        other = self._pool.submit(_read, self._tasks[1], crop[:, ::-1])
        plain, mirrored = _read(self._tasks[0], crop), other.result()
        if not (plain and mirrored):
            return None
        readings = np.stack([plain[0], mirrored[0][:, ::-1] * [-1, 1, 1] + [CROP_PX, 0, 0]])
        readings = (readings - [*shift, 0]) / scale
        face = Face(readings.mean(0), size, (plain[1] + mirrored[1]) / 2)
        if (face.centre_px < low).any() or (face.centre_px > high).any():
            return None  # a neighbour's
        apart_px = np.linalg.norm(np.diff(readings[..., :2], axis=0), axis=-1).mean()
        return face._replace(
            doubt=float(apart_px / face.interocular_px), dark_shift=dark_shift(image, face)
        )


def _read(task: Task, crop: Image) -> tuple[Array, float] | None:
    found = task.detect(crop)
    if not found.face_landmarks:
        return None
    mesh = found.face_landmarks[0]
    parts = [
        [np.mean([(mesh[n].x, mesh[n].y, mesh[n].z) for n in side], axis=0) for side in sides]
        for sides in PARTS.values()
    ]
    blink = max(shape.score for shape in found.face_blendshapes[0] if shape.category_name in BLINKS)
    return CROP_PX * np.array(parts), blink
