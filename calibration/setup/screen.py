"""Touching the screen's corners, and holding them against its true size."""

from collections.abc import Sequence

import numpy as np

from calibration.cues import Cue
from calibration.geometry.lengths import CORNERS, worst_length
from calibration.geometry.pivot import Stylus
from calibration.geometry.rigid import Array
from calibration.lab import Lab
from calibration.setup.touch import METAL, Mismatch, touch


def touch_screen(lab: Lab, stylus: Stylus) -> Array:
    cues = [
        Cue("touch", f"Touch the {name} corner of the screen's picture, and press.", "screen", at)
        for name, at in CORNERS.items()
    ]
    return np.array([touch(lab, cue, stylus).point_mm for cue in cues])


def check_size(corners_mm: Array, size_mm: Sequence[float]) -> None:
    if (worst := worst_length(corners_mm, size_mm)).excess > 1:
        raise Mismatch(
            f"The screen's {worst}, which is its worst line. Either display.size_mm "
            f"({size_mm[0]:g} by {size_mm[1]:g}) is not the size of its picture, or {METAL}"
        )
