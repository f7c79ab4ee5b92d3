"""The ways in which one virtual lab differs from another, and from a perfect one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibration.simulator import room
from calibration.simulator.space import Matrix, turn, turns

MAKERS_ACCURACY_MM = 0.8
METAL_REACH_MM = (250, 700)  # how far a piece of metal makes itself felt
FALL_OFF = (2, 4)  # the power of the distance from the transmitter that a room's steel goes by


@dataclass(frozen=True)
class Conditions:
    seed: int = 0
    noise_mm: float = 0.8  # the tracker's standard deviation on each axis
    metal_mm: float = 0.0  # RMS displacement of the screen's corners and the head
    touch_mm: float = 0.0  # the standard deviation of the operator's aim, on each axis
    eye_mm: float = 0.0  # the same, of the eye centre from where the rims suggest it
    reach_deg: float = 52.0  # the furthest that the eyes turn from straight ahead
    delay_s: float = 0.045  # of the camera
    wave_pace: float = 1.0  # the operator's, against one wave in 1.3 s
    screen_mm: tuple[float, float] = (1150.0, 647.0)  # 52 inches, for the paper's range of angles
    # Since the rig was measured: about the camera's own axes, and along the room's.
    camera_turned_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)
    screen_moved_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def chance(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    @cached_property
    def eye(self) -> Matrix:
        """In the head's axes."""
        return room.EYE + self.chance(1).normal(0, self.eye_mm, 3)

    @cached_property
    def camera_axes(self) -> Matrix:
        return room.CAMERA_AXES @ turns(*self.camera_turned_deg)

    def on_screen(self, fractions: tuple[float, ...]) -> Matrix:
        right, down = (np.array(fractions) - 0.5) * self.screen_mm
        return room.SCREEN_CENTRE + self.screen_moved_mm + [right, -down, 0]

    def bent(self, place: Matrix, axes: Matrix) -> tuple[Matrix, Matrix]:
        """Where metal makes a receiver seem to be, and how it seems turned, in the room's axes."""
        if not self.metal_mm:
            return place, axes
        shift, arm = self._metal_scale * self._metal(place), place - room.TRANSMITTER
        across = arm[[1, 2, 0]] * shift[[2, 0, 1]] - arm[[2, 0, 1]] * shift[[1, 2, 0]]
        x, y, z = np.degrees(across / (arm @ arm))  # it turns as its direction does
        return place + shift, turn("x", x) @ turn("y", y) @ turn("z", z) @ axes

    def _metal(self, place: Matrix) -> Matrix:
        """Steel in the building, which tells more with distance, and one piece near the work."""
        mixing, power, centre, reach_mm, pull = self._metal_shape
        arm = (place - room.TRANSMITTER) / 750
        near = np.exp(-((place - centre) @ (place - centre)) / (2 * reach_mm**2))
        return mixing @ arm * (arm @ arm) ** ((power - 1) / 2) + near * pull

    @cached_property
    def _metal_shape(self) -> tuple[Matrix, float, Matrix, float, Matrix]:
        chance = self.chance(2)
        share = chance.uniform()
        mixing = share * (chance.normal(0, 0.5, (3, 3)) + chance.normal() * np.eye(3))
        centre = chance.uniform([-700, -400, -200], [700, 500, 1000])
        pull = 2 * (1 - share) * chance.normal(size=3)
        return mixing, chance.uniform(*FALL_OFF), centre, chance.uniform(*METAL_REACH_MM), pull

    @cached_property
    def _metal_scale(self) -> float:
        places = [room.NECK, *(self.on_screen((x, y)) for x in (0, 1) for y in (0, 1))]
        shifts = np.array([self._metal(place) for place in places])
        return self.metal_mm / float(np.sqrt((shifts**2).sum(1).mean()))


def random_conditions(seed: int) -> Conditions:
    """A third of the seeds have no metal but for a bend as large as the maker's own accuracy."""
    chance = np.random.default_rng(seed)
    width_mm = float(chance.choice([531, 597, 886, 1150]))
    metal_mm = float(np.exp(chance.uniform(np.log(1.5), np.log(30))))
    return Conditions(
        seed=seed,
        noise_mm=chance.uniform(0.3, 1.3),
        metal_mm=metal_mm if seed % 3 else MAKERS_ACCURACY_MM,
        touch_mm=chance.uniform(0.2, 1.5),
        eye_mm=3 / np.sqrt(3),
        delay_s=chance.uniform(0.02, 0.7),
        wave_pace=float(np.exp(chance.uniform(np.log(0.4), np.log(3)))),
        screen_mm=(width_mm, round(width_mm * 9 / 16)),
    )
