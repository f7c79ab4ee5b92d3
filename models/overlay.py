"""Drawing people, each with their gaze, on a picture."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from models.common.boxes import Box, Floats, Point, Vector
from models.common.drawing import (
    colour_of,
    draw_direction,
    draw_eye_contact,
    draw_head,
    draw_sight,
    draw_text,
    pixel,
    tint,
)
from models.common.images import Image
from models.targets import CALLS, likeliest

EYE_CONTACT = "looks at the camera"
CAPTIONS = {"camera": EYE_CONTACT, "out_of_frame": "looks out of frame", "unsure": "unsure"}


class Looker(Protocol):
    """A `Gaze`, or a stream's `Person`."""

    @property
    def head(self) -> Box: ...
    @property
    def point(self) -> Point: ...
    @property
    def in_frame(self) -> float: ...
    @property
    def heatmap(self) -> Floats | None: ...
    @property
    def direction(self) -> Vector | None: ...
    @property
    def at_camera(self) -> float | None: ...


def draw_people(
    image: Image, people: Sequence[Looker], ids: Sequence[int], names: Sequence[str] = ()
) -> None:
    """Draw in place. A target in the picture gets a line to it; any other, the head's direction.

    `ids` choose the colours, and are the labels unless `names` are given.
    """
    rows = list(zip(people, ids, names or map(str, ids), map(_caption, people), strict=True))
    inside = [(person, colour_of(number)) for person, number, _, words in rows if not words]
    tint(image, [(person.heatmap, ink) for person, ink in inside if person.heatmap is not None])
    for person, number, _, words in rows:
        if not words:
            draw_sight(image, person.head, person.point, colour_of(number))
        elif words == EYE_CONTACT:
            draw_eye_contact(image, person.head, colour_of(number))
        elif person.direction is not None:
            draw_direction(image, person.head, person.direction, colour_of(number))
    for person, number, name, words in rows:
        draw_head(image, person.head, colour_of(number))
        draw_text(
            image, f"{name} {words}".strip(), pixel(image, person.head[:2]), colour_of(number)
        )


def _caption(person: Looker) -> str:
    """Empty for a target in the picture, whoever or whatever it is."""
    chances = np.array([[person.at_camera or 0], [person.in_frame], [person.in_frame], [0]])
    (call,), _ = likeliest(*chances)
    return CAPTIONS.get(CALLS[call], "")
