"""A head, followed by three receivers on a hat.

The hat's frame is the tracker's frame as it was when the hat was measured.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from calibration.geometry.rigid import (
    Array,
    RigidTransform,
    fit_rigid,
    least_height_mm,
    rms,
    unit,
    vector,
)
from calibration.settings import EyeSettings, Validity
from models.common.errors import GazelineError
from models.common.stored import Stored, Vector

LEAST_SPREAD_MM = 40.0
LEAST_FACE_MM = 25.0
BIOCULAR_MM = (60.0, 140.0)  # at the outer rims, from a small child to a large adult


class HatPose(NamedTuple):
    transform: RigidTransform  # from the hat's frame to the tracker's
    residual_mm: float
    twist_deg: float  # the most that a receiver's own orientation disagrees

    def is_rigid(self, limits: Validity) -> bool:
        return self.residual_mm <= limits.max_residual_mm and self.twist_deg <= limits.max_twist_deg


class Hat(Stored):
    positions_mm: list[Vector]
    rotation_vectors: list[Vector]

    def locate(self, positions_mm: Array, rotations: Rotation) -> HatPose:
        transform, residual_mm = fit_rigid(np.array(self.positions_mm), positions_mm)
        expected = transform.rotation * Rotation.from_rotvec(self.rotation_vectors)
        twist = (rotations * expected.inv()).magnitude().max()
        return HatPose(transform, residual_mm, float(np.degrees(twist)))

    def noise_gain(self, point_mm: Array) -> float:
        """RMS error at a point, for unit noise on each axis of each receiver."""
        centre = np.mean(self.positions_mm, axis=0)
        arms = np.array(self.positions_mm) - centre
        inertia = np.square(arms).sum() * np.eye(3) - arms.T @ arms
        lever = np.cross(np.eye(3), point_mm - centre)
        return float(np.sqrt(3 / len(arms) + np.trace(lever @ np.linalg.inv(inertia) @ lever.T)))


def fit_hat(moments: Sequence[tuple[Array, Rotation]]) -> Hat:
    """The mean shape of the receivers over several moments, between which the head may move."""
    first = moments[0][0]
    if (spread_mm := least_height_mm(first)) < LEAST_SPREAD_MM:
        raise GazelineError(
            f"The hat's receivers are within {spread_mm:.0f} mm of a line. "
            f"Spread them into a triangle at least {LEAST_SPREAD_MM:.0f} mm high."
        )
    shapes, turns = [], []
    for positions, rotations in moments:
        back = fit_rigid(positions, first)[0]
        shapes.append(back.apply(positions))
        turns.append(back.rotation * rotations)
    means = [Rotation.concatenate([turn[n] for turn in turns]).mean() for n in range(len(first))]
    return Hat(
        positions_mm=[vector(position) for position in np.mean(shapes, axis=0)],
        rotation_vectors=[vector(mean.as_rotvec()) for mean in means],
    )


class FacePose(NamedTuple):
    eye_mm: Array  # midway between the centres of the eyeballs
    normal: Array  # out of the face
    leftward: Array  # to the subject's left

    def moved(self, transform: RigidTransform) -> "FacePose":
        eye, normal, leftward = transform.rotation.apply(np.array(self))
        return FacePose(eye + transform.translation_mm, normal, leftward)


class FacePoints(Stored):
    """Touched points, in the hat's frame. Left and right are the subject's."""

    forehead: Vector
    left_cheek: Vector
    right_cheek: Vector
    left_rim: Vector
    right_rim: Vector
    nose_bridge: Vector

    def face(self, eye: EyeSettings) -> FacePose:
        top, left, right = np.array([self.forehead, self.left_cheek, self.right_cheek])
        normal = unit(np.cross(right - top, left - top))
        up = unit(np.cross(normal, np.subtract(self.left_rim, self.right_rim)))
        between = np.add(self.left_rim, self.right_rim) / 2
        centre = between + eye.ahead_mm * normal + eye.above_mm * up
        return FacePose(centre, normal, np.cross(up, normal))

    def check(self) -> None:
        biocular_mm = rms([np.subtract(self.left_rim, self.right_rim)])
        if not BIOCULAR_MM[0] <= biocular_mm <= BIOCULAR_MM[1]:
            raise GazelineError(f"The points beside the eyes are {biocular_mm:.0f} mm apart.")
        plane = np.array([self.forehead, self.left_cheek, self.right_cheek])
        if least_height_mm(plane) < LEAST_FACE_MM:
            raise GazelineError("The points on the forehead and cheeks are nearly in a line.")
        face = self.face(EyeSettings(ahead_mm=0))
        outward = face.normal @ (self.nose_bridge - face.eye_mm)
        if outward <= 0 or face.leftward @ (plane[1] - plane[2]) <= 0:
            raise GazelineError("Left and right seem swapped: they are the subject's own.")


class Head(Stored):
    """One subject in one fitting of the hat."""

    hat: Hat
    landmarks: FacePoints
    touch_error_mm: float  # the standard error of a touched point
