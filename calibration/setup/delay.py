"""Measuring the camera's delay, from a stylus that is waved in its view."""

import numpy as np

from calibration.cues import Cue
from calibration.geometry.camera_pose import CameraPose
from calibration.geometry.delay import (
    ACCEPTED_S,
    SEARCH_S,
    Delay,
    fit_delay,
    moving_column,
    thumbnail,
)
from calibration.geometry.lens import Lens
from calibration.lab import Lab
from calibration.setup.touch import as_mistake, trace
from realtime.types import Frame

WAVE_S, HOLD_S = 5.0, ACCEPTED_S[1] + 0.5


def measure_delay(lab: Lab, lens: Lens, camera: CameraPose) -> Delay:
    """The wave's start and end tell one swing from the next, however evenly it goes."""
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
        start_s, _ = lab.watch(WAVE_S)
        lab.ask(Cue("hold", "Stop, and hold the stylus still."))
        _, end_s = lab.watch(HOLD_S)
    finally:
        lab.on_arrival = None
    wave = trace(lab, start_s - SEARCH_S[1], end_s)
    tracked_px = lens.project(camera.from_tracker().apply(wave.positions_mm))[:, 0]
    seen_px = moving_column(thumbnails)
    return as_mistake(lambda: fit_delay(np.array(times_s), seen_px, wave.times_s, tracked_px))
