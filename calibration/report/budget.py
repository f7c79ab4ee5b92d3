"""How far the labels can be from the truth, part by part, from the recording's own residuals."""

import math
from collections import defaultdict

import numpy as np

from calibration.geometry.rigid import Array, rms
from calibration.recording.labels import Label
from calibration.recording.replay import Fitting
from calibration.rig import ReadyRig
from calibration.settings import EyeSettings

UNMEASURED_DELAY_MS = 80.0  # usual for a USB camera
STATIC_MM = 0.8  # the maker's accuracy within 76 cm, which no averaging improves
SPEED_FRAMES = 6
UNCHECKED_STRAIN = 0.01  # assumed where the screen's true size is not known


def columns(labels: list[Label], *names: str) -> Array:
    return np.array([[getattr(label, name) for name in names] for label in labels], float)


def error_budget(valid: list[Label], fittings: list[Fitting], eye: EyeSettings) -> dict[str, float]:
    """RMS degrees of gaze from each source. They are independent, so their squares add."""
    squares: dict[str, float] = defaultdict(float)
    for fitting in fittings:
        if labels := [label for label in valid if label.frame in fitting.frames]:
            for name, degrees in _budget(labels, fitting, eye).items():
                squares[name] += len(labels) * degrees**2
    return {name: math.sqrt(total / len(valid)) for name, total in squares.items()}


def _budget(valid: list[Label], fitting: Fitting, eye: EyeSettings) -> dict[str, float]:
    rig, head, check = fitting.rig, fitting.head, fitting.check
    eyes = columns(valid, "eye_x_mm", "eye_y_mm", "eye_z_mm")
    sights = columns(valid, "target_x_mm", "target_y_mm", "target_z_mm") - eyes
    distances = np.linalg.norm(sights, axis=1)
    # An error in no particular direction has two thirds of its square across the line of sight.
    deg_per_mm = math.degrees(math.sqrt(2 / 3) * rms(1 / distances))
    # Three receivers leave the fit three degrees of freedom, so its residual is the noise per axis.
    noise_mm = rms(columns(valid, "residual_mm"))
    # A hat check is the difference of two touches, and the eye centre the mean of two.
    aim_mm = rms(fitting.drifts_mm or [0]) / 2
    delay_ms = rig.delay.error_ms if rig.delay else UNMEASURED_DELAY_MS
    millimetres = {
        "Tracker noise": noise_mm * head.hat.noise_gain(head.landmarks.face(eye).eye_mm),
        "Tracker accuracy (the maker's figure)": STATIC_MM * math.sqrt(2),  # at eye and screen
        "Eye centre offset (assumed)": eye.error_mm,
        "Touches on the face": math.hypot(head.touch_error_mm, rig.stylus.error_mm, aim_mm),
        "Screen corners": max(rig.screen.residual_mm, check.screen_mm if check else 0),
        "Camera delay": _speed_mm_s(eyes, columns(valid, "time_s")) * delay_ms / 1000,
    }
    moved_deg = 0.0
    if check:  # a roll turns only what is off the camera's axis
        off_axis = rms(sights[:, :2] / distances[:, None])
        moved_deg = math.hypot(check.camera.aim_deg, check.camera.roll_deg * off_axis)
    return {name: mm * deg_per_mm for name, mm in millimetres.items()} | {
        "Camera pose": max(rig.camera.error_deg, moved_deg),
        "Lens axis": math.degrees(rig.lens.centre_error_px / rig.lens.focal_px[0]),
        # A field that stretches lengths by some share turns lines by about as many radians.
        "Bent field": math.degrees(_strain(rig)),
    }


def _strain(rig: ReadyRig) -> float:
    """At the screen, and at the boards, which stood around the subject's seat."""
    at_screen = UNCHECKED_STRAIN if rig.screen.strain is None else rig.screen.strain
    return math.hypot(at_screen, rig.camera.strain or 0)


def _speed_mm_s(eyes: Array, times_s: Array) -> float:
    """Over several frames, as the step from one to the next is mostly noise."""
    moves, spans_s = (values[SPEED_FRAMES:] - values[:-SPEED_FRAMES] for values in (eyes, times_s))
    return rms(moves / np.maximum(spans_s, 0.01)) if len(moves) else 0.0
