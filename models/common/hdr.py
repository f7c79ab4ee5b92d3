"""High dynamic range pictures (ITU-R BT.2100) in the colours of an ordinary screen.

FFmpeg's own tone mapping takes seconds to start, and is several times slower per frame.
"""

from functools import cache
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from models.common.images import Image

Transfer = Literal["pq", "hlg"]
WHITE_NITS = 203  # the reference white of BT.2408
KNEE = 0.6  # light above this share of white is compressed
LEVELS = 65535
# From BT.2020's primaries to BT.709's, for blue, green and red.
GAMUT = np.array(
    [[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]]
)


def tone_mapped(image: Image, transfer: Transfer) -> Image:
    to_light, to_screen = _tables(transfer)
    return to_screen.take(np.asarray(cv2.transform(cv2.LUT(image, to_light), GAMUT), np.uint16))


@cache
def _tables(transfer: Transfer) -> tuple[NDArray[np.uint16], Image]:
    signal = np.linspace(0, 1, 256)
    if transfer == "pq":
        power = signal ** (1 / 78.84375)
        ratio = (power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)
        nits = 10000 * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    light = nits / WHITE_NITS
    light = np.minimum(light, KNEE + (1 - KNEE) * np.tanh((light - KNEE).clip(0) / (1 - KNEE)))
    screen = 255 * np.linspace(0, 1, LEVELS + 1) ** (1 / 2.4)
    return np.rint(LEVELS * light).astype(np.uint16), np.rint(screen).astype(np.uint8)
