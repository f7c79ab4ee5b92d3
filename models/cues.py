"""What a head alone says about its gaze, as a row of seven numbers.

The first three are the line of sight, as `Gaze.direction`, times the concentration of a von
Mises-Fisher distribution. The rest are the logits of `KINDS`. The mean of two rows is a row too.
"""

from typing import Literal, get_args

import numpy as np

from models.common.boxes import Floats

Kind = Literal["camera", "out_of_frame", "other", "person"]
KINDS: tuple[Kind, ...] = get_args(Kind)
CUES = 3 + len(KINDS)
MIRROR = np.array([-1] + [1] * (CUES - 1), np.float32)  # times a row, the mirrored head's
INTO_LENS = np.array([0, 0, -1], np.float32)


def directions(cues: Floats) -> Floats:
    """Unit vectors, [n, 3]."""
    vectors = cues[:, :3] + np.float32(1e-6) * INTO_LENS
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
