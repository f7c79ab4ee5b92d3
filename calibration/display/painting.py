"""The subject's screen and the operator's panel, as pictures."""

import textwrap

import cv2
import numpy as np

from calibration.display.scene import Gauge, Scene
from calibration.settings import DisplaySettings
from models.common.drawing import BLACK, PALETTE, WHITE, Colour, pixel
from models.common.images import Image

PANEL, PREVIEW = (980, 560), (440, 352)
GOOD, BAD, GREY, PAPER = PALETTE[2], PALETTE[5], (130, 130, 130), (36, 32, 30)
GAUGE_DEG = 60
MARGIN = 20


def subject_view(
    scene: Scene, size: tuple[int, int], settings: DisplaySettings, footer: str = ""
) -> Image:
    width, height = size
    image = _filled(size, settings.background[::-1])
    colour, arm = settings.colour[::-1], max(round(settings.cross_size * height / 2), 2)
    if mark := scene.cross or scene.corner:
        x, y = pixel(image, mark)
        thin = max(arm // 8, 1)
        for dx, dy in ((arm, thin), (thin, arm)):
            cv2.rectangle(image, (x - dx, y - dy), (x + dx - 1, y + dy - 1), colour, -1)
    if not scene.cross:
        ink = BLACK if np.mean(settings.background) > 110 else WHITE
        _write(image, scene.for_subject, (width // 5, height // 4), height / 900, ink, 56)
        _write(image, footer, (width // 5, 19 * height // 20), height / 1300, ink, 90)
        if (gauge := scene.status.gauge) and gauge.wanted_deg is not None and scene.shows_pose:
            # The subject's left is the screen's left.
            _gauge(image, gauge, (4 * width // 5, width // 5), height // 2, ink)
    return image


def operator_view(scene: Scene) -> Image:
    image, status = _filled(PANEL, PAPER), scene.status
    scale, columns = (0.7, 76) if len(scene.text) < 200 else (0.52, 110)  # to end above the preview
    _write(image, scene.text, (MARGIN, 36), scale, WHITE, columns)
    top, left, right = 120, PREVIEW[0] + 2 * MARGIN, PANEL[0] - MARGIN
    if (preview := scene.preview) is not None:
        image[top : top + len(preview), MARGIN : MARGIN + preview.shape[1]] = preview
    if status.gauge:  # as in the camera's picture
        _gauge(image, status.gauge, (left, right), top + 56, WHITE)
        ink = WHITE if status.gauge.is_in_pose else BAD
        _write(image, _in_words(status.gauge), (left, top + 24), 0.65, ink, 60)
    y = top + (140 if status.gauge else 20)
    for line in status.lines:
        y = _write(image, line.text, (left, y), 0.55, WHITE if line.is_good else BAD, 52) + 6
    if status.progress is not None:
        end = MARGIN + round(status.progress * (right - MARGIN))
        cv2.rectangle(image, (MARGIN, 492), (right, 504), GREY, 1)
        cv2.rectangle(image, (MARGIN, 492), (end, 504), GOOD, -1)
    _write(image, status.keys, (MARGIN, 538), 0.55, (190, 190, 190), 200)
    return image


def _filled(size: tuple[int, int], colour: Colour | list[int]) -> Image:
    image = np.empty((size[1], size[0], 3), np.uint8)
    cv2.rectangle(image, (0, 0), size, colour, -1)
    return image


def _write(
    image: Image, text: str, start: tuple[int, int], scale: float, ink: Colour, columns: int
) -> int:
    """Returns the height at which the next line would stand."""
    x, y = start
    for line in textwrap.wrap(text, columns):
        cv2.putText(image, line, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 1, cv2.LINE_AA)
        y += round(42 * scale)
    return y


def _gauge(image: Image, gauge: Gauge, ends: tuple[int, int], y: int, ink: Colour) -> None:
    """`ends` are the columns of the furthest turns to the subject's right and left."""
    yaw, wanted, tolerance = gauge

    def column(degrees: float) -> int:
        return round(float(np.interp(degrees, (-GAUGE_DEG, GAUGE_DEG), ends)))

    if wanted is not None:
        low, high = column(wanted - tolerance), column(wanted + tolerance)
        cv2.rectangle(image, (low, y - 14), (high, y + 14), GREY, -1)
    cv2.line(image, (ends[0], y), (ends[1], y), ink, 1)
    for degrees in range(-GAUGE_DEG, GAUGE_DEG + 1, 30):
        cv2.line(image, (column(degrees), y - 6), (column(degrees), y + 6), ink, 1)
    if yaw is not None:
        cv2.circle(image, (column(yaw), y), 11, GOOD if gauge.is_in_pose else BAD, -1, cv2.LINE_AA)


def _in_words(gauge: Gauge) -> str:
    yaw, wanted, _ = gauge
    found = "not found" if yaw is None else f"at {round(yaw):+d} deg"
    aim = "free" if wanted is None else f"wanted {wanted:+.0f}"
    return f"Head {found}, {aim}"
