"""Rotations as plain matrices, written apart from the geometry that they test."""

import math

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def turn(axis: str, degrees: float) -> Matrix:
    """A right-handed turn about "x", "y" or "z"."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    rows = {
        "x": [[1, 0, 0], [0, cos, -sin], [0, sin, cos]],
        "y": [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]],
        "z": [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]],
    }
    return np.array(rows[axis], float)


def turns(yaw: float, pitch: float, roll: float) -> Matrix:
    return turn("y", yaw) @ turn("x", pitch) @ turn("z", roll)


def from_angles(azimuth: float, elevation: float, roll: float) -> Matrix:
    return turn("z", azimuth) @ turn("y", elevation) @ turn("x", roll)


def quaternion_of(matrix: Matrix) -> Matrix:
    """Scalar first, with the sign of its largest part, so that it changes sign now and then."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix.tolist()
    products = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    row = products[products.diagonal().argmax()]
    return row / np.linalg.norm(row)


def angles_of(matrix: Matrix) -> list[float]:
    """Azimuth, elevation and roll, in degrees."""
    azimuth, roll = math.atan2(matrix[1, 0], matrix[0, 0]), math.atan2(matrix[2, 1], matrix[2, 2])
    elevation = -math.asin(np.clip(matrix[2, 0], -1, 1))
    return [math.degrees(angle) for angle in (azimuth, elevation, roll)]
