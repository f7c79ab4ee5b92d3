"""Drawing regions with the mouse in an OpenCV window."""

from typing import Any

import cv2
import numpy as np

from models.common.drawing import BLACK, WHITE, draw_text, pixel
from models.common.images import Image
from realtime.attention.regions import LONGEST_NAME, MOST_CORNERS, Region, Regions, changed

ENTER, ESCAPE, BACKSPACE = (10, 13), 27, (8, 127)
DRAG = 0.01  # a mouse that moves less than this between down and up has clicked


def draw_regions(image: Image, regions: Regions) -> None:
    for name, region in regions.items():
        _outline(image, region.corners)
        draw_text(image, name, pixel(image, min(region.corners, key=sum)))


def _outline(image: Image, corners: list[list[float]]) -> None:
    points = [np.array([pixel(image, corner) for corner in corners])]
    cv2.polylines(image, points, True, BLACK, 3, cv2.LINE_AA)
    cv2.polylines(image, points, True, WHITE, 1, cv2.LINE_AA)


class RegionEditor:
    """Feed it the window's mouse and keys, and collect what the user did from `take_changes`."""

    def __init__(self, regions: Regions, source: str | None = None) -> None:
        self.regions, self._source = regions, source
        self._changes: dict[str, Region | None] = {}
        self._size = (1, 1)
        self._pressed: list[float] | None = None
        self._clicks: list[list[float]] = []
        self._box: Region | None = None
        self._name = ""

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
            self._change(self._name.strip(), shape.model_copy(update={"source": self._source}))
            key = ESCAPE
        if key == ESCAPE:
            self._box, self._clicks, self._name = None, [], ""
        elif key in BACKSPACE:
            self._name = self._name[:-1]
        elif key > 0 and chr(key).isprintable():
            self._name = (self._name + chr(key))[:LONGEST_NAME]
        return True

    def draw(self, image: Image) -> None:
        self._size = (image.shape[1], image.shape[0])
        draw_regions(image, self.regions)
        if corners := self._box.corners if self._box else self._clicks:
            _outline(image, corners)
            prompt = f"Name: {self._name}_   Enter saves, Esc cancels"
            draw_text(image, prompt, pixel(image, corners[0]))

    def _remove_at(self, place: list[float]) -> None:
        outlines = {name: np.array(r.corners, np.float32) for name, r in self.regions.items()}
        under = [n for n in outlines if cv2.pointPolygonTest(outlines[n], place, False) >= 0]
        if under:
            self._change(min(under, key=lambda name: cv2.contourArea(outlines[name])), None)

    def _change(self, name: str, region: Region | None) -> None:
        self.regions = changed(self.regions, {name: region})
        self._changes[name] = region
