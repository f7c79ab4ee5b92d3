"""Pivot calibration: the stylus's tip, from swinging the stylus while the tip stays put."""

import numpy as np
from scipy.spatial.transform import Rotation

from calibration.geometry.rigid import Array, rms, vector
from models.common.errors import GazelineError
from models.common.stored import Stored, Vector

LEAST_SWING_DEG = 5.0  # RMS, in the direction that was swung least
LEAST_SAMPLES = 20


class Stylus(Stored):
    tip_mm: Vector  # in the receiver's own axes
    residual_mm: float  # RMS distance of each sample's tip from the pivot
    error_mm: float  # the tip's standard error
    swing_deg: float


def fit_tip(positions_mm: Array, rotations: Rotation) -> Stylus:
    """Least squares for position + rotation x tip = pivot."""
    if len(positions_mm) < LEAST_SAMPLES:
        raise GazelineError("The stylus gave too few good samples; keep it near the transmitter.")
    matrices = rotations.as_matrix()
    system = (matrices - matrices.mean(0)).reshape(-1, 3)  # centring removes the pivot
    tip, _, _, strengths = np.linalg.lstsq(system, (positions_mm.mean(0) - positions_mm).ravel())
    swing_deg = float(np.degrees(strengths[-1] / np.sqrt(len(matrices))))
    if swing_deg < LEAST_SWING_DEG:
        raise GazelineError("The stylus swung too little: lean it well over, in every direction.")
    tips = positions_mm + rotations.apply(tip)
    residual_mm = rms(tips - tips.mean(0))
    error_mm = residual_mm * rms(1 / strengths)
    return Stylus(
        tip_mm=vector(tip), residual_mm=residual_mm, error_mm=error_mm, swing_deg=swing_deg
    )
