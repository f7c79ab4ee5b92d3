"""The paper's output grids: overlapping classification problems whose average is a heatmap."""

from dataclasses import dataclass

import numpy as np

from models.common.boxes import Floats
from models.inference.heatmaps import cell_centres

HEATMAP_SIDE = 30  # holds 5 x 5 and 10 x 10 grids, and shifts of a third of a cell, exactly


@dataclass(frozen=True)
class Grids:
    side: int
    shifts: tuple[tuple[float, float], ...] = ((0, 0),)  # in cells

    def classes(self, points: Floats) -> np.ndarray:
        """The cell that holds each point in each grid, as [points, grids]."""
        shifted = points[:, None] * self.side + np.array(self.shifts)
        cells = np.floor(shifted).clip(0, self.side - 1).astype(np.int64)
        return cells[..., 1] * self.side + cells[..., 0]

    def spread(self) -> Floats:
        """The matrix that takes all grids' class probabilities to one flat heatmap."""
        owners = self.classes(cell_centres(HEATMAP_SIDE, HEATMAP_SIDE)).T
        covers = owners[:, None] == np.arange(self.side**2)[:, None]
        shares = covers / covers.sum(-1, keepdims=True) / len(self.shifts)
        return shares.reshape(-1, HEATMAP_SIDE**2).astype(np.float32)


GRIDS = {
    "shifted-grids": Grids(5, ((0, 0), (1 / 3, 0), (-1 / 3, 0), (0, 1 / 3), (0, -1 / 3))),
    "grid-5": Grids(5),
    "grid-10": Grids(10),
}
