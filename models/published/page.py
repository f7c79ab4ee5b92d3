"""Running PaGE, as `page_export` writes it.

The graph takes `scene` [1, 512, 512, 3] and `crops` [n, 256, 256, 3] as BGR bytes, and `cells`
[n, 4], each head's x1, y1, x2, y2 in whole patches of the scene. It gives `heatmap` [n, 64, 64] and
`in_frame` [n], both after a sigmoid.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image

from models.boxes import Floats
from models.images import Image
from models.inference.contracts import Inputs
from models.inference.runtime import usable_cores

KIND = "page"
SCENE_SIDE, CROP_SIDE, PATCH = 512, 256, 16
STRIPS = 4
BILINEAR = PIL.Image.Resampling.BILINEAR


class Page:
    """Resizes with Pillow, as PaGE's authors do. That takes 6 ms for 720p, so threads share it."""

    def __init__(self, threads: int = 0) -> None:
        self.outputs = ["heatmap", "in_frame"]
        self.most_heads = 8
        self._pool = ThreadPoolExecutor(threads or usable_cores())

    def scene(self, image: Image) -> Inputs:
        picture = PIL.Image.fromarray(image)
        size, rows = (SCENE_SIDE, SCENE_SIDE // STRIPS), picture.height / STRIPS

        def strip(index: int) -> Image:
            box = (0, index * rows, picture.width, (index + 1) * rows)
            return np.asarray(picture.resize(size, BILINEAR, box))

        return {"scene": np.concatenate(list(self._pool.map(strip, range(STRIPS))))[None]}

    def people(self, image: Image, heads: Floats) -> Inputs:
        size = np.array(image.shape[1::-1])
        low = np.round(heads[:, :2] * size).clip(0, size - 1)
        high = np.round(heads[:, 2:] * size).clip(low + 1, size)
        pixels = np.hstack([low, high]).astype(int)

        def crop(box: np.ndarray) -> Image:
            picture = PIL.Image.fromarray(image[box[1] : box[3], box[0] : box[2]])
            return np.asarray(picture.resize((CROP_SIDE, CROP_SIDE), BILINEAR))

        cells = np.round(pixels / np.tile(size, 2) * (SCENE_SIDE // PATCH))
        crops = np.stack(list(self._pool.map(crop, pixels)))
        return {"crops": crops, "cells": cells.astype(np.float32)}
