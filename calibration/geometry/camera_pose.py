"""Where the camera is, from a chessboard that it sees and that the stylus touches."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from calibration.geometry.lens import Lens, board_points
from calibration.geometry.rigid import Array, RigidTransform, fit_rigid, rms, vector
from calibration.geometry.screen import rectangle
from calibration.settings import Board
from models.common.stored import Stored, Vector


class CameraPose(Stored):
    position_mm: Vector  # in the tracker's frame
    rotation_vector: Vector  # turns the camera's axes to the tracker's; radians
    touch_residual_mm: float  # RMS, of the touches from the board's shape
    residual_px: float  # RMS, of the touched boards from the seen ones
    error_deg: float  # jackknife standard errors, leaving out each placement in turn
    error_mm: float

    def from_tracker(self) -> RigidTransform:
        rotation = Rotation.from_rotvec(self.rotation_vector)
        return RigidTransform(rotation, np.array(self.position_mm)).inverse()


class Placement(NamedTuple):
    pixels: Array  # every inner corner
    points_mm: Array  # the same corners in the tracker's frame
    residual_mm: float


def place_board(pixels: Array, touches_mm: Array, board: Board) -> Placement:
    """`touches_mm` are the four outermost inner corners, clockwise from the top left."""
    points = board_points(board)
    transform, residual_mm = fit_rigid(rectangle(*points[-1, :2]), touches_mm)
    return Placement(pixels, transform.apply(points), residual_mm)


def fit_camera(placements: Sequence[Placement], lens: Lens) -> CameraPose:
    """One PnP over all placements, at least three."""
    to_camera, residual_px = _solve(placements, lens)
    pose, count = to_camera.inverse(), len(placements)
    others = [
        _solve([*placements[:left_out], *placements[left_out + 1 :]], lens)[0].inverse()
        for left_out in range(count)
    ]
    turns = np.array([(other.rotation * pose.rotation.inv()).as_rotvec() for other in others])
    shifts = np.array([other.translation_mm for other in others])
    jackknife = np.sqrt(count - 1)
    return CameraPose(
        position_mm=vector(pose.translation_mm),
        rotation_vector=vector(pose.rotation.as_rotvec()),
        touch_residual_mm=rms([placement.residual_mm for placement in placements]),
        residual_px=residual_px,
        error_deg=jackknife * np.degrees(rms(turns - turns.mean(0))),
        error_mm=jackknife * rms(shifts - shifts.mean(0)),
    )


def _solve(placements: Sequence[Placement], lens: Lens) -> tuple[RigidTransform, float]:
    points = np.vstack([placement.points_mm for placement in placements])
    pixels = np.vstack([placement.pixels for placement in placements])
    problem = (points, pixels, lens.matrix, np.array(lens.distortion))
    _, turn, shift = cv2.solvePnP(*problem, flags=cv2.SOLVEPNP_SQPNP)
    turn, shift = cv2.solvePnPRefineLM(*problem, turn, shift)
    transform = RigidTransform(Rotation.from_rotvec(np.ravel(turn)), np.array(shift, float).ravel())
    return transform, rms(lens.project(transform.apply(points)) - pixels)
