"""Where the camera is, from a chessboard that it sees and that the stylus touches."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from calibration.geometry.lengths import rectangle
from calibration.geometry.lens import Lens, board_points
from calibration.geometry.rigid import Array, RigidTransform, fit_rigid, rms, vector
from calibration.settings import Board
from models.common.stored import Stored, Vector


class CameraPose(Stored):
    position_mm: Vector  # in the tracker's frame
    rotation_vector: Vector  # turns the camera's axes to the tracker's; radians
    touch_residual_mm: float  # RMS, of the touches from the board's shape
    residual_px: float  # RMS, of the touched boards from the seen ones
    error_deg: float  # jackknife standard errors, leaving out each placement in turn
    error_mm: float
    strain: float | None = None  # of `board_misfits`; earlier releases did not measure it

    def from_tracker(self) -> RigidTransform:
        rotation = Rotation.from_rotvec(self.rotation_vector)
        return RigidTransform(rotation, np.array(self.position_mm)).inverse()


class CameraShift(Stored):
    """How a board's picture differs from the one that the camera's stored pose predicts."""

    aim_deg: float
    roll_deg: float
    zoom: float  # the share by which it is too large


class Placement(NamedTuple):
    pixels: Array  # every inner corner
    points_mm: Array  # the same corners in the tracker's frame
    residual_mm: float


def place_board(pixels: Array, touches_mm: Array, board: Board) -> Placement:
    """`touches_mm` are the four outermost inner corners, clockwise from the top left."""
    transform, residual_mm = fit_rigid(rectangle(*board.size_mm), touches_mm)
    points = transform.apply(board_points(board))
    return Placement(pixels, points, residual_mm)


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
        strain=board_misfits(placements, lens)[1],
    )


def board_misfits(placements: Sequence[Placement], lens: Lens) -> tuple[Array, float]:
    """The tracker's lengths against the camera's, which knows each board's place by its squares.

    After a rigid fit of the one to the other: each board's RMS distance in millimetres, and the
    strain, which is that of them all as a share of their spread.
    """
    touched = np.vstack([placement.points_mm for placement in placements])
    seen = np.vstack([_solve([each], lens)[0].apply(each.points_mm) for each in placements])
    transform, misfit_mm = fit_rigid(seen, touched)
    boards = np.split(transform.apply(seen) - touched, len(placements))
    return np.array([*map(rms, boards)]), misfit_mm / rms(seen - seen.mean(0))


def camera_shift(placement: Placement, pose: CameraPose, lens: Lens) -> CameraShift:
    """A similarity fit in the picture, with pixels as complex numbers."""
    predicted = lens.project(pose.from_tracker().apply(placement.points_mm))
    expected, seen = (pixels @ [1, 1j] for pixels in (predicted, placement.pixels))
    arms = expected - expected.mean()
    factor = np.vdot(arms, seen) / np.vdot(arms, arms)
    return CameraShift(
        aim_deg=np.degrees(abs(seen.mean() - expected.mean()) / lens.focal_px[0]),
        roll_deg=np.angle(factor, deg=True),
        zoom=abs(factor) - 1,
    )


def _solve(placements: Sequence[Placement], lens: Lens) -> tuple[RigidTransform, float]:
    points = np.vstack([placement.points_mm for placement in placements])
    pixels = np.vstack([placement.pixels for placement in placements])
    problem = (points, pixels, lens.matrix, np.array(lens.distortion))
    _, turn, shift = cv2.solvePnP(*problem, flags=cv2.SOLVEPNP_SQPNP)
    turn, shift = cv2.solvePnPRefineLM(*problem, turn, shift)
    transform = RigidTransform(Rotation.from_rotvec(np.ravel(turn)), np.array(shift, float).ravel())
    return transform, rms(lens.project(transform.apply(points)) - pixels)
