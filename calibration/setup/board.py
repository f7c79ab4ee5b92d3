"""One placement of the chessboard: seen by the camera, and touched with the stylus."""

import numpy as np

from calibration.cues import Cue
from calibration.geometry.camera_pose import Placement, place_board
from calibration.geometry.delay import ACCEPTED_S
from calibration.geometry.lengths import CORNERS, worst_length
from calibration.geometry.pivot import Stylus
from calibration.lab import Lab
from calibration.setup.lens import still_board
from calibration.setup.touch import METAL, Mismatch, touch

MOST_RESIDUAL_MM = 3.0


def measure_board(lab: Lab, cue: Cue, stylus: Stylus, delay_s: float | None = None) -> Placement:
    """`cue` says where to put it. The camera's delay is waited out, or the longest if unknown."""
    board, lab.marks = lab.settings.board, []
    lab.confirm(cue)
    lab.pause(ACCEPTED_S[1] if delay_s is None else delay_s)
    pixels = still_board(lab)
    grid, touches = np.reshape(lab.marks, (board.rows, board.columns, 2)), []
    for name, (right, low) in CORNERS.items():
        lab.marks = [grid[-low, -right].tolist()]
        text = f"Touch the board's {name} inner corner, as the camera sees it, and press."
        touches.append(touch(lab, Cue("touch", text, "board", (right, low)), stylus).point_mm)
    lab.marks = []
    placement = place_board(pixels, np.array(touches), board)
    if placement.residual_mm > MOST_RESIDUAL_MM:
        raise Mismatch(
            f"The board's {worst_length(np.array(touches), board.size_mm)}, for squares of "
            f"{board.square_mm:g} mm (residual {placement.residual_mm:.1f} mm). Either other "
            f"corners were touched, or {METAL}"
        )
    return placement
