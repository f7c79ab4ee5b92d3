"""Drawing heads, lines of sight and heatmaps on pictures."""

from collections.abc import Sequence

import cv2
import numpy as np

from models.common.boxes import Box, Floats, Point, Vector, centres, sizes
from models.common.images import Image, resize

Colour = tuple[int, int, int]
# Okabe and Ito's palette, which stays distinct with colour blindness. BGR.
PALETTE: tuple[Colour, ...] = (
    (0, 159, 230),
    (233, 180, 86),
    (115, 158, 0),
    (66, 228, 240),
    (167, 121, 204),
    (0, 94, 213),
    (178, 114, 0),
)
WHITE, BLACK = (255, 255, 255), (0, 0, 0)
TINT = 0.65
ARROW_HEADS = 1.6  # the length of a line of sight that lies in the picture's plane


def colour_of(number: int) -> Colour:
    return PALETTE[number % len(PALETTE)]


def pixel(image: Image, point: Sequence[float] | Floats) -> tuple[int, int]:
    return round(float(point[0]) * image.shape[1]), round(float(point[1]) * image.shape[0])


def tint(image: Image, heatmaps: Sequence[tuple[Floats, Colour]]) -> None:
    """Blend each heatmap in its colour. They are mixed small, so a crowd costs no more."""
    if not heatmaps:
        return
    keep, paint = np.ones((96, 96, 3), np.float32), np.zeros((96, 96, 3), np.float32)
    for heatmap, colour in heatmaps:
        smooth = cv2.resize(heatmap / heatmap.max(), (96, 96), interpolation=cv2.INTER_CUBIC)
        alpha = TINT * smooth.clip(0, 1)[..., None]
        keep, paint = keep * (1 - alpha), paint * (1 - alpha) + alpha * np.array(colour, np.float32)
    size = image.shape[1::-1]
    cv2.multiply(image, cv2.resize((255 * keep).astype(np.uint8), size), image, 1 / 255)
    cv2.add(image, cv2.resize(paint.astype(np.uint8), size), image)


def draw_head(image: Image, head: Box | Floats, colour: Colour) -> None:
    cv2.rectangle(image, pixel(image, head[:2]), pixel(image, head[2:]), colour, _stroke(image))


def draw_sight(image: Image, head: Box | Floats, point: Point | Floats, colour: Colour) -> None:
    start = pixel(image, ((head[0] + head[2]) / 2, (head[1] + head[3]) / 2))
    end, width = pixel(image, point), _stroke(image)
    for ink, extra in ((BLACK, 1), (colour, 0)):
        cv2.line(image, start, end, ink, width + 2 * extra, cv2.LINE_AA)
        cv2.circle(image, end, 3 * width + extra, ink, -1, cv2.LINE_AA)


def draw_direction(image: Image, head: Box, direction: Vector, colour: Colour) -> None:
    """An arrow, which is shorter the more the sight runs toward or away from the camera."""
    start, size = _middle_and_size(image, head)
    across = np.multiply(direction[:2], min(ARROW_HEADS * size, 0.4 * min(image.shape[:2])))
    end = start[0] + round(across[0]), start[1] + round(across[1])
    tip = min(8 * _stroke(image) / max(float(np.linalg.norm(across)), 1), 0.6)
    for ink, extra in ((BLACK, 2), (colour, 0)):
        cv2.arrowedLine(image, start, end, ink, _stroke(image) + 1 + extra, cv2.LINE_AA, 0, tip)


def draw_eye_contact(image: Image, head: Box, colour: Colour) -> None:
    """A ring around the head, which leaves the eyes in view."""
    middle, size = _middle_and_size(image, head)
    for ink, extra in ((BLACK, 2), (colour, 0)):
        cv2.circle(image, middle, round(0.75 * size), ink, 2 * _stroke(image) + extra, cv2.LINE_AA)


def _middle_and_size(image: Image, head: Box) -> tuple[tuple[int, int], float]:
    box = np.array(head, np.float32)
    return pixel(image, centres(box)), float(np.mean(sizes(box) * image.shape[1::-1]))


def draw_text(image: Image, text: str, corner: tuple[int, int], background: Colour = WHITE) -> None:
    """A label that stands on `corner`, moved into the picture if it would leave it."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(0.45, max(image.shape) / 2000)
    (width, height), below = cv2.getTextSize(text, font, scale, 1)
    x = max(0, min(corner[0], image.shape[1] - width - 8))
    y = max(corner[1], height + below + 4)
    cv2.rectangle(image, (x, y - height - below - 4), (x + width + 8, y), background, -1)
    cv2.putText(image, text, (x + 4, y - below - 1), font, scale, BLACK, 1, cv2.LINE_AA)


def fitted(image: Image, width: int, height: int) -> Image:
    """A copy, scaled to fit that size with its shape kept."""
    scale = min(width / image.shape[1], height / image.shape[0])
    return resize(image, *(max(1, round(n * scale)) for n in image.shape[1::-1])).copy()


def sheet(tiles: Sequence[Image], columns: int, gap: int = 4) -> Image:
    """Tiles in rows on black, each in a cell as large as the largest."""
    height, width = np.max([tile.shape[:2] for tile in tiles], axis=0) + gap
    page = np.zeros((-(-len(tiles) // columns) * height, columns * width, 3), np.uint8)
    for index, tile in enumerate(tiles):
        y, x = index // columns * height, index % columns * width
        page[y : y + tile.shape[0], x : x + tile.shape[1]] = tile
    return page


def _stroke(image: Image) -> int:
    return max(2, round(max(image.shape) / 640))
