"""Collecting views of the chessboard, from photos or from the camera."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from calibration.cues import Cue
from calibration.geometry.lens import Lens, find_corners, fit_lens
from calibration.geometry.rigid import Array, rms
from calibration.lab import Lab
from calibration.settings import Board
from models.common.errors import GazelineError
from models.common.images import photos_in, read_image
from models.common.terminal import track

log = logging.getLogger(__name__)

VIEWS = 15
LOOK_S = 0.15
STILL, NEW = 0.002, 0.03  # how far the corners have moved, in picture widths


def lens_from_photos(paths: Sequence[Path], board: Board) -> Lens:
    photos = [photo for path in paths for photo in (photos_in(path) if path.is_dir() else [path])]
    views, sizes = [], set()
    for photo in track(photos, "Finding the board"):
        image = read_image(photo)
        sizes.add((image.shape[1], image.shape[0]))
        if len(sizes) > 1:
            raise GazelineError(f"{photo} is of another size than the photos before it.")
        if (corners := find_corners(image, board)) is not None:
            views.append(corners)
    lens = fit_lens(views, sizes.pop(), board)
    if len(views) < len(photos):
        log.warning("No board was found in %d of the photos.", len(photos) - len(views))
    return lens


def views_from_camera(lab: Lab) -> tuple[list[Array], tuple[int, int]]:
    """Takes a view whenever the board rests somewhere new."""
    views: list[Array] = []
    height, width = lab.picture().shape[:2]
    while len(views) < VIEWS:
        text = f"View {len(views) + 1} of {VIEWS}: hold the board still, at a new place and tilt."
        lab.ask(Cue("board", text, values=(len(views),)))
        corners = still_board(lab)
        if all(rms(view - corners) > NEW * width for view in views):
            views.append(corners)
    return views, (width, height)


def still_board(lab: Lab) -> Array:
    """Waits for the board's corners to be in the same place in two looks."""
    before: Array | None = None
    while True:
        lab.pause(LOOK_S)
        image = lab.picture()
        corners = find_corners(image, lab.settings.board)
        lab.marks = [] if corners is None else (corners / np.array(image.shape[1::-1])).tolist()
        still_px = STILL * image.shape[1]
        if corners is not None and before is not None and rms(corners - before) < still_px:
            return corners
        before = corners
