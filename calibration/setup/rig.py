"""The guided measurement of a rig. Each step is saved as soon as it is done."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from calibration.cues import Cue
from calibration.geometry.camera_pose import CameraPose, Placement, fit_camera, place_board
from calibration.geometry.delay import Delay, fit_delay, sideways_flow, thumbnail
from calibration.geometry.lens import Lens, fit_lens
from calibration.geometry.pivot import Stylus, fit_tip
from calibration.geometry.screen import CORNERS, Screen, fit_screen
from calibration.lab import Lab
from calibration.rig import Rig, Step
from calibration.setup.lens import still_board, views_from_camera
from calibration.setup.touch import Mistake, as_mistake, retried, touch, trace
from realtime.types import Frame

PIVOT_S, WAVE_S = 5.0, 5.0
PLACEMENTS = 4
MOST_MM = {"stylus": 3.0, "board": 3.0, "screen": 8.0}  # residuals; the screen is furthest away
MOST_RESIDUAL_DEG = 0.3


def measure_rig(lab: Lab, rig: Rig, path: Path, steps: Sequence[str]) -> Iterator[Step]:
    """Does those steps, given in the order of STEPS, and yields each one's result."""
    lab.picture()
    for step in steps:
        measure, needs = MEASURES[step]
        result = retried(lab, partial(measure, lab, *(getattr(rig, name) for name in needs)))
        rig, lab.marks = rig.changed(path, step, result), []
        yield result


def _lens(lab: Lab) -> Lens:
    views, size = views_from_camera(lab)
    return as_mistake(lambda: fit_lens(views, size, lab.settings.board))


def _stylus(lab: Lab) -> Stylus:
    text = "Rest the stylus's tip in a dent. Press the button, and swing it all round the tip"
    lab.confirm(Cue("pivot", f"{text} for {PIVOT_S:.0f} seconds."))
    swing = trace(lab, PIVOT_S)
    stylus = as_mistake(lambda: fit_tip(swing.positions_mm, swing.rotations))
    _check("stylus", stylus.residual_mm, "The tip slid, or metal is near")
    return stylus


def _camera(lab: Lab, lens: Lens, stylus: Stylus) -> CameraPose:
    lens.check_size(lab.picture())
    placements = [
        retried(lab, partial(_placement, lab, number, stylus)) for number in range(PLACEMENTS)
    ]
    pose = fit_camera(placements, lens)
    if np.degrees(pose.residual_px / lens.focal_px[0]) > MOST_RESIDUAL_DEG:
        raise Mistake(
            f"The touches miss the picture by {pose.residual_px:.0f} px: the board or the camera "
            "moved, or the corners were touched in another order."
        )
    return pose


def _placement(lab: Lab, number: int, stylus: Stylus) -> Placement:
    board, lab.marks = lab.settings.board, []
    text = (
        f"fix it level, {board.columns} corners across, at a new distance. Then press the button."
    )
    lab.confirm(Cue("board", f"Board {number + 1} of {PLACEMENTS}: {text}", values=(number,)))
    pixels = still_board(lab)
    grid, touches = np.reshape(lab.marks, (board.rows, board.columns, 2)), []
    for name, (right, low) in CORNERS.items():
        lab.marks = [grid[-low, -right].tolist()]
        text = f"Touch the board's {name} inner corner, as the camera sees it, and press."
        touches.append(touch(lab, Cue("touch", text, "board", (right, low)), stylus).point_mm)
    placement = place_board(pixels, np.array(touches), board)
    _check("board", placement.residual_mm, f"These are not {board.square_mm:g} mm squares' corners")
    return placement


def _screen(lab: Lab, stylus: Stylus, camera: CameraPose) -> Screen:
    cues = [
        Cue("touch", f"Touch the {name} corner of the screen's picture, and press.", "screen", at)
        for name, at in CORNERS.items()
    ]
    touches = np.array([touch(lab, cue, stylus).point_mm for cue in cues])
    screen = as_mistake(lambda: fit_screen(touches))
    _check("screen", screen.residual_mm, "These corners make no rectangle")
    across, down = camera.from_tracker().rotation.apply([screen.across_mm, screen.down_mm])
    if across[0] > 0 or down[1] < 0:
        raise Mistake("The screen is mirrored or upside down: left is the seated subject's left.")
    return screen


def _delay(lab: Lab, lens: Lens, camera: CameraPose) -> Delay:
    lens.check_size(lab.picture())
    text = "Press the button, and wave the stylus from side to side in the camera's view"
    lab.confirm(Cue("wave", f"{text} for {WAVE_S:.0f} seconds."))
    times_s, thumbnails = [], []

    def keep(item: bytes | Frame, time_s: float) -> None:
        if isinstance(item, Frame):
            times_s.append(time_s)
            thumbnails.append(thumbnail(item.image))

    lab.on_arrival = keep
    try:
        wave = trace(lab, WAVE_S)
    finally:
        lab.on_arrival = None
    across_px = lens.project(camera.from_tracker().apply(wave.positions_mm))[:, 0]
    flow = sideways_flow(thumbnails)
    return as_mistake(lambda: fit_delay(np.array(times_s), flow, wave.times_s, across_px))


def _check(what: str, residual_mm: float, cause: str) -> None:
    if residual_mm > MOST_MM[what]:
        raise Mistake(f"{cause} (residual {residual_mm:.1f} mm).")


# Each step, and the earlier results that it is given.
MEASURES: dict[str, tuple[Callable[..., Step], tuple[str, ...]]] = {
    "lens": (_lens, ()),
    "stylus": (_stylus, ()),
    "camera": (_camera, ("lens", "stylus")),
    "screen": (_screen, ("stylus", "camera")),
    "delay": (_delay, ("lens", "camera")),
}
