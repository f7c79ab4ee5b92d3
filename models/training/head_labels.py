"""Model-labelling heads with a YOLO "wholebody25" teacher, for the detector to learn from."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from models.catalogue import ModelFile
from models.common.boxes import areas, as_boxes
from models.common.errors import GazelineError
from models.common.images import read_image
from models.common.terminal import track
from models.data.cases import HeadPhoto
from models.inference.session import Session

INPUT, HEAD_CLASS, GRID = "input_bgr", 7, (640, 480, 640, 480)


def label_heads(photos: Sequence[Path], teacher: Path) -> Iterator[HeadPhoto]:
    session = Session(ModelFile(teacher.name, teacher), None)
    if session.inputs != [INPUT]:
        raise GazelineError(f"{teacher} is not a wholebody25 model: its input is not {INPUT}.")
    for photo in track(photos, "Labelling"):
        pixels = read_image(photo).transpose(2, 0, 1)[None].astype(np.float32)
        rows = session.run(None, {INPUT: pixels})[0]  # batch, class, score, box
        boxes = as_boxes((rows[rows[:, 1] == HEAD_CLASS, 3:] / GRID).clip(0, 1))
        yield HeadPhoto(photo, boxes[areas(boxes) > 1e-6])
