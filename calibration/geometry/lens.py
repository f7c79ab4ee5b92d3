"""The camera's intrinsics, from pictures of a chessboard (Zhang's method)."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from calibration.geometry.rigid import Array
from calibration.settings import Board
from models.common.errors import GazelineError
from models.common.images import Image
from models.eyes.geometry import Intrinsics

LEAST_VIEWS = 5
LEAST_TILT_DEG = 15.0  # between two views; parallel boards say nothing of the focal length
SEARCH = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
REFINING = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_MAX_ITER, 40, 0.001)


class Lens(Intrinsics):
    views: int
    residual_px: float  # RMS
    focal_error_px: float  # standard errors
    centre_error_px: float

    def project(self, points_mm: Array) -> Array:
        """Pixels, for points in the camera's axes."""
        still, points = np.zeros(3), points_mm.reshape(-1, 1, 3)
        pixels = cv2.projectPoints(points, still, still, self.matrix, np.array(self.distortion))[0]
        return np.asarray(pixels, float).reshape(-1, 2)

    def check_size(self, image: Image) -> None:
        if (size := image.shape[1::-1]) != self.size:
            raise GazelineError(
                "The camera gives {} x {}, but was calibrated at {} x {}. Set that size under "
                "[camera], or calibrate it again.".format(*size, *self.size)
            )


def board_points(board: Board) -> Array:
    """The inner corners, row by row."""
    rows, columns = np.mgrid[: board.rows, : board.columns].reshape(2, -1)
    return board.square_mm * np.column_stack([columns, rows, np.zeros(len(rows))])


def find_corners(image: Image, board: Board) -> Array | None:
    """The inner corners in pixels. For a level board, the first is the picture's top left one."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    found, corners = cv2.findChessboardCorners(grey, (board.columns, board.rows), flags=SEARCH)
    if not found:
        return None
    grid = corners.reshape(board.rows, board.columns, 2)
    spacing = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    reach = int(np.clip(spacing / 3, 2, 11))  # a wider window would take in the next corner
    corners = cv2.cornerSubPix(grey, corners, (reach, reach), (-1, -1), REFINING)
    grid = corners.reshape(grid.shape)
    grid = grid[:, ::-1] if grid[0, 0, 0] > grid[0, -1, 0] else grid
    grid = grid[::-1] if grid[0, 0, 1] > grid[-1, 0, 1] else grid
    return np.array(grid, float).reshape(-1, 2)


def fit_lens(views: Sequence[Array], size: tuple[int, int], board: Board) -> Lens:
    if len(views) < LEAST_VIEWS:
        raise GazelineError(
            f"A board of {board.columns} x {board.rows} inner corners is in {len(views)} of the "
            f"pictures, and {LEAST_VIEWS} are needed. Count the points where four squares meet."
        )
    residual, matrix, distortion, turns, _, errors, _, _ = cv2.calibrateCameraExtended(
        [board_points(board).astype(np.float32)] * len(views),
        [view.astype(np.float32) for view in views],
        size,
        np.eye(3),
        np.zeros(5),
    )
    normals = Rotation.from_rotvec(np.reshape(turns, (-1, 3))).apply([0, 0, 1])
    tilted = np.abs(normals @ normals.T).min() < np.cos(np.radians(LEAST_TILT_DEG))
    errors = np.ravel(errors)
    if not tilted or not np.isfinite(errors[:4]).all():
        raise GazelineError("The board faces the same way in every picture: tilt it, up to 40°.")
    return Lens(
        size=size,
        focal_px=(matrix[0, 0], matrix[1, 1]),
        centre_px=(matrix[0, 2], matrix[1, 2]),
        distortion=np.ravel(distortion).tolist(),
        views=len(views),
        residual_px=residual,
        focal_error_px=errors[:2].max(),
        centre_error_px=np.hypot(*errors[2:4]),
    )
