"""Turning, mirroring and cropping frames, before anything else sees them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from models.common.boxes import Box
from models.common.images import Image
from realtime.settings import Settings
from realtime.types import Frame
from realtime.video.sources import Source

TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
WHOLE = (0.0, 0.0, 1.0, 1.0)


class Transform(NamedTuple):
    """In this order, so that `crop` is in fractions of the picture as it is then seen."""

    rotate: int = 0  # degrees clockwise
    mirror: bool = False
    crop: Box = WHOLE

    @classmethod
    def of(cls, settings: Settings) -> "Transform":
        return cls(settings.rotate, settings.mirror, settings.crop or WHOLE)

    def pixels_before(self, pixels: float) -> float:
        """The area that a picture needs, for its crop to have `pixels`."""
        x1, y1, x2, y2 = self.crop
        return pixels / ((x2 - x1) * (y2 - y1))

    def size(self, size: tuple[int, int]) -> tuple[int, int]:
        """What that width and height become."""
        columns, rows = self._kept(size[::-1] if self.rotate % 180 else size)
        return columns.stop - columns.start, rows.stop - rows.start

    def image(self, image: Image) -> Image:
        turned = cv2.rotate(image, TURNS[self.rotate]) if self.rotate else image
        seen = cv2.flip(turned, 1) if self.mirror else turned
        columns, rows = self._kept(seen.shape[1::-1])
        return np.ascontiguousarray(seen[rows, columns], np.uint8)

    def frame(self, frame: Frame) -> Frame:
        return frame._replace(image=self.image(frame.image), full_size=self.size(frame.size))

    def _kept(self, size: tuple[int, ...]) -> list[slice]:
        starts = [min(math.floor(self.crop[n] * size[n] + 0.5), size[n] - 1) for n in (0, 1)]
        stops = [max(math.floor(self.crop[n + 2] * size[n] + 0.5), starts[n] + 1) for n in (0, 1)]
        return list(map(slice, starts, stops))


class Transformed:
    """A source whose frames are transformed."""

    def __init__(self, source: Source, transform: Transform) -> None:
        self._source, self._transform, self.is_live = source, transform, source.is_live

    def __iter__(self) -> Iterator[Frame]:
        return map(self._transform.frame, self._source)

    def close(self) -> None:
        self._source.close()
