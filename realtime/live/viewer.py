"""The display process: the newest frame with the newest overlay."""

import os
import sys
from multiprocessing.connection import Connection

from models.common.drawing import fitted
from models.overlay import draw_people
from realtime.live.eye_overlay import draw_eyes
from realtime.live.messages import Displayed, Drawn, Ended, Overlay
from realtime.live.ring import Ring
from realtime.ui.window import LARGEST, Window

EVENTS_S = 0.05


def run(pipe: Connection, ring: Ring, source: str | None) -> None:
    """`source` is this window's, if there are several."""
    if sys.platform != "win32":
        os.nice(5)  # on a small CPU, the stream comes before the picture
    window = Window(source)
    pipe.send(Displayed(False))
    while not window.was_closed():
        if changes := window.editor.take_changes():
            pipe.send(Drawn(changes))
        if pipe.poll(EVENTS_S):
            overlay: Overlay = pipe.recv()
            if frame := overlay.ref.fetch(ring):
                image = fitted(frame.image, *LARGEST)
                draw_people(image, overlay.people, [person.id for person in overlay.people])
                draw_eyes(image, overlay.people)
                window.editor.regions = overlay.regions
                window.show(image, overlay.caption)
            pipe.send(Displayed(window.is_open))
    pipe.send(Ended())
