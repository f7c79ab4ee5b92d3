"""From the pathways' product to a heatmap. Each readout knows its own loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.grids import HEATMAP_SIDE, Grids
from models.inference.heatmaps import cell_centres
from models.networks.backbones import conv_block
from models.networks.pathways import GEOMETRY, Placement, Sight, geometry

LABEL_SPREAD = 0.035  # about how far a labeller's point lies from the target's middle


def blobs(cells: Tensor, points: Tensor, spread: float) -> Tensor:
    """A Gaussian around each point that sums to 1, as [n, cells]."""
    return (-(cells - points[:, None]).square().sum(-1) / (2 * spread**2)).softmax(-1)


class HeatmapReadout(nn.Module):
    """A softmax over cells twice as fine as the product's."""

    cells: Tensor

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        self.side = 2 * side
        self.first, self.second = conv_block(channels, 48, 3), conv_block(48, 48, 3)
        self.context = nn.Sequential(nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 48 + GEOMETRY))
        self.last = nn.Conv2d(48, 1, 1)
        self.register_buffer("cells", torch.tensor(cell_centres(self.side, self.side)), False)

    def forward(self, product: Tensor, sight: Sight, placement: Placement) -> Tensor:
        maps = self.first(product)
        # What the whole field of view holds decides between its parts.
        context = self.context(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1))
        maps = maps + self.second(maps + context[:, :48, None, None])
        logits = functional.interpolate(self.last(maps).float(), None, 2, "bilinear").flatten(1)
        prior = geometry(self.cells, placement, sight.direction) * context[:, None, 48:]
        return logits + prior.sum(-1)

    def heatmaps(self, raw: Tensor) -> Tensor:
        return raw.softmax(-1).unflatten(1, (self.side, self.side))

    def loss(self, raw: Tensor, points: Tensor) -> Tensor:
        wanted = blobs(self.cells, points, LABEL_SPREAD)
        return functional.cross_entropy(raw, wanted, reduction="none")


class _Connected(nn.Module):
    """The paper's readouts: one fully connected layer on the product."""

    def __init__(self, channels: int, side: int, outputs: int) -> None:
        super().__init__()
        merge = nn.Conv2d(channels, 1, 1) if channels > 1 else nn.Identity()
        self.layers = nn.Sequential(merge, nn.Flatten(), nn.Linear(side**2, outputs))

    def forward(self, product: Tensor, sight: Sight, placement: Placement) -> Tensor:
        return self.layers(product).float()


class GridReadout(_Connected):
    spread: Tensor

    def __init__(self, channels: int, side: int, grids: Grids) -> None:
        super().__init__(channels, side, len(grids.shifts) * grids.side**2)
        self.grids = grids
        self.register_buffer("spread", torch.tensor(grids.spread()), False)

    def heatmaps(self, raw: Tensor) -> Tensor:
        classes = raw.unflatten(1, (len(self.grids.shifts), -1)).softmax(-1).flatten(1)
        return (classes @ self.spread).unflatten(1, (HEATMAP_SIDE, HEATMAP_SIDE))

    def loss(self, raw: Tensor, points: Tensor) -> Tensor:
        wanted = torch.from_numpy(self.grids.classes(points.cpu().numpy())).to(raw.device)
        logits = raw.unflatten(1, (len(self.grids.shifts), -1)).transpose(1, 2)
        return functional.cross_entropy(logits, wanted, reduction="none").mean(1)


class PointReadout(_Connected):
    """Regresses one point. Its heatmap is a blob around that point."""

    cells: Tensor

    def __init__(self, channels: int, side: int) -> None:
        super().__init__(channels, side, 2)
        self.register_buffer("cells", torch.tensor(cell_centres(HEATMAP_SIDE, HEATMAP_SIDE)), False)

    def heatmaps(self, raw: Tensor) -> Tensor:
        return blobs(self.cells, raw.sigmoid(), 0.1).unflatten(1, (HEATMAP_SIDE, HEATMAP_SIDE))

    def loss(self, raw: Tensor, points: Tensor) -> Tensor:
        return 10 * (raw.sigmoid() - points).square().sum(-1)
