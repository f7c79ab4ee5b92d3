"""The parts of a face that show where it looks, and what is measured on them."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

Flaw = Literal["no_face", "small", "turned", "blink", "unsure", "moved"]

# Each part is the mean of these points of MediaPipe's mesh, on the picture's left and its right.
PARTS = {
    "iris": ((468, 469, 470, 471, 472), (473, 474, 475, 476, 477)),
    "outer": ((33,), (263,)),
    "inner": ((133,), (362,)),
    "upper": ((158, 159, 160), (385, 386, 387)),
    "lower": ((153, 145, 144), (380, 374, 373)),
    "cheek": ((117, 118, 119), (346, 347, 348)),
    "mouth": ((61,), (291,)),
    "temple": ((234, 127), (454, 356)),
    "nostril": ((2, 98), (2, 327)),
    "forehead": ((10, 151, 9),) * 2,
    "nose": ((1, 4),) * 2,
}
ROW = {name: row for row, name in enumerate(PARTS)}
SHAPE_CUES = ("inner", "upper", "lower", "cheek", "mouth")  # they show where the eyeballs lie
CUES = ("head", "place", "iris", "pupil", *SHAPE_CUES)
DEPTH = 0.08  # of an eyeball's centre behind the eye's corners, in interocular distances

LEAST_INTEROCULAR_PX = 24
MOST_TURN_DEG = 50
MOST_BLINK, MOST_DOUBT = 0.42, 0.04


class Face(NamedTuple):
    parts: Array  # [part, side, 3] in pixels: x right, y down, z away from the camera
    size: tuple[int, int]  # of the picture
    blink: float  # from 0 to 1, of the eye that is more closed
    doubt: float = 0.0  # how far apart its two readings are, in interocular distances
    dark_shift: float = 0.0  # of the irises, by the picture itself

    def part(self, name: str) -> Array:
        return np.asarray(self.parts[ROW[name]])

    @property
    def eyes(self) -> Array:
        """The middle of each eye's two corners, which stays put as the eye turns."""
        return (self.part("outer") + self.part("inner")) / 2

    @property
    def centre_px(self) -> Array:
        return np.asarray(self.eyes.mean(0)[:2])

    @property
    def interocular_px(self) -> float:
        """Between the eyes, as it would be if the head faced the camera."""
        return math.dist(*self.eyes)

    @property
    def place(self) -> Array:
        """Of the eyes from the picture's centre, in widths of the picture."""
        return (self.centre_px - np.divide(self.size, 2)) / self.size[0]

    @property
    def normal(self) -> Array:
        """Out of the face, in axes whose z is the camera's ray to it."""
        left, right = self.part("outer") + self.part("temple") + self.part("cheek")
        normal = np.cross((self.part("nostril") - self.part("forehead")).mean(0), right - left)
        return np.asarray(normal / np.linalg.norm(normal))

    @property
    def five(self) -> Array:
        """The eyes, the nose tip and the mouth's corners, in fractions. Left is the picture's."""
        return np.vstack([self.eyes, self.part("nose")[:1], self.part("mouth")])[:, :2] / self.size

    def cues(self) -> Array:
        """[CUES, 2]. A mirror negates each x and keeps each y.

        An iris lies from its eyeball's centre along the line of sight, and that centre lies behind
        the eye's corners along the head's normal. So the line's x and y are linear in these.
        """
        middles = self.parts[[ROW[name] for name in ("iris", *SHAPE_CUES)], :, :2].mean(1)
        (x, y), *shape = (middles - self.centre_px) / self.interocular_px
        head = self.normal[:2]
        x += DEPTH * head[0]  # up and down, the landmarker's corners go with the iris
        return np.vstack([head, self.place, (x, y), (x + self.dark_shift, 0), *shape])

    def flaw(self) -> Flaw | None:
        """Why no model could read these eyes."""
        eyes = self.part("outer")[:, :2] / self.size
        flaws: dict[Flaw, object] = {
            "no_face": ((eyes < 0) | (eyes > 1)).any(),
            "small": self.interocular_px < LEAST_INTEROCULAR_PX,
            "turned": -self.normal[2] < math.cos(math.radians(MOST_TURN_DEG)),
            "blink": self.blink > MOST_BLINK,
            "unsure": self.doubt > MOST_DOUBT,
        }
        return next((flaw for flaw, applies in flaws.items() if applies), None)
