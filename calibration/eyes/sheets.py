"""Contact sheets, for checking landmarks by eye."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from calibration.eyes.alignment import FACE_PX, STRIP, aligned
from calibration.eyes.samples import evenly
from models.common.drawing import PALETTE, WHITE, draw_text, fitted, sheet
from models.common.images import Image, read_image, write_image
from models.eyes.face import Array

COLUMNS, PAGE, MOST_PAGES = 8, 48, 20
MARK = (0, 255, 0)  # unlike any skin
DOUBTS = ("no_face", "two_faces", "unsure", "turned", "small", "blink")  # the gravest first


class Tile(NamedTuple):
    image: Path
    number: int  # of its row in the table
    five: Array | None
    doubt: str


def write_sheets(folder: Path, tiles: Sequence[Tile]) -> None:
    """Pages of the doubtful ones, and one of a spread of the others."""
    doubtful = sorted((t for t in tiles if t.doubt), key=lambda tile: DOUBTS.index(tile.doubt))
    pages = {"landmarks-sample.jpg": evenly([tile for tile in tiles if not tile.doubt], PAGE)}
    pages |= {
        f"landmarks-doubtful-{n + 1:02d}.jpg": doubtful[n * PAGE :][:PAGE]
        for n in range(MOST_PAGES)
    }
    for name, page in pages.items():
        if page:
            write_image(folder / name, sheet([_drawn(tile) for tile in page], COLUMNS))
        else:
            (folder / name).unlink(missing_ok=True)


def _drawn(tile: Tile) -> Image:
    image = read_image(tile.image)
    if tile.five is None:
        view = fitted(image, FACE_PX, FACE_PX)
    else:
        view, points = aligned(image, tile.five)
        corner = (points[:2].mean(0) - np.divide(STRIP[::-1], 2)).round().astype(int).tolist()
        cv2.rectangle(view, (*corner, *STRIP[::-1]), PALETTE[1], 1)
        for point in points.round().astype(int).tolist():
            cv2.drawMarker(view, point, MARK, cv2.MARKER_CROSS, 11)
    draw_text(view, f"{tile.number} {tile.doubt}", (0, 0), PALETTE[0] if tile.doubt else WHITE)
    return view
