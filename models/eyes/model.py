"""An eye model: its file, which is JSON and so runs no code, and what it makes of a face."""

import math
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from models.common.stored import Document, Stored
from models.eyes.face import CUES, Array, Face, Flaw
from models.eyes.geometry import Intrinsics, Plane, yaw_pitch_deg

Pair = tuple[float, float]
Gives = Literal["angles", "screen"]
Truth = Literal["tracker", "simulator", "crosses", "table"]

# How far a face may go beyond those that the model was fitted on.
FURTHER_TURN = math.sin(math.radians(15))
FURTHER_PLACE, FURTHER_SPAN = 0.15, 1.25
STEEPEST = math.sin(math.radians(70))  # no eye shows its iris from further round


class EyeGaze(NamedTuple):
    """With a `flaw` there are no values."""

    flaw: Flaw | None = None
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    screen_point: Pair | None = None  # in fractions of the screen; beyond 0 and 1 it is beside it
    tracker_verified: bool = False  # whether the model learnt from a tracker's angles


class Range(Stored):
    low: Pair
    high: Pair

    def holds(self, values: Array, margin: float) -> bool:
        return bool((np.abs(values - np.clip(values, self.low, self.high)) <= margin).all())


class EyeModel(Document):
    """The sum of its weighted cues is a point on the screen, or a line of sight's x and y.

    With `optics`, that line is in axes along the camera's ray to the face, as the cues are.
    """

    called: ClassVar[str] = "an eye model from `gazeline-calibrate fit`"

    gives: Gives
    truth: Truth
    weights: dict[str, Pair]
    offset: Pair
    size: tuple[PositiveInt, PositiveInt]  # of the pictures that it was fitted on
    turns: Range  # of their `Face.normal`
    places: Range
    spans: tuple[PositiveFloat, PositiveFloat]  # the least and most, in widths of the picture
    optics: Intrinsics | None = None
    screen: Plane | None = None  # in the camera's axes
    span_mm: PositiveFloat = 63.0  # between the eyes, as the landmarker sees them
    about: dict[str, str | int | float | None] = Field(default_factory=dict)  # how it was made

    @model_validator(mode="after")
    def _weighs_each_cue(self) -> Self:
        if set(self.weights) != set(CUES):
            raise ValueError(f"the weights must be for {', '.join(CUES)}")
        return self

    def __call__(self, face: Face) -> EyeGaze:
        output = self.output(face.cues())
        if flaw := face.flaw() or self._misfit(face, output):
            return self.withheld(flaw)
        if self.gives == "screen":
            return EyeGaze(screen_point=tuple(output.tolist()), tracker_verified=self.is_verified)
        direction, point = line_of_sight(output, face, self.optics), None
        if self.optics and self.screen and self.has_shape(face.size):
            depth_mm = self.span_mm / span_at_unit_depth(face, self.optics)
            point = self.screen.hit(self.optics.ray(face.place) * depth_mm, direction)
        return EyeGaze(None, *yaw_pitch_deg(direction), point, self.is_verified)

    @property
    def is_verified(self) -> bool:
        return self.truth == "tracker"

    def withheld(self, flaw: Flaw) -> EyeGaze:
        return EyeGaze(flaw, tracker_verified=self.is_verified)

    def output(self, cues: Array) -> Array:
        """For one face's cues, or for many."""
        return np.asarray((cues * [self.weights[name] for name in CUES]).sum(-2) + self.offset)

    def has_shape(self, size: tuple[int, int]) -> bool:
        """Whether a picture can be from its camera. Another shape shows another field of view."""
        return math.isclose(size[0] / size[1], self.size[0] / self.size[1], rel_tol=0.01)

    def _misfit(self, face: Face, output: Array) -> Flaw | None:
        least, most = self.spans
        is_as_far = (
            least / FURTHER_SPAN <= face.interocular_px / face.size[0] <= most * FURTHER_SPAN
        )
        is_in_seat = is_as_far and self.places.holds(face.place, FURTHER_PLACE)
        flaws: dict[Flaw, object] = {
            "turned": not self.turns.holds(face.normal[:2], FURTHER_TURN),
            "moved": self.gives == "screen" and not is_in_seat,
            "unsure": self.gives == "angles" and math.hypot(*output) > STEEPEST,
        }
        return next((flaw for flaw, applies in flaws.items() if applies), None)


def line_of_sight(output: Array, face: Face, optics: Intrinsics | None) -> Array:
    """In the camera's axes."""
    direction = np.append(output, -math.sqrt(max(1 - float(output @ output), 0)))
    return direction @ optics.axes_along(face.place) if optics else direction


def span_at_unit_depth(face: Face, optics: Intrinsics) -> float:
    return face.interocular_px / face.size[0] * optics.size[0] / optics.focal_px[0]
