"""The whole-head detector: a feature pyramid with a score and a box at every cell."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.networks.backbones import MobileNet, conv_block

STRIDES = (8, 16, 32)
WIDTHS = (48, 64, 128)
USUAL_HEAD_CELLS = 4


class Cells(NamedTuple):
    """Every cell of every pyramid level, in pixels."""

    logits: Tensor  # [pictures, cells]
    boxes: Tensor  # [pictures, cells, 4]
    centres: Tensor  # [cells, 2]
    strides: Tensor  # [cells]


class DetectorNet(nn.Module):
    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.backbone = MobileNet(pretrained)
        levels = zip(self.backbone.channels, WIDTHS, strict=True)
        self.lateral = nn.ModuleList(conv_block(channels, width) for channels, width in levels)
        self.down = nn.ModuleList(conv_block(WIDTHS[i + 1], WIDTHS[i]) for i in range(2))
        self.mix = nn.ModuleList(conv_block(width, width, 3) for width in WIDTHS)
        self.towers = nn.ModuleList()
        for width in WIDTHS:
            last = nn.Conv2d(width, 5, 1)
            nn.init.normal_(last.weight, std=0.01)
            last.bias = nn.Parameter(torch.tensor([-5.0, 0, 0, 0, 0]))  # heads are rare
            self.towers.append(nn.Sequential(conv_block(width, width, 3), last))

    def cells(self, pictures: Tensor) -> Cells:
        """`pictures` are BGR bytes whose sides are multiples of 32."""
        maps = self.backbone(pictures)
        outputs, centres, strides = [], [], []
        coarser = None
        for level in (2, 1, 0):
            features = self.lateral[level](maps[level])
            if coarser is not None:
                features = features + functional.interpolate(self.down[level](coarser), None, 2)
            coarser = self.mix[level](features)
            outputs.append(self.towers[level](coarser).float().flatten(2).transpose(1, 2))
            rows, columns = (torch.arange(n, device=pictures.device) for n in features.shape[2:])
            grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)
            centres.append((grid + 0.5) * STRIDES[level])
            strides.append(torch.full_like(centres[-1][:, :1], STRIDES[level]))
        raw, centre, stride = torch.cat(outputs, 1), torch.cat(centres), torch.cat(strides)
        middle = centre + raw[..., 1:3] * stride
        half = raw[..., 3:].clamp(max=3).exp() * stride * (USUAL_HEAD_CELLS / 2)
        boxes = torch.cat([middle - half, middle + half], -1)
        return Cells(raw[..., 0], boxes, centre, stride[:, 0])

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The exported contract: one picture in; a box in pixels and a score per cell out."""
        cells = self.cells(image)
        return cells.boxes[0], cells.logits[0].sigmoid()
