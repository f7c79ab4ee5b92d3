"""A window with a picture, on which regions can be drawn."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import cv2

from models.common.drawing import draw_text
from models.common.errors import GazelineError
from models.common.images import Image
from models.common.terminal import start_logging
from realtime.ui.region_editor import RegionEditor

LARGEST = (1280, 800)
QUIT_KEYS = (ord("q"), ord("Q"), 27)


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


def is_closed(title: str) -> bool:
    """On macOS a hidden or minimised window reads as closed, so only a key closes one there."""
    try:
        return sys.platform != "darwin" and cv2.getWindowProperty(title, cv2.WND_PROP_VISIBLE) == 0
    except cv2.error:  # Qt has already taken itself down
        return True


class Window:
    """It opens with the first picture."""

    def __init__(self, source: str | None = None) -> None:
        self.editor = RegionEditor({}, source)
        self._title = f"Gazeline: {source}" if source else "Gazeline"
        self.is_open = self._has_typed = False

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
        # A key that quits may come before `_typed` listens.
        is_early = not (self._typed and (self._has_typed or self.editor.is_drawing))
        typed = self._typed() if self._typed else []
        self._has_typed |= bool(typed)
        unused = [k for k in typed or [key] * is_early if not self.editor.on_key(k)]
        return any(k in QUIT_KEYS for k in unused) or is_closed(self._title)

    def _open(self, width: int, height: int) -> None:
        open_first_window(self._title, width, height)
        cv2.setMouseCallback(self._title, self.editor.on_mouse)
        self.is_open = True

    @cached_property
    def _typed(self) -> Callable[[], list[int]] | None:
        """A better source of the open window's keys, where OpenCV loses the case of letters."""
        if sys.platform == "linux" and cv2.currentUIFramework() == "QT":
            from Xlib.error import DisplayError

            from realtime.ui.x11_keys import X11Keys

            with suppress(DisplayError):  # as under Wayland alone
                return keys.take if (keys := X11Keys()).has_window else None
        return None
