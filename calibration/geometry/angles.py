"""A head's roll, in the camera's axes: x right, y down, z towards the subject."""

import math

from calibration.geometry.rigid import Array


def roll_deg(normal: Array, leftward: Array) -> float:
    """A head's spin about its face normal: positive clockwise in the picture."""
    # The sine and the cosine, each times the cosine of the pitch.
    level = leftward[2] * normal[0] - leftward[0] * normal[2]
    return math.degrees(math.atan2(leftward[1], level))
