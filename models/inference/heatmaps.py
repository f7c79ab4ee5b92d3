"""Reading a point from a heatmap."""

from functools import cache

import numpy as np

from models.common.boxes import Floats

LIKELY = 0.3  # a cell is likely if it reaches this share of the highest
ITERATIONS = 6


@cache
def cell_centres(rows: int, columns: int) -> Floats:
    """x and y of each cell, row after row, in fractions of the picture."""
    y, x = np.mgrid[:rows, :columns]
    return np.stack([(x + 0.5) / columns, (y + 0.5) / rows], -1).reshape(-1, 2).astype(np.float32)


def likely_points(heatmaps: Floats) -> Floats:
    """One point per [rows, columns] heatmap, as [n, 2].

    The geometric median has the least expected error, but can fall in the gap between two peaks.
    If it is on an unlikely cell, the nearest likely cell is given instead.
    """
    count, rows, columns = heatmaps.shape
    cells = cell_centres(rows, columns)
    places = cells.view(np.complex64)[:, 0]
    mass = heatmaps.reshape(count, rows * columns)
    mass = mass / mass.max(1, keepdims=True)
    points = mass @ cells / mass.sum(1, keepdims=True)
    for _ in range(ITERATIONS):  # Weiszfeld's algorithm
        distances = np.abs(places - points.view(np.complex64))
        weights = mass / np.maximum(distances, 0.5 / columns)
        points = weights @ cells / weights.sum(1, keepdims=True)
    distances = np.abs(places - points.view(np.complex64))
    nearest = np.where(mass >= LIKELY, distances, np.inf).argmin(1)
    return np.where((nearest == distances.argmin(1))[:, None], points, cells[nearest])


def highest_cell(heatmap: Floats) -> Floats:
    """The point as published tables read it: the highest cell's index over the side."""
    row, column = np.unravel_index(heatmap.argmax(), heatmap.shape)
    return np.array([column / heatmap.shape[1], row / heatmap.shape[0]], np.float32)
