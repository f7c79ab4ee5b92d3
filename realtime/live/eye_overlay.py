"""Drawing an eye model's values on the live picture."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from models.common.drawing import BLACK, WHITE, colour_of, draw_text, pixel
from models.common.images import Image
from realtime.types import Person

INSET = (0.76, 0.04, 0.98, 0.26)  # stands for the screen, as its viewer sees it
LINE_PX = 22


def draw_eyes(image: Image, people: Sequence[Person]) -> None:
    pointing = [person for person in people if person.screen_point]
    if pointing:
        corners = pixel(image, INSET[:2]), pixel(image, INSET[2:])
        cv2.rectangle(image, *corners, BLACK, -1)
        cv2.rectangle(image, *corners, WHITE, 1)
        name = "screen" if pointing[0].tracker_verified else "screen, not tracker-verified"
        draw_text(image, name, (corners[0][0], corners[1][1] + LINE_PX))
    for person in people:
        colour, (x1, y1, x2, y2) = colour_of(person.id), person.head
        words = f"eyes: {person.eye_state}"
        if person.yaw_deg is not None and person.pitch_deg is not None:
            words = f"yaw {person.yaw_deg:+.0f}  pitch {person.pitch_deg:+.0f}"
            start, reach = pixel(image, ((x1 + x2) / 2, (y1 + y2) / 2)), (x2 - x1) * image.shape[1]
            steps = (reach * math.sin(math.radians(a)) for a in (person.yaw_deg, -person.pitch_deg))
            end = [round(at + step) for at, step in zip(start, steps, strict=True)]
            for ink, width in ((BLACK, 4), (WHITE, 2)):
                cv2.arrowedLine(image, start, end, ink, width, cv2.LINE_AA, tipLength=0.25)
        if person.screen_point:
            inside = np.clip(person.screen_point, -0.05, 1.05) * np.subtract(INSET[2:], INSET[:2])
            cv2.circle(image, pixel(image, inside + INSET[:2]), 6, colour, -1, cv2.LINE_AA)
        if person.eye_state not in (None, "small", "no_face"):
            x, y = pixel(image, (x1, y2))
            draw_text(image, words, (x, min(y + LINE_PX, len(image))), colour)
