"""The display process: the subject's full screen, and the operator's panel."""

import sys
import time
from multiprocessing.connection import Connection

import cv2

from calibration.display.painting import PANEL, operator_view, subject_view
from calibration.display.scene import KeyPress, Scene, Shown
from calibration.settings import DisplaySettings
from realtime.ui.window import is_closed, open_first_window

SUBJECT, OPERATOR = "Gazeline subject", "Gazeline operator"
ALIASES = {"\x1b": "q", "\r": " ", "\n": " "}
EVENTS_S = 0.03
NOT_FULL = "The crosses do not fill the screen, so labels will be wrong: set display.size."
HIDDEN = "Operator: press O to see your prompts here."
LEAST_WIDTH = 640  # with no window manager, full screen leaves the window as small as it began


def run(pipe: Connection, settings: DisplaySettings, with_subject: bool) -> None:
    titles = _open(settings, with_subject)
    painted, warned = None, False
    pipe.send(Shown(None, time.perf_counter()))
    while True:
        if pipe.poll(EVENTS_S):
            scene: Scene = pipe.recv()
            if with_subject:
                width, height = cv2.getWindowImageRect(SUBJECT)[2:]
                size = max(width, 320), max(height, 240)
                if scene.cross and width < LEAST_WIDTH and not warned:
                    warned = True
                    print(NOT_FULL, file=sys.stderr)
                if painted != (size, scene.cross) or not scene.cross:
                    painted = size, scene.cross
                    is_hidden = scene.text != scene.for_subject and _hides_panel(settings, size)
                    cv2.imshow(SUBJECT, subject_view(scene, size, settings, HIDDEN * is_hidden))
                    _handle_events(pipe, titles)
            shown = Shown(scene.cross, time.perf_counter())
            cv2.imshow(OPERATOR, operator_view(scene))
            pipe.send(shown)
        _handle_events(pipe, titles)


def _hides_panel(settings: DisplaySettings, size: tuple[int, int]) -> bool:
    corners = zip(settings.origin, settings.operator_origin, size, strict=True)
    return all(start <= panel < start + side for start, panel, side in corners)


def _open(settings: DisplaySettings, with_subject: bool) -> list[str]:
    open_first_window(OPERATOR, *PANEL)
    cv2.moveWindow(OPERATOR, *settings.operator_origin)
    if not with_subject:
        return [OPERATOR]
    # A free ratio fills the screen, so that a cross's fractions are those of the touched corners.
    cv2.namedWindow(SUBJECT, cv2.WINDOW_FREERATIO | cv2.WINDOW_GUI_NORMAL)
    cv2.moveWindow(SUBJECT, *settings.origin)
    if settings.size:
        cv2.resizeWindow(SUBJECT, *settings.size)
    cv2.waitKey(100)  # it must have arrived on that monitor before it fills one
    cv2.setWindowProperty(SUBJECT, cv2.WND_PROP_FULLSCREEN, cv2.WINDOW_FULLSCREEN)
    cv2.waitKey(100)
    return [OPERATOR, SUBJECT]


def _handle_events(pipe: Connection, titles: list[str]) -> None:
    """Windows are painted only in here. Closing one is the same as Q."""
    if (code := cv2.waitKey(1)) > 0:
        letter = chr(code & 0xFF).lower()
        pipe.send(KeyPress(ALIASES.get(letter, letter)))
    if any(map(is_closed, titles)):
        pipe.send(KeyPress("q"))
        raise EOFError
