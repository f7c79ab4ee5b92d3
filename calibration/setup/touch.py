"""Measuring a point with the stylus, and trying a step again when it went wrong."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from calibration.cues import Cue
from calibration.geometry.head import Hat
from calibration.geometry.pivot import Stylus
from calibration.geometry.rigid import Array, rms
from calibration.lab import Lab
from calibration.settings import HAT, STYLUS
from models.common.errors import GazelineError

T = TypeVar("T")

TOUCH_S = 0.5
LEAST_SAMPLES = 8
MOST_MISMATCHES = 3
METAL = (
    "metal is bending the field there. Move the metal away or the transmitter nearer, "
    "and run `gazeline-calibrate rig --redo camera --redo screen`."
)
MOST_WANDER_MM = 3.0  # between the two halves of a touch


class Mistake(GazelineError):
    """A measurement that the operator can simply make again."""


class Mismatch(Mistake):
    """One that disagrees with what is known. If that lasts, the lab itself is at fault."""


class Touch(NamedTuple):
    point_mm: Array
    error_mm: float


class Trace(NamedTuple):
    times_s: Array
    positions_mm: Array
    rotations: Rotation


def retried(lab: Lab, step: Callable[[], T]) -> T:
    mismatches = 0
    while True:
        try:
            return step()
        except Mistake as mistake:
            mismatches += isinstance(mistake, Mismatch)
            if mismatches == MOST_MISMATCHES:
                raise GazelineError(str(mistake)) from mistake
            lab.confirm(Cue("confirm", f"{mistake} Press the button to try again."))


def as_mistake(fit: Callable[[], T]) -> T:
    """Runs a fit, and turns its refusal of the data into a Mistake, which is tried again."""
    try:
        return fit()
    except GazelineError as error:
        raise Mistake(error) from error


def too_few_samples(lab: Lab, what: str, since_s: float) -> Mistake:
    cause = "; ".join(lab.history.faults(since_s)) or "Keep it near the transmitter"
    return Mistake(f"The {what} gave too few good samples. {cause}.")


def trace(lab: Lab, start_s: float, end_s: float) -> Trace:
    """The stylus's good samples between those times."""
    samples = lab.history.between(STYLUS, start_s, end_s)
    good = [sample for sample in samples if not (sample.is_faulty or sample.continuity.jumping)]
    if len(good) < LEAST_SAMPLES:
        raise too_few_samples(lab, "stylus", start_s)
    return Trace(
        np.array([sample.time_s for sample in good]),
        np.array([sample.record.position_mm for sample in good]),
        Rotation.from_quat([sample.record.quaternion_wxyz for sample in good], scalar_first=True),
    )


def touch(lab: Lab, cue: Cue, stylus: Stylus, hat: Hat | None = None) -> Touch:
    """In the tracker's frame; or, given a hat, in the hat's, so that the head may move."""

    def attempt() -> Touch:
        lab.confirm(cue)
        times_s, positions_mm, rotations = trace(lab, *lab.watch(TOUCH_S))
        tips = positions_mm + rotations.apply(stylus.tip_mm)
        if hat:
            tips = _on_head(lab, hat, times_s, tips)
        half = len(tips) // 2
        if np.linalg.norm(tips[:half].mean(0) - tips[half:].mean(0)) > MOST_WANDER_MM:
            raise Mistake("The tip moved. Hold it still for a second after pressing.")
        return Touch(tips.mean(0), rms(tips - tips.mean(0)) / np.sqrt(len(tips) - 1))

    return retried(lab, attempt)


def _on_head(lab: Lab, hat: Hat, times_s: Array, tips_mm: Array) -> Array:
    points = []
    for time_s, tip in zip(times_s, tips_mm, strict=True):
        found = lab.history.at(HAT, time_s, lab.settings.validity.max_gap_s)
        if found and not (found.error or found.jumping):
            points.append(
                hat.locate(found.positions_mm, found.rotations).transform.inverse().apply(tip)
            )
    if len(points) < LEAST_SAMPLES:
        raise too_few_samples(lab, "hat", times_s[0])
    return np.array(points)
