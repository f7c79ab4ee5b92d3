"""The guided measurement of a rig. Each step is saved as soon as it is done."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from calibration.cues import Cue
from calibration.geometry.camera_pose import CameraPose, board_misfits, fit_camera
from calibration.geometry.lens import Lens, fit_lens
from calibration.geometry.pivot import Stylus, fit_tip
from calibration.geometry.screen import Screen, fit_screen
from calibration.lab import Lab
from calibration.rig import Rig, Step
from calibration.setup.board import measure_board
from calibration.setup.delay import measure_delay
from calibration.setup.lens import views_from_camera
from calibration.setup.screen import check_size, touch_screen
from calibration.setup.touch import METAL, Mismatch, Mistake, as_mistake, retried, trace

PIVOT_S = 5.0
PLACEMENTS = 4
MOST_PIVOT_RESIDUAL_MM, MOST_SCREEN_RESIDUAL_MM = 3.0, 4.0
MOST_RESIDUAL_DEG = 0.3
MOST_BOARD_MISFIT_MM = 5.0


def measure_rig(
    lab: Lab, rig: Rig, path: Path, steps: Sequence[str], screen_mm: Sequence[float] | None = None
) -> Iterator[Step]:
    """Does those steps, given in the order of STEPS, and yields each one's result.

    `screen_mm` is the screen's true size, which its step needs.
    """
    lab.picture()
    for step in steps:
        measure, needs = MEASURES[step]
        known = {**dict(rig), "screen_mm": screen_mm}
        result = retried(lab, partial(measure, lab, *(known[name] for name in needs)))
        rig, lab.marks = rig.changed(path, step, result), []
        yield result


def _lens(lab: Lab) -> Lens:
    views, size = views_from_camera(lab)
    return as_mistake(lambda: fit_lens(views, size, lab.settings.board))


def _stylus(lab: Lab) -> Stylus:
    text = "Rest the stylus's tip in a dent. Press the button, and swing it all round the tip"
    lab.confirm(Cue("pivot", f"{text} for {PIVOT_S:.0f} seconds."))
    swing = trace(lab, *lab.watch(PIVOT_S))
    stylus = as_mistake(lambda: fit_tip(swing.positions_mm, swing.rotations))
    if stylus.residual_mm > MOST_PIVOT_RESIDUAL_MM:
        raise Mismatch(f"The tip slid, or metal is near (residual {stylus.residual_mm:.1f} mm).")
    return stylus


def _camera(lab: Lab, lens: Lens, stylus: Stylus) -> CameraPose:
    lens.check_size(lab.picture())
    board, placements = lab.settings.board, []
    for number in range(PLACEMENTS):
        text = (
            f"Board {number + 1} of {PLACEMENTS}: fix it level, {board.columns} corners across, "
            "at a new distance around the subject's seat. Then press the button."
        )
        cue = Cue("board", text, values=(number,))
        placements.append(retried(lab, partial(measure_board, lab, cue, stylus)))
    pose = fit_camera(placements, lens)
    misfits_mm, _ = board_misfits(placements, lens)
    residual_deg = np.degrees(pose.residual_px / lens.focal_px[0])
    if misfits_mm.max() > MOST_BOARD_MISFIT_MM or residual_deg > MOST_RESIDUAL_DEG:
        raise Mismatch(
            f"The tracker and the camera disagree on where the boards were, and most on board "
            f"{misfits_mm.argmax() + 1}, by {misfits_mm.max():.0f} mm. Either a board or the "
            f"camera moved, or corners were touched in another order, or the squares are not "
            f"{board.square_mm:g} mm, or {METAL}"
        )
    return pose


def _screen(lab: Lab, stylus: Stylus, camera: CameraPose, size_mm: Sequence[float]) -> Screen:
    touches = touch_screen(lab, stylus)
    screen = as_mistake(lambda: fit_screen(touches))
    across, down = camera.from_tracker().rotation.apply([screen.across_mm, screen.down_mm])
    if across[0] > 0 or down[1] < 0:
        raise Mistake("The screen is mirrored or upside down: left is the seated subject's left.")
    check_size(touches, size_mm)
    if screen.residual_mm > MOST_SCREEN_RESIDUAL_MM:
        raise Mismatch(
            f"These corners make no flat rectangle (residual {screen.residual_mm:.1f} mm). "
            f"Either a touch was off, or {METAL}"
        )
    return screen.of_size(size_mm)


# Each step, and what it is given.
MEASURES: dict[str, tuple[Callable[..., Step], tuple[str, ...]]] = {
    "lens": (_lens, ()),
    "stylus": (_stylus, ()),
    "camera": (_camera, ("lens", "stylus")),
    "screen": (_screen, ("stylus", "camera", "screen_mm")),
    "delay": (measure_delay, ("lens", "camera")),
}
