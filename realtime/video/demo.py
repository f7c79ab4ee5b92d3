"""A short clip that needs no camera: two of scikit-image's photos, drifting and zooming.

`camera` is by Lav Varshney (CC0). `astronaut` is NASA's portrait of Eileen Collins (public domain).
"""

from collections.abc import Iterator

import cv2
import numpy as np
from skimage import data

from models.common.images import warp
from realtime.types import Frame

FPS, SECONDS = 30, 6
WIDTH, HEIGHT = 1024, 512


class Demo:
    is_live = False

    def __iter__(self) -> Iterator[Frame]:
        # The cameraman faces right, so he goes on the left. The astronaut faces the viewer.
        left = cv2.cvtColor(data.camera(), cv2.COLOR_GRAY2BGR)
        scene = np.hstack([left, data.astronaut()[..., ::-1]])
        for index in range(FPS * SECONDS):
            phase = 2 * np.pi * index / (FPS * SECONDS)  # one full turn, so that it loops smoothly
            zoom = 1.09 - 0.07 * np.cos(phase)
            shift = (1 - zoom) * np.array([WIDTH * (0.5 + 0.4 * np.sin(phase)), HEIGHT * 0.3])
            image = warp(scene, np.column_stack([zoom * np.eye(2), shift]), WIDTH, HEIGHT)
            yield Frame(image, index / FPS, 1 / FPS)

    def close(self) -> None:
        pass
