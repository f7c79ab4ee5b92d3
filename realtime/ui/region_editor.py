"""Drawing regions with the mouse in an OpenCV window."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from models.common.boxes import Box
from models.common.drawing import draw_text, pixel
from models.common.errors import GazelineError
from models.common.images import Image
from realtime.attention.regions import LONGEST_NAME, MOST_CORNERS, Region, Regions, changed, placed
from realtime.ui.overlay import draw_outline, draw_regions

ENTER, ESCAPE, BACKSPACE, TAB = (10, 13), 27, (8, 127), 9
DRAG = 0.01  # a mouse that moves less than this between down and up has clicked


class RegionEditor:
    """Feed it the window's mouse and keys, and collect what the user did from `take_changes`.

    Keep `boxes` at the `moving_boxes` of the picture on show, and `at_s` at its time in a file.
    With `adds_keyframes`, a box that is given the name of a moving region becomes its keyframe.
    """

    def __init__(self, regions: Regions, source: str | None = None) -> None:
        self.regions, self._source = regions, source
        self.boxes: Mapping[str, Box | None] = {}
        self.at_s: float | None = None
        self.adds_keyframes = False
        self._changes: dict[str, Region | None] = {}
        self._size = (1, 1)
        self._pressed: list[float] | None = None
        self._clicks: list[list[float]] = []
        self._box: Region | None = None
        self._name, self._track, self._refusal = "", False, ""

    @property
    def is_drawing(self) -> bool:
        return bool(self._pressed or self._box or self._clicks)

    def take_changes(self) -> dict[str, Region | None]:
        changes, self._changes = self._changes, {}
        return changes

    def on_mouse(self, event: int, x: int, y: int, *_: Any) -> None:
        place = np.divide((x, y), self._size).clip(0, 1).round(4).tolist()
        if event == cv2.EVENT_LBUTTONDOWN:
            self._pressed, self._box = place, None
        elif event == cv2.EVENT_RBUTTONDOWN:
            self._remove_at(place)
        elif self._pressed and event in (cv2.EVENT_MOUSEMOVE, cv2.EVENT_LBUTTONUP):
            low, high = np.minimum(self._pressed, place), np.maximum(self._pressed, place)
            if (high - low).min() > DRAG:
                self._box, self._clicks = Region(box=[*low.tolist(), *high.tolist()]), []
            if event == cv2.EVENT_LBUTTONUP:
                self._clicks = [] if self._box else [*self._clicks, place][:MOST_CORNERS]
                self._pressed = None

    def on_key(self, key: int) -> bool:
        """Whether the key was the editor's, as all are while a shape waits for its name."""
        if not (self._box or self._clicks):
            return False
        shape = self._box or (Region(polygon=self._clicks) if len(self._clicks) > 2 else None)
        if key in ENTER and shape and self._name.strip():
            try:
                self._change(self._name.strip(), self._completed(self._name.strip(), shape))
                key = ESCAPE
            except GazelineError as error:
                self._refusal = str(error)
        if key == ESCAPE:
            self._box, self._clicks = None, []
            self._name, self._track, self._refusal = "", False, ""
        elif key == TAB:
            self._track = not self._track
        elif key in BACKSPACE:
            self._name = self._name[:-1]
        elif key > 0 and chr(key).isprintable():
            self._name = (self._name + chr(key))[:LONGEST_NAME]
        return True

    def draw(self, image: Image) -> None:
        self._size = (image.shape[1], image.shape[0])
        draw_regions(image, placed(self.regions, self.boxes))
        if corners := self._box.corners if self._box else self._clicks:
            draw_outline(image, corners)
            tab = "Tracked; Tab fixes it" if self._track else "Tab tracks it"
            keys = f"{tab}, " * bool(self._box) + "Enter saves, Esc cancels"
            prompt = f"Name: {self._name}_   {self._refusal or keys}"
            draw_text(image, prompt, pixel(image, corners[0]))

    def _completed(self, name: str, shape: Region) -> Region:
        old, at_s = self.regions.get(name), self.at_s and round(self.at_s, 4)
        if shape.box and old and old.moves and self.adds_keyframes:
            return old.with_box(at_s or 0, shape.box)
        # An object that is drawn again is still tracked.
        if shape.box and (self._track or (old and old.track)):
            return Region(box=shape.box, source=self._source, track=True, at_s=at_s)
        return shape.model_copy(update={"source": self._source})

    def _remove_at(self, place: list[float]) -> None:
        shown = placed(self.regions, self.boxes)
        outlines = {name: np.array(r.corners, np.float32) for name, r in shown.items()}
        under = [n for n in outlines if cv2.pointPolygonTest(outlines[n], place, False) >= 0]
        if under:
            self._change(min(under, key=lambda name: cv2.contourArea(outlines[name])), None)

    def _change(self, name: str, region: Region | None) -> None:
        self.regions = changed(self.regions, {name: region})
        self._changes[name] = region
