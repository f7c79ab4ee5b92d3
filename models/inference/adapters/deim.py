"""The DEIMv2 "wholebody34" detectors, for their heads.

The graph takes `input_bgr` [1, 3, height, width] from 0 to 255. It gives [1, queries, 6]: class,
x1, y1, x2, y2 in fractions, and score.
"""

import re

import cv2

from models.common.boxes import Floats, as_boxes
from models.common.images import Image
from models.inference.adapters.gazelle import planes, size_of
from models.inference.contracts import Inputs, Ranges, Results
from models.inference.session import Session

IMAGE, HEAD_CLASS = "input_bgr", 7


class Deim:
    def __init__(self, session: Session) -> None:
        self.outputs = session.outputs
        self.ranges: Ranges = {}
        # The graph would stretch any picture to the size that ends its file's name, by nearest
        # pixel. Doing that first gives the GPU one shape to prepare for.
        shape = session.shapes[IMAGE]
        if None in shape[2:] and (named := re.search(r"_(\d+)x(\d+)$", session.model.path.stem)):
            shape = [1, 3, *map(int, named.groups())]
        self._size = size_of(shape)

    @staticmethod
    def suits(session: Session) -> bool:
        ranks = [len(shape) for shape in (*session.shapes.values(), *session.output_shapes)]
        return session.inputs == [IMAGE] and ranks == [4, 3]

    def inputs(self, image: Image) -> Inputs:
        return {IMAGE: planes(image, self._size, cv2.INTER_NEAREST)}

    def candidates(self, inputs: Inputs, results: Results, least: float) -> tuple[Floats, Floats]:
        rows = results[0][0]
        rows = rows[(rows[:, 0] == HEAD_CLASS) & (rows[:, 5] >= least)]
        return as_boxes(rows[:, 1:5].clip(0, 1)), rows[:, 5]
