"""Running PaGE, as `page_export` writes it.

The graph takes `scene` [1, 512, 512, 3] and `crops` [n, 256, 256, 3] as BGR bytes, and `cells`
[n, 4], each head's x1, y1, x2, y2 in whole patches of the scene. It gives `heatmap` [n, 64, 64] and
`in_frame` [n], both after a sigmoid.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import PIL.Image

from models.common.boxes import Floats
from models.common.images import Image
from models.inference.contracts import Inputs
from models.inference.runtime import usable_cores

KIND = "page"
SCENE_SIDE, CROP_SIDE, PATCH = 512, 256, 16
STRIPS = 4


class Page:
    """Resizes to the very bytes that PaGE's authors get from Pillow 12: across, then down.

    Pillow 13 chooses the order by itself. It takes 6 ms for 720p, so threads share the work.
    """

    def __init__(self, threads: int = 0) -> None:
        self.outputs = ["heatmap", "in_frame"]
        self.most_heads = 8
        self._pool = ThreadPoolExecutor(threads or usable_cores())

    def scene(self, image: Image) -> Inputs:
        bands = np.array_split(image, min(STRIPS, len(image)))
        narrow = np.vstack(list(self._pool.map(partial(_resized, width=SCENE_SIDE), bands)))
        strips = self._pool.map(partial(_resized, height=SCENE_SIDE), np.hsplit(narrow, STRIPS))
        return {"scene": np.hstack(list(strips))[None]}

    def people(self, image: Image, heads: Floats) -> Inputs:
        size = np.array(image.shape[1::-1])
        low = np.round(heads[:, :2] * size).clip(0, size - 1)
        high = np.round(heads[:, 2:] * size).clip(low + 1, size)
        pixels = np.hstack([low, high]).astype(int)

        def crop(box: np.ndarray) -> Image:
            narrow = _resized(image[box[1] : box[3], box[0] : box[2]], width=CROP_SIDE)
            return _resized(narrow, height=CROP_SIDE)

        cells = np.round(pixels / np.tile(size, 2) * (SCENE_SIDE // PATCH))
        crops = np.stack(list(self._pool.map(crop, pixels)))
        return {"crops": crops, "cells": cells.astype(np.float32)}


def _resized(image: Image, width: int = 0, height: int = 0) -> Image:
    picture = PIL.Image.fromarray(np.ascontiguousarray(image))
    size = (width or picture.width, height or picture.height)
    return np.asarray(picture.resize(size, PIL.Image.Resampling.BILINEAR))
