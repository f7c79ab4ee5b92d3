"""Measuring a subject under the hat, and checking later that the hat has stayed in place."""

import logging

import numpy as np

from calibration.cues import Cue
from calibration.geometry.head import FacePoints, Hat, Head, fit_hat
from calibration.geometry.pivot import Stylus
from calibration.geometry.rigid import rms, vector
from calibration.lab import Lab
from calibration.settings import HAT
from calibration.setup.touch import LEAST_SAMPLES, as_mistake, retried, too_few_samples, touch

log = logging.getLogger(__name__)

HAT_S, HAT_MOMENTS = 1.0, 30
PLACES = {
    "forehead": "the middle of the forehead",
    "left_cheek": "the front of the subject's left cheekbone",
    "right_cheek": "the front of the subject's right cheekbone",
    "left_rim": "the bony rim beside the outer corner of the subject's closed left eye",
    "right_rim": "the bony rim beside the outer corner of the subject's closed right eye",
    "nose_bridge": "the mark on the bridge of the nose",
}
FOR_SUBJECT = {
    "forehead": "Your forehead",
    "left_cheek": "Your left cheek",
    "right_cheek": "Your right cheek",
    "left_rim": "Please close your eyes. The bone beside your left eye",
    "right_rim": "Please keep your eyes closed. The bone beside your right eye",
    "nose_bridge": "The bridge of your nose",
}


def measure_head(lab: Lab, stylus: Stylus) -> Head:
    def attempt() -> Head:
        hat = _hat(lab)
        touches = {place: touch(lab, _cue(place), stylus, hat) for place in PLACES}
        landmarks = FacePoints(
            **{place: vector(found.point_mm) for place, found in touches.items()}
        )
        as_mistake(landmarks.check)
        error_mm = rms([found.error_mm for found in touches.values()])
        return Head(hat=hat, landmarks=landmarks, touch_error_mm=error_mm)

    head = retried(lab, attempt)
    log.info("Subject measured, each point to %.1f mm.", head.touch_error_mm)
    return head


def hat_drift_mm(lab: Lab, stylus: Stylus, head: Head) -> float:
    """How far the nose has moved under the hat. The receivers cannot see the hat slip as a whole.

    A bad touch should not cost a block, so a large drift is measured a second time.
    """

    def drift_mm(preface: str) -> float:
        found = touch(lab, _cue("nose_bridge", preface), stylus, head.hat)
        return float(np.linalg.norm(found.point_mm - head.landmarks.nose_bridge))

    first_mm = drift_mm("Hat check. ")
    if first_mm <= lab.settings.validity.max_drift_mm:
        return first_mm
    return min(first_mm, drift_mm(f"That was {first_mm:.0f} mm off, so once more. "))


def _cue(place: str, preface: str = "") -> Cue:
    text = f"{preface}Touch {PLACES[place]}, and press."
    return Cue("touch", text, place, for_subject=f"{FOR_SUBJECT[place]} will be touched gently.")


def _hat(lab: Lab) -> Hat:
    text = "Seat the subject, with the hat firmly on. Then press the button."
    lab.confirm(Cue("confirm", text, for_subject="Please sit comfortably, and face the screen."))
    limits = lab.settings.validity
    times_s = np.linspace(*lab.watch(HAT_S), HAT_MOMENTS)
    readings = (lab.history.at(HAT, time_s, limits.max_gap_s) for time_s in times_s)
    moments = [found[:2] for found in readings if found and not (found.error or found.jumping)]
    if len(moments) < LEAST_SAMPLES:
        raise too_few_samples(lab, "hat", times_s[0])
    return as_mistake(lambda: fit_hat(moments))
