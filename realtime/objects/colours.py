"""Telling an object from what a tracker can mistake for it, by the colours that set it apart."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from models.common.boxes import Floats, centres, sizes
from models.common.images import Image, warp
from realtime.objects.exemplars import SCENE_PIXELS, Exemplar
from realtime.video.crops import within

BINS = (8, 32, 32)  # of Y, Cr and Cb
BLUR_BINS = (0.7, 0.6, 0.6)  # so that a small change of light is a small change
PATCH_PX = 32
_OFFSETS = np.square((np.arange(PATCH_PX) + 0.5) / PATCH_PX * 2 - 1)
KERNEL = (1 - _OFFSETS - _OFFSETS[:, None]).clip(0)  # Epanechnikov's: a box's corners are not it
# How much a colour's share counts against it: around the object, in its scene, and when searching.
AROUND, IN_SCENE, COMMON = 2, 10, 30
SURROUND = 3  # in sizes of the box


class ColourModel:
    """A colour counts as far as it is commoner in the object than around it and in the scene.

    So the hand that holds the object, the table under it and people's faces count for little.
    """

    def __init__(self, exemplar: Exemplar) -> None:
        image, half = exemplar.patch, exemplar.size / 2
        box = np.concatenate([len(image) / 2 - half, len(image) / 2 + half], dtype=np.float32)
        self._own = _histogram(_patch(image, box), KERNEL)
        ring = np.maximum(_OFFSETS, _OFFSETS[:, None]) > (1.1 / SURROUND) ** 2
        around = _histogram(_patch(image, box, SURROUND), ring)
        elsewhere = AROUND * around + IN_SCENE * _histogram(exemplar.scene)
        self._weights = np.square(self._own / (self._own + elsewhere + 1e-5))

    def likeness(self, image: Image, box: Floats) -> float:
        """The share of the object's own colours that `box` holds, from 0 to 1."""
        shared = np.minimum(_histogram(_patch(image, box), KERNEL), self._own)
        return float(shared @ self._weights / (self._own @ self._weights))

    def likely_places(self, image: Image, size: Floats, count: int) -> list[Floats]:
        """Boxes of that `size` where those colours are densest, the best first: back-projection."""
        small = within(image, SCENE_PIXELS)
        step = np.divide(image.shape[1::-1], small.shape[1::-1])
        width, height = np.maximum(size / step, 1).round().astype(int).tolist()
        # A colour that is all over this picture, as skin can be, does not lead to the object.
        rarity = self._own / (self._own + COMMON * _histogram(small) + 1e-5)
        evidence = (self._weights * rarity)[_bins(small)]
        density = cv2.blur(evidence, (width, height), borderType=cv2.BORDER_CONSTANT)
        places = []
        for _ in range(count):
            x, y = cv2.minMaxLoc(density)[3]
            middle = (np.array([x, y]) + 0.5) * step
            places.append(np.concatenate([middle - size / 2, middle + size / 2], dtype=np.float32))
            density[max(y - height, 0) : y + height + 1, max(x - width, 0) : x + width + 1] = -1
        return places


def _patch(image: Image, box: Floats, extent: float = 1) -> Image:
    scale = PATCH_PX / (sizes(box) * extent)
    matrix = np.column_stack([np.diag(scale), PATCH_PX / 2 - scale * centres(box)])
    return warp(image, matrix, PATCH_PX, PATCH_PX)


def _bins(image: Image) -> NDArray[np.intp]:
    planes = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
    levels = [np.asarray(p, np.uint8) // (256 // n) for p, n in zip(planes, BINS, strict=True)]
    return np.asarray(np.ravel_multi_index(levels, BINS), np.intp)


def _histogram(patch: Image, weights: np.ndarray | None = None) -> Floats:
    flat = None if weights is None else weights.ravel()
    counts = np.bincount(_bins(patch).ravel(), flat, np.prod(BINS)).astype(np.float32)
    smooth = gaussian_filter(counts.reshape(BINS), BLUR_BINS, radius=1).ravel()
    return np.asarray(smooth / smooth.sum(), np.float32)
