"""The display process: the newest frame with the newest overlay."""

import os
import sys
from multiprocessing.connection import Connection

from models.common.drawing import fitted
from models.common.images import Image
from models.overlay import draw_people
from realtime.attention.regions import Changes
from realtime.live.eye_overlay import draw_eyes
from realtime.live.messages import Displayed, Drawn, Ended, Overlay
from realtime.live.ring import Ring
from realtime.objects.exemplars import Exemplar
from realtime.types import Frame
from realtime.ui.overlay import as_drawn, draw_notice, draw_targets
from realtime.ui.window import LARGEST, Window

EVENTS_S = 0.05


def run(pipe: Connection, ring: Ring, source: str | None) -> None:
    """`source` is this window's, if there are several."""
    if sys.platform != "win32":
        os.nice(5)  # on a small CPU, the stream comes before the picture
    window = Window(source)
    pipe.send(Displayed(False))
    editor = window.editor
    shown: tuple[Frame, Overlay] | None = None
    while not window.was_closed():
        if (changes := editor.take_changes()) and shown:
            pipe.send(Drawn(changes, _exemplars(changes, shown[0])))
        if pipe.poll(EVENTS_S):
            overlay: Overlay = pipe.recv()
            # The picture stands still under a new shape, so that what is in it stays there.
            if not editor.is_drawing and (frame := overlay.ref.fetch(ring)):
                shown, editor.at_s = (frame, overlay), frame.media_time_s
                editor.regions, editor.boxes = overlay.regions, overlay.boxes
            if shown:
                window.show(_painted(*shown), shown[1].caption)
            pipe.send(Displayed(window.is_open))
        elif shown and editor.is_drawing:
            window.show(_painted(*shown), shown[1].caption)
    pipe.send(Ended())


def _painted(frame: Frame, overlay: Overlay) -> Image:
    image = fitted(frame.image, *LARGEST)
    draw_people(
        image, list(map(as_drawn, overlay.people)), [person.id for person in overlay.people]
    )
    draw_targets(image, overlay.people, {})
    draw_eyes(image, overlay.people)
    if overlay.notice:
        draw_notice(image, overlay.notice)
    return image


def _exemplars(changes: Changes, frame: Frame) -> dict[str, Exemplar]:
    tracked = {name: region for name, region in changes.items() if region and region.track}
    return {name: Exemplar.cut(frame.image, region.anchors[0]) for name, region in tracked.items()}
