"""Which crosses the eyes can reach from a head's pose: the oculomotor range."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from calibration.geometry.head import FacePose
from calibration.geometry.rigid import Array, unit
from calibration.settings import Validity
from models.eyes.geometry import direction_of, yaw_pitch_deg

Point = tuple[float, float]
SWAY_DEG = 5.0  # a cross that is asked for stays within reach if the head turns this far off
LEAST_SPACING = 0.15  # between a moved cross and the others, in fractions of the screen
SPARE_PLACES = np.mgrid[5:96:5, 10:91:5].reshape(2, -1).T / 100


def is_within_reach(face: FacePose, targets_mm: Array, limits: Validity) -> NDArray[np.bool_]:
    """For one target or rows of them, in the same axes as `face`."""
    axes = np.array([face.leftward, np.cross(face.normal, face.leftward), face.normal])
    left, up, ahead = axes @ (targets_mm - face.eye_mm).T
    return np.asarray(
        (np.degrees(np.arctan2(np.hypot(left, up), ahead)) <= limits.max_eye_turn_deg)
        & (np.degrees(np.arctan2(np.abs(left), ahead)) <= limits.max_eye_yaw_deg)
        & (np.degrees(np.arctan2(up, np.hypot(left, ahead))) <= limits.max_eye_up_deg)
    )


def reachable_crosses(
    crosses: Sequence[Point],
    locate: Callable[[Array], Array],
    face: FacePose,
    yaw_deg: float,
    limits: Validity,
) -> list[Point]:
    """Each cross where it is if it can be reached, else at the nearest free place that can.

    The head is at `face`, in the camera's axes, and is to be held at `yaw_deg`. `locate` gives
    the points of fractions of the screen. Empty if no part of the screen is within reach.
    """
    pitch_deg = yaw_pitch_deg(face.normal)[1]
    normals = direction_of([[yaw_deg + sway, pitch_deg] for sway in (-SWAY_DEG, SWAY_DEG)])
    faces = [FacePose(face.eye_mm, n, unit(np.cross(n, [0, 1, 0]))) for n in normals]

    def reached(places: Array) -> NDArray[np.bool_]:
        return np.logical_and(*(is_within_reach(each, locate(places), limits) for each in faces))

    chosen = np.array(crosses, float)
    is_placed = reached(chosen)
    spare = np.vstack([SPARE_PLACES[reached(SPARE_PLACES)], chosen[is_placed]])
    if not len(spare):
        return []
    for index in np.flatnonzero(~is_placed):
        gaps = np.linalg.norm(spare[:, None] - chosen[is_placed], axis=2).min(1, initial=np.inf)
        free = spare[gaps >= min(LEAST_SPACING, gaps.max()) - 1e-9]
        chosen[index] = free[np.linalg.norm(free - chosen[index], axis=1).argmin()]
        is_placed[index] = True
    return [(x, y) for x, y in chosen.tolist()]
