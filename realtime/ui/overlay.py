"""Drawing regions and named targets, for the window and for the overlays of `analyze`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from models.common.drawing import BLACK, WHITE, colour_of, draw_text, pixel
from models.common.images import Image
from models.defaults import LEAST_PROBABILITY
from realtime.attention.regions import Regions
from realtime.types import Person

NOTICE_LIGHT = 0.4


def draw_regions(image: Image, regions: Regions) -> None:
    """One that lies beyond an edge shows as a line along that edge."""
    for name, region in regions.items():
        corners = np.clip(region.corners, 0, 1).tolist()
        draw_outline(image, corners)
        draw_text(image, name, pixel(image, min(corners, key=sum)))


def draw_outline(image: Image, corners: list[list[float]]) -> None:
    points = [np.array([pixel(image, corner) for corner in corners])]
    points[0] = points[0].clip(1, np.array(image.shape[1::-1]) - 2)
    cv2.polylines(image, points, True, BLACK, 3, cv2.LINE_AA)
    cv2.polylines(image, points, True, WHITE, 1, cv2.LINE_AA)


def as_drawn(person: Person) -> Person:
    """A look at a region in the picture is drawn as one, though `in_frame` alone is unsure."""
    beyond = 1 - person.in_frame - (person.at_camera or 0)
    is_inside = person.target.kind == "region" and beyond < LEAST_PROBABILITY
    return replace(person, in_frame=1.0, at_camera=0.0) if is_inside else person


def draw_targets(image: Image, people: Sequence[Person], labels: Mapping[int, str]) -> None:
    """Name each one's region or person under their head. An id that `labels` lacks is its own."""
    for person in people:
        kind, name, _ = person.target
        if name:
            words = labels.get(int(name), name) if kind == "person" else name
            corner = pixel(image, (person.head[0], person.head[3]))
            draw_text(image, f"at {words}", corner, colour_of(person.id))


def draw_notice(image: Image, text: str) -> None:
    """Dim the picture, and say in its middle why it is not to be trusted."""
    cv2.convertScaleAbs(image, image, NOTICE_LIGHT)
    font = cv2.FONT_HERSHEY_SIMPLEX
    scale = min(0.9 * image.shape[1] / cv2.getTextSize(text, font, 1, 2)[0][0], 1.5)
    width = cv2.getTextSize(text, font, scale, 2)[0][0]
    corner = (image.shape[1] - width) // 2, len(image) // 2
    cv2.putText(image, text, corner, font, scale, WHITE, 2, cv2.LINE_AA)
