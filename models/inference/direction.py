"""Running the direction network.

It takes `crops` [1, side, side, 3] as BGR bytes, and gives `cues` [1, 7] and `is_head` [1].
"""

from pathlib import Path

import numpy as np

from models.catalogue import Device, find_model
from models.common.boxes import Floats
from models.common.images import Image
from models.cues import MIRROR, directions
from models.inference.contracts import Inputs, ParityCheck, Results, sample_photos
from models.inference.crops import TIGHT, head_crops
from models.inference.gaze import SAMPLE_HEADS
from models.inference.mirror import leans_left, mirror_boxes, mirror_image
from models.inference.session import Session

OUTPUTS = ["cues", "is_head"]


class DirectionModel:
    """Heads go one by one: a batch would share one scale of integers, and so affect each other."""

    def __init__(self, model: str | Path = "builtin", device: Device = "auto", threads: int = 0):
        file = find_model("direction", model)
        self.session = Session(file, "direction", device, threads, _parity_check)

    def __call__(self, image: Image, head: Floats, mirrored: bool = False) -> Floats:
        """One head's row of `models.cues`. `mirrored` shows the network its mirror image."""
        crop = _crop(self.session, image, head)
        cues = self.session.run(
            OUTPUTS, {"crops": (mirror_image(crop) if mirrored else crop)[None]}
        )
        return np.asarray(cues[0][0] * (MIRROR if mirrored else 1), np.float32)

    def is_head(self, image: Image, box: Floats) -> float:
        """The probability that a box holds a head; the same for its mirror image."""
        crop = _crop(self.session, image, box)
        crop = mirror_image(crop) if leans_left(crop) else crop
        return float(self.session.run(OUTPUTS, {"crops": crop[None]})[1][0])

    def both_ways(self, image: Image, heads: Floats) -> Floats:
        """Each head's mean cues, as it is and mirrored."""
        views = (image, heads), (mirror_image(image), mirror_boxes(heads))
        plain, mirrored = (np.stack([self(seen, head) for head in boxes]) for seen, boxes in views)
        return np.asarray((plain + mirrored * MIRROR) / 2, np.float32)


def _crop(session: Session, image: Image, head: Floats) -> Image:
    return np.asarray(head_crops(image, head[None], session.info["crop_side"], TIGHT)[0])


def _parity_check(session: Session) -> ParityCheck:
    pairs = zip(sample_photos(), SAMPLE_HEADS, strict=False)
    return ParityCheck(OUTPUTS, [[{"crops": _crop(session, *pair)[None]} for pair in pairs]], _turn)


def _turn(inputs: Inputs, expected: Results, found: Results) -> float:
    """How far the line of sight has turned, as a share of half a turn."""
    cosine = (directions(expected[0]) * directions(found[0])).sum()
    return float(np.arccos(np.clip(cosine, -1, 1)) / np.pi)
