"""Directions as yaw and pitch, in the camera's axes: x right, y down, z towards the subject."""

import math

from calibration.geometry.rigid import Array


def yaw_pitch_deg(direction: Array) -> tuple[float, float]:
    """Zero straight back along the camera's axis; positive to the picture's right, and up."""
    lateral, up, toward = direction[0], -direction[1], -direction[2]
    yaw, pitch = math.atan2(lateral, toward), math.atan2(up, math.hypot(lateral, toward))
    return math.degrees(yaw), math.degrees(pitch)


def roll_deg(normal: Array, leftward: Array) -> float:
    """A head's spin about its face normal: positive clockwise in the picture."""
    # The sine and the cosine, each times the cosine of the pitch.
    level = leftward[2] * normal[0] - leftward[0] * normal[2]
    return math.degrees(math.atan2(leftward[1], level))
