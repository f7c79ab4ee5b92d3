"""Naming a target from the chooser's probabilities."""

import numpy as np
from numpy.typing import NDArray

from models.common.boxes import Floats
from models.cues import KINDS
from models.defaults import LEAST_PROBABILITY

UNSURE = len(KINDS)
CALLS = (*KINDS, "unsure")


def likeliest(
    at_camera: Floats, in_frame: Floats, elsewhere: Floats, on_head: Floats
) -> tuple[NDArray[np.int64], Floats]:
    """Each row's place in `CALLS`, and its probability. `on_head` is of the likeliest head."""
    chances = np.column_stack([at_camera, 1 - in_frame - at_camera, elsewhere, on_head])
    best = chances.max(1)
    is_sure = best >= LEAST_PROBABILITY
    return np.where(is_sure, chances.argmax(1), UNSURE), best * is_sure
