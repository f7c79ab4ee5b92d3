"""How far the labels can be from the truth, part by part, from the recording's own residuals."""

import math

import numpy as np

from calibration.geometry.head import Head
from calibration.geometry.rigid import Array, rms
from calibration.recording.labels import Label
from calibration.rig import ReadyRig
from calibration.settings import EyeSettings

UNMEASURED_DELAY_MS = 80.0  # usual for a USB camera
STATIC_MM = 0.8  # the maker's accuracy within 76 cm, which no averaging improves
SPEED_FRAMES = 6


def columns(labels: list[Label], *names: str) -> Array:
    return np.array([[getattr(label, name) for name in names] for label in labels], float)


def error_budget(
    valid: list[Label], rig: ReadyRig, head: Head, eye: EyeSettings
) -> dict[str, float]:
    """RMS degrees of gaze from each source. They are independent, so their squares add."""
    eyes = columns(valid, "eye_x_mm", "eye_y_mm", "eye_z_mm")
    targets = columns(valid, "target_x_mm", "target_y_mm", "target_z_mm")
    # An error in no particular direction has two thirds of its square across the line of sight.
    deg_per_mm = math.degrees(math.sqrt(2 / 3) * rms(1 / np.linalg.norm(targets - eyes, axis=1)))
    # Three receivers leave the fit three degrees of freedom, so its residual is the noise per axis.
    noise_mm = rms(columns(valid, "residual_mm"))
    delay_ms = rig.delay.error_ms if rig.delay else UNMEASURED_DELAY_MS
    millimetres = {
        "Tracker noise": noise_mm * head.hat.noise_gain(head.landmarks.face(eye).eye_mm),
        "Tracker accuracy (the maker's figure)": STATIC_MM * math.sqrt(2),  # at eye and screen
        "Eye centre offset (assumed)": eye.error_mm,
        "Touches on the face": math.hypot(head.touch_error_mm, rig.stylus.error_mm),
        "Screen corners": rig.screen.residual_mm,
        "Camera delay": _speed_mm_s(eyes, columns(valid, "time_s")) * delay_ms / 1000,
    }
    axis_deg = math.degrees(rig.lens.centre_error_px / rig.lens.focal_px[0])
    camera = {"Camera pose": rig.camera.error_deg, "Lens axis": axis_deg}
    return {name: mm * deg_per_mm for name, mm in millimetres.items()} | camera


def _speed_mm_s(eyes: Array, times_s: Array) -> float:
    """Over several frames, as the step from one to the next is mostly noise."""
    moves, spans_s = (values[SPEED_FRAMES:] - values[:-SPEED_FRAMES] for values in (eyes, times_s))
    return rms(moves / np.maximum(spans_s, 0.01)) if len(moves) else 0.0
