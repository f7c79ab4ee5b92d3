"""A short clip that needs no camera: two of scikit-image's photos, drifting and zooming.

`camera` is by Lav Varshney (CC0). `astronaut` is NASA's portrait of Eileen Collins (public domain).
"""

from collections.abc import Iterator

import cv2
import numpy as np

from models.common.images import warp
from realtime.attention.regions import Keyframe, Region
from realtime.types import Frame

FPS, SECONDS = 30, 6
WIDTH, HEIGHT = 1024, 512
CAMCORDER = np.array([0.235, 0.265, 0.32, 0.46])  # its box in the photos


class Demo:
    is_live = False

    def __iter__(self) -> Iterator[Frame]:
        from skimage import data

        # The cameraman faces right, so he goes on the left. The astronaut faces the viewer.
        left = cv2.cvtColor(data.camera(), cv2.COLOR_GRAY2BGR)
        scene = np.hstack([left, data.astronaut()[..., ::-1]])
        for index in range(FPS * SECONDS):
            zoom, shift = _view(index / FPS)
            matrix = np.column_stack([zoom * np.eye(2), shift * (WIDTH, HEIGHT)])
            image = warp(scene, matrix, WIDTH, HEIGHT)
            yield Frame(image, index / FPS, 1 / FPS)

    def close(self) -> None:
        pass


def demo_regions(source: str) -> dict[str, Region]:
    """What the cameraman looks at, as it moves with the picture. `source` is the demo's name."""
    keyframes = []
    for time_s in range(SECONDS + 1):
        zoom, shift = _view(time_s)
        box = (zoom * CAMCORDER + np.tile(shift, 2)).round(3).tolist()
        keyframes.append(Keyframe(at_s=time_s, box=box))
    return {"camcorder": Region(box=keyframes[0].box, keyframes=keyframes[1:], source=source)}


def _view(time_s: float) -> tuple[float, np.ndarray]:
    """The zoom, and the shift in fractions."""
    phase = 2 * np.pi * time_s / SECONDS  # one full turn, so that it loops smoothly
    zoom = 1.09 - 0.07 * np.cos(phase)
    return zoom, (1 - zoom) * np.array([0.5 + 0.4 * np.sin(phase), 0.3])
