"""A window with a picture, on which regions can be drawn."""

import os
import sys

import cv2

from models.common.drawing import draw_text
from models.common.errors import GazelineError
from models.common.images import Image
from models.common.terminal import start_logging
from realtime.ui.region_editor import RegionEditor

LARGEST = (1280, 800)
QUIT_KEYS = (ord("q"), 27)


def open_first_window(title: str, width: int, height: int) -> None:
    # Qt prints pages about fonts and plug-ins, so only Python keeps the real standard error.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    start_logging()
    try:
        cv2.namedWindow(title, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
    except cv2.error as error:
        raise GazelineError("This OpenCV is built without windows.") from error
    cv2.resizeWindow(title, width, height)


class Window:
    """It opens with the first picture."""

    def __init__(self, source: str | None = None) -> None:
        self.editor = RegionEditor({}, source)
        self._title = f"Gazeline: {source}" if source else "Gazeline"
        self.is_open = False

    def show(self, image: Image, caption: str) -> None:
        """Draws on `image`."""
        self.editor.draw(image)
        draw_text(image, caption, (0, len(image)))
        if not self.is_open:
            self._open(image.shape[1], image.shape[0])
        cv2.imshow(self._title, image)

    def was_closed(self, wait_ms: int = 1) -> bool:
        """Handles the mouse and keys, so call it often."""
        if not self.is_open:
            return False
        key = cv2.waitKey(wait_ms)
        if not self.editor.on_key(key) and key in QUIT_KEYS:
            return True
        try:
            return cv2.getWindowProperty(self._title, cv2.WND_PROP_VISIBLE) == 0
        except cv2.error:  # Qt has already taken itself down
            return True

    def _open(self, width: int, height: int) -> None:
        open_first_window(self._title, width, height)
        cv2.setMouseCallback(self._title, self.editor.on_mouse)
        self.is_open = True
