"""Random changes that make photos look like what cameras deliver."""

import cv2
import numpy as np
from numpy.typing import NDArray

from models.common.boxes import Floats, centres, sizes
from models.common.images import Image

Matrix = NDArray[np.float64]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def placement(
    source: NDArray[np.floating],
    target: NDArray[np.floating],
    scale: NDArray[np.floating],
    degrees: float = 0,
) -> Matrix:
    """The affine map that scales, rotates, and takes the point `source` to `target`."""
    linear = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] * scale
    return np.column_stack([linear, target - linear @ source])


def move_points(points: NDArray[np.floating], matrix: Matrix) -> Floats:
    return (points @ matrix[:, :2].T + matrix[:, 2]).astype(np.float32)


def move_heads(boxes: Floats, matrix: Matrix) -> Floats:
    """Heads are round, so move the ellipse inside each box: its corners would grow the box."""
    middle = move_points(centres(boxes), matrix)
    half = np.sqrt(sizes(boxes) ** 2 @ (matrix[:, :2] ** 2).T) / 2
    return np.concatenate([middle - half, middle + half], -1).astype(np.float32)


def degrade(image: Image, rng: np.random.Generator) -> Image:
    """Colour casts, low light, greyscale, blur and sensor noise."""
    exposure = log_uniform(rng, 0.25, 0.7) if rng.random() < 0.1 else log_uniform(rng, 0.75, 1.3)
    levels = np.linspace(0, 1, 256)[:, None] ** log_uniform(rng, 0.7, 1.4)
    levels = (levels - 0.5) * rng.uniform(0.7, 1.15) + 0.5
    table = (255 * levels * exposure * rng.uniform(0.9, 1.1, 3)).clip(0, 255).astype(np.uint8)
    saturation = 0 if rng.random() < 0.07 else rng.uniform(0.6, 1.3)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([[0.114, 0.587, 0.299]])
    result = cv2.LUT(cv2.transform(image, mix), table[None])
    if rng.random() < 0.15:
        result = cv2.GaussianBlur(result, (5, 5), rng.uniform(0.3, 1.5), sigmaY=rng.uniform(0.3, 1))
    if rng.random() < 0.15:
        noise = rng.integers(0, 256, result.shape, np.uint8)
        strength = rng.uniform(0.03, 0.12)
        result = cv2.addWeighted(result, 1, noise, strength, -128 * strength)
    return np.asarray(result, np.uint8)
