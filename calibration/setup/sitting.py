"""The check at each sitting, that the camera and the screen are where the rig file has them."""

import logging
from functools import partial

import numpy as np

from calibration.cues import Cue
from calibration.geometry.camera_pose import CameraShift, camera_shift
from calibration.geometry.lengths import CORNERS
from calibration.geometry.rigid import rms
from calibration.lab import Lab
from calibration.rig import ReadyRig, RigCheck, describe_check, describe_step
from calibration.setup.board import measure_board
from calibration.setup.delay import measure_delay
from calibration.setup.screen import touch_screen
from calibration.setup.touch import Mismatch, retried

log = logging.getLogger(__name__)

# One board shows these two less exactly than it shows the camera's aim.
ROLL_PER_AIM, MOST_ZOOM = 3.0, 0.03
CAUSES = "or else the transmitter has moved, or there is new metal. Put that right, or run"


def check_rig(lab: Lab, rig: ReadyRig) -> tuple[ReadyRig, RigCheck]:
    """Raises GazelineError if either has moved. A rig with no delay gets one for this sitting."""
    camera = retried(lab, partial(_camera, lab, rig))
    check = RigCheck(camera=camera, screen_mm=retried(lab, partial(_screen, lab, rig)))
    log.info(describe_check(check))
    if not rig.has_delay:
        log.info("The rig file lacks the camera's delay. `gazeline-calibrate rig` would save it.")
        delay = retried(lab, partial(measure_delay, lab, rig.lens, rig.camera))
        log.info(describe_step(delay))
        rig = rig.model_copy(update={"delay": delay})
    return rig, check


def _camera(lab: Lab, rig: ReadyRig) -> CameraShift:
    text = (
        f"Rig check: fix the board level, {lab.settings.board.columns} corners across, "
        "where the subject's face will be. Then press the button."
    )
    placement = measure_board(
        lab, Cue("board", text), rig.stylus, rig.delay_s if rig.has_delay else None
    )
    shift = camera_shift(placement, rig.camera, rig.lens)
    most_deg = lab.settings.validity.max_camera_moved_deg
    changes = {
        f"{shift.aim_deg:.1f}° from where it should be": shift.aim_deg > most_deg,
        f"turned by {abs(shift.roll_deg):.1f}°": abs(shift.roll_deg) > ROLL_PER_AIM * most_deg,
        f"at {1 + shift.zoom:.0%} of its size": abs(shift.zoom) > MOST_ZOOM,
    }
    if found := [text for text, applies in changes.items() if applies]:
        raise Mismatch(
            f"The camera has moved: it sees the board {' and '.join(found)}; {CAUSES} "
            "`gazeline-calibrate rig --redo camera`."
        )
    return shift


def _screen(lab: Lab, rig: ReadyRig) -> float:
    moves = touch_screen(lab, rig.stylus) - rig.screen.corners_mm
    if rms(moves) > lab.settings.validity.max_screen_moved_mm:
        distances = dict(zip(CORNERS, np.linalg.norm(moves, axis=1), strict=True))
        worst = max(distances, key=distances.__getitem__)
        raise Mismatch(
            f"The screen has moved: its {worst} corner is {distances[worst]:.0f} mm from where it "
            f"was; {CAUSES} `gazeline-calibrate rig --redo screen`."
        )
    return rms(moves)
