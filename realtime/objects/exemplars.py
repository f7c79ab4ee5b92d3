"""What a tracked object looks like, cut from the frame in which its box is right.

This needs no model, so the live app's parent keeps them, and they outlive a worker.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from models.common.boxes import Floats, areas, as_boxes, centres, sizes
from models.common.images import Image
from realtime.attention.regions import Keyframe, Region, Regions
from realtime.types import Frame
from realtime.video.crops import square_crop, within

PATCH_PX, PATCH_SIZES = 256, 4  # with room to turn it, and to see what surrounds it
SCENE_PIXELS = 192 * 108
SMALLEST_PX = 4
SLACK_S = 1e-3  # a time that is typed to the millisecond still names its frame


class Exemplar(NamedTuple):
    anchor: Keyframe  # the box that it was cut from
    patch: Image  # a square around the object
    size: Floats  # the object's width and height in the patch
    scene: Image  # all of the picture, small

    @classmethod
    def cut(cls, image: Image, anchor: Keyframe) -> "Exemplar":
        box = in_pixels(as_boxes(anchor.box)[0].clip(0, 1), image)
        side = PATCH_SIZES * float(np.sqrt(areas(box)))
        patch = square_crop(image, centres(box), side, PATCH_PX)
        return cls(anchor, patch, sizes(box) * PATCH_PX / side, within(image, SCENE_PIXELS).copy())

    def is_same(self, other: "Exemplar") -> bool:
        return self.anchor == other.anchor and np.array_equal(self.patch, other.patch)


class Exemplars:
    """Cuts the exemplars of one source as its frames come.

    A box is right in the first frame after it is given. In a file, one with an `at_s` that is still
    to come waits for it, and so does each keyframe.
    """

    def __init__(self) -> None:
        self.current: Mapping[str, Exemplar] = {}  # replaced whole when any of them changes
        self._regions: dict[str, Region] = {}
        self._last_s = -math.inf

    def give(self, name: str, region: Region, exemplar: Exemplar) -> None:
        """Use this one for that region, as when its box was drawn on an earlier frame."""
        self.current, self._regions[name] = {**self.current, name: exemplar}, region

    def update(self, regions: Regions, frame: Frame) -> Mapping[str, Exemplar]:
        tracked = {name: region for name, region in regions.items() if region.track}
        known = {name for name, region in tracked.items() if self._regions.get(name) is region}
        now_s = None if frame.media_time_s is None else frame.media_time_s + SLACK_S
        if now_s is not None and now_s < self._last_s:  # the file has started again
            self._last_s = -math.inf
        kept = {name: self.current[name] for name in known & set(self.current)}
        fresh = {
            name: Exemplar.cut(frame.image, anchor)
            for name, region in tracked.items()
            if (anchor := self._due(region, name not in known, now_s))
        }
        if fresh or len(kept) < len(self.current):
            self.current = kept | fresh
        self._regions, self._last_s = tracked, now_s or 0.0
        return self.current

    def _due(self, region: Region, is_new: bool, now_s: float | None) -> Keyframe | None:
        if is_new and region.box and (now_s is None or (region.at_s or 0) <= now_s):
            return Keyframe(at_s=region.at_s or 0, box=region.box)
        if now_s is None or (region.at_s is None and not region.keyframes):
            return None
        return next((a for a in region.anchors[::-1] if self._last_s < a.at_s <= now_s), None)


def in_pixels(box: Floats, image: Image) -> Floats:
    scaled = box * np.tile(image.shape[1::-1], 2).astype(np.float32)
    half = np.maximum(sizes(scaled), SMALLEST_PX) / 2
    return np.concatenate([centres(scaled) - half, centres(scaled) + half])
