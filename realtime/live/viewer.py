"""The display process: the newest frame with the newest overlay."""

import os
import sys
from multiprocessing.connection import Connection

import cv2

from models.drawing import draw_people, draw_text, fitted
from models.errors import GazelineError
from realtime.live.messages import Ended, Scene, Shown
from realtime.live.ring import Ring

TITLE = "Gazeline"
LARGEST = (1280, 800)
QUIT_KEYS = (ord("q"), 27)
EVENTS_S = 0.05


def run(pipe: Connection, ring: Ring) -> None:
    if sys.platform != "win32":
        os.nice(5)  # on a small CPU, the stream comes before the picture
    opened = False
    pipe.send(Shown())
    while True:
        if pipe.poll(EVENTS_S):
            scene: Scene = pipe.recv()
            image = ring.read(scene.ticket.frame, scene.ticket.shape)
            if image is not None:
                image = fitted(image, *LARGEST)
                draw_people(image, scene.people, [person.id for person in scene.people])
                draw_text(image, scene.caption, (0, len(image)))
                if not opened:
                    _open_window(image.shape[1], image.shape[0])
                    opened = True
                cv2.imshow(TITLE, image)
            pipe.send(Shown())
        if opened and _closed():
            pipe.send(Ended())
            return


def _open_window(width: int, height: int) -> None:
    # Qt prints pages about fonts and plug-ins. If it aborts, the parent says so in one line.
    python_errors = os.fdopen(os.dup(sys.stderr.fileno()), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    sys.stderr = python_errors
    try:
        cv2.namedWindow(TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
    except cv2.error as error:
        raise GazelineError("This OpenCV is built without windows.") from error
    cv2.resizeWindow(TITLE, width, height)


def _closed() -> bool:
    if cv2.waitKey(1) in QUIT_KEYS:
        return True
    try:
        return cv2.getWindowProperty(TITLE, cv2.WND_PROP_VISIBLE) == 0
    except cv2.error:  # Qt has already taken itself down
        return True
