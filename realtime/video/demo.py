"""A short clip that needs no camera: scikit-image's photos, drifting and zooming.

`camera` is by Lav Varshney and `coffee` by Rachel Michetti (both CC0). `astronaut` is NASA's
portrait of Eileen Collins (public domain).
"""

from collections.abc import Iterator

import cv2
import numpy as np

from models.common.images import resize, warp
from realtime.attention.regions import Keyframe, Region
from realtime.types import Frame

FPS, SECONDS = 30, 6
WIDTH, HEIGHT, CUP_PX = 1024, 512, 160
CUP_LEFT = 0.32
CUP_TOPS = {0.0: 1.0, 0.8: 0.42, 3.0: 0.34, 5.2: 0.42, 6.0: 1.0}  # by time: it rises, and sinks


class Demo:
    is_live = False

    def __iter__(self) -> Iterator[Frame]:
        from skimage import data

        # The cameraman faces right, so he goes on the left. The astronaut faces the viewer.
        left = cv2.cvtColor(data.camera(), cv2.COLOR_GRAY2BGR)
        scene = np.hstack([left, data.astronaut()[..., ::-1]])
        cup = resize(data.coffee()[10:390, 90:470, ::-1].copy(), CUP_PX, CUP_PX)
        cup_boxes = cup_region().boxes_at(np.arange(FPS * SECONDS) / FPS)
        for index, (x, y) in enumerate((cup_boxes[:, :2] * (WIDTH, HEIGHT)).round().astype(int)):
            phase = 2 * np.pi * index / (FPS * SECONDS)  # one full turn, so that it loops smoothly
            zoom = 1.09 - 0.07 * np.cos(phase)
            shift = (1 - zoom) * np.array([WIDTH * (0.5 + 0.4 * np.sin(phase)), HEIGHT * 0.3])
            image = warp(scene, np.column_stack([zoom * np.eye(2), shift]), WIDTH, HEIGHT)
            image[y : y + CUP_PX, x : x + CUP_PX] = cup[: HEIGHT - y]
            yield Frame(image, index / FPS, 1 / FPS)

    def close(self) -> None:
        pass


def cup_region(source: str | None = None) -> Region:
    """Where the cup is, which the cameraman looks at. `source` is the demo's name."""
    first, *later = (
        Keyframe(at_s=at_s, box=[CUP_LEFT, top, CUP_LEFT + CUP_PX / WIDTH, top + CUP_PX / HEIGHT])
        for at_s, top in CUP_TOPS.items()
    )
    return Region(box=first.box, keyframes=later, source=source)
