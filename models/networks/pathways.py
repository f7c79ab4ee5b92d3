"""The two pathways of the gaze network, in their modern and their original form.

A saliency pathway turns scenes into maps. A gaze pathway turns head crops and positions into
masks of the same shape. Each is a `backbone`, whose output can be cached if it is frozen, and
the layers after it.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.inference.heatmaps import cell_centres
from models.networks.backbones import AlexNet, Dino, MobileNet, TunedDino, conv_block

MAP_SIDE, MAP_CHANNELS, EMBEDDING = 16, 64, 256
GEOMETRY = 12
PAPER_SIDE = 13


class Placement(NamedTuple):
    heads: Tensor  # [n, 4] boxes in fractions of the picture
    aspect: Tensor  # [n] width over height of each head's picture


class Sight(NamedTuple):
    """What the gaze pathway makes of each head."""

    mask: Tensor  # [n, channels, side, side], from 0 to 1
    embedding: Tensor  # [n, EMBEDDING], from the crop alone
    direction: Tensor  # [n, 2] in the picture's plane; its length is the confidence


class MobileScene(nn.Module):
    channels, side = 128, 256

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.net = MobileNet(pretrained)
        self.fine, self.coarse = (conv_block(n, self.channels) for n in self.net.channels[1:])

    def forward(self, scenes: Tensor) -> Tensor:
        _, fine, coarse = self.net(scenes)
        return self.fine(fine) + functional.interpolate(self.coarse(coarse), None, 2, "bilinear")


class MobileHead(nn.Module):
    channels, tokens, side = 128, 16, 128

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.net = MobileNet(pretrained)

    def forward(self, crops: Tensor) -> Tensor:
        return self.net(crops)[-1].flatten(2).transpose(1, 2)


class DinoScene(Dino):
    side = 224

    def __init__(self, pretrained: bool) -> None:
        super().__init__(self.side, pretrained)

    def forward(self, pictures: Tensor) -> Tensor:
        return square_maps(super().forward(pictures)[:, 1:], MAP_SIDE)


class DinoHead(Dino):
    tokens, side = 17, 126

    def __init__(self, pretrained: bool) -> None:
        super().__init__(self.side, pretrained)

    def forward(self, pictures: Tensor) -> Tensor:
        return _pooled(super().forward(pictures), 9, window=3, stride=2)


class TeacherScene(TunedDino):
    side = 224

    def __init__(self, pretrained: bool) -> None:
        super().__init__(self.side, pretrained)

    def forward(self, pictures: Tensor) -> Tensor:
        return square_maps(super().forward(pictures)[:, 1:], MAP_SIDE)


class TeacherHead(TunedDino):
    tokens, side = 17, 224

    def __init__(self, pretrained: bool) -> None:
        super().__init__(self.side, pretrained)

    def forward(self, pictures: Tensor) -> Tensor:
        return _pooled(super().forward(pictures), 16, window=4, stride=4)


def _pooled(tokens: Tensor, side: int, window: int, stride: int) -> Tensor:
    """The class token, then the patch tokens' means over windows."""
    pooled = functional.avg_pool2d(square_maps(tokens[:, 1:], side), window, stride)
    return torch.cat([tokens[:, :1], pooled.flatten(2).transpose(1, 2)], 1)


class Saliency(nn.Module):
    map_shape = (MAP_CHANNELS, MAP_SIDE, MAP_SIDE)

    def __init__(self, backbone: MobileScene | DinoScene | TeacherScene) -> None:
        super().__init__()
        self.backbone, self.side = backbone, backbone.side
        self.layers = nn.Sequential(
            nn.Dropout2d(0 if isinstance(backbone, MobileScene) else 0.1),
            conv_block(backbone.channels, 96),
            conv_block(96, MAP_CHANNELS, 3),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features)


def geometry(cells: Tensor, placement: Placement, direction: Tensor) -> Tensor:
    """How each cell lies to each head and its line of sight, as [n, cells, GEOMETRY]."""
    root = placement.aspect.sqrt()
    shape = torch.stack([root, 1 / root], -1)[:, None]  # undoes the scene's stretch to a square
    low, high = placement.heads[:, None, :2], placement.heads[:, None, 2:]
    size = ((high - low) * shape).mean(-1, keepdim=True).clamp(min=0.01)
    offset = (cells - (low + high) / 2) * shape
    distance = (offset.square().sum(-1, keepdim=True) + 1e-4).sqrt()
    unit = offset / distance
    confidence = (direction.square().sum(-1, keepdim=True) + 1e-4).sqrt()[:, None]
    cosine = (unit * direction[:, None]).sum(-1, keepdim=True) / confidence
    parts = [
        unit,
        2 * distance,
        (distance / size + 0.5).log(),
        (-(distance / (0.7 * size + 0.03)).square()).exp(),
        cosine,
        (confidence * (cosine - 1)).exp(),
        (4 * confidence * (cosine - 1)).exp(),
        (2 * cells - 1).expand_as(offset),
        (2 * cells - 1).pow(4).expand_as(offset),
    ]
    return torch.cat(parts, -1)


def square_maps(cells: Tensor, side: int) -> Tensor:
    """[n, side * side, channels] to [n, channels, side, side]."""
    return cells.unflatten(1, (side, side)).permute(0, 3, 1, 2)


class GazePathway(nn.Module):
    """Predicts a direction, then shapes a mask per channel from each cell's angle and distance."""

    cells: Tensor
    embedding = EMBEDDING

    def __init__(self, backbone: MobileHead | DinoHead | TeacherHead) -> None:
        super().__init__()
        self.backbone, self.side = backbone, backbone.side
        self.drop = nn.Dropout(0.05 if isinstance(backbone, MobileHead) else 0.2)
        self.layout = nn.Sequential(nn.Linear(backbone.channels, 48), nn.ReLU(), nn.Flatten())
        self.content = nn.Sequential(nn.Linear(backbone.channels, 256), nn.ReLU())
        self.embed = nn.Sequential(
            nn.Linear(48 * backbone.tokens + 256, EMBEDDING), nn.LayerNorm(EMBEDDING)
        )
        self.direct = nn.Linear(EMBEDDING, 2)
        self.query = nn.Sequential(
            nn.Linear(EMBEDDING + 4, 128), nn.ReLU(), nn.Linear(128, 3 * MAP_CHANNELS)
        )
        self.lift = nn.Linear(GEOMETRY, MAP_CHANNELS)
        self.mix = nn.Linear(MAP_CHANNELS, MAP_CHANNELS)
        self.register_buffer("cells", torch.tensor(cell_centres(MAP_SIDE, MAP_SIDE)), False)

    def encode(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The embedding and direction, which depend on the crop alone."""
        tokens = self.drop(tokens)
        embedding = self.embed(torch.cat([self.layout(tokens), self.content(tokens).mean(1)], 1))
        return embedding, self.direct(embedding).float()

    def forward(self, tokens: Tensor, placement: Placement) -> Sight:
        embedding, direction = self.encode(tokens)
        query = self.query(torch.cat([self.drop(embedding), 4 * placement.heads - 2], 1))
        gain, shift, bias = query[:, None].chunk(3, -1)
        lifted = self.lift(geometry(self.cells, placement, direction))
        mask = (self.mix((lifted * (1 + gain) + shift).relu()) + bias).sigmoid()
        return Sight(square_maps(mask, MAP_SIDE), embedding, direction)


class PaperSaliency(nn.Module):
    side, map_shape = 227, (1, PAPER_SIDE, PAPER_SIDE)

    def __init__(self) -> None:
        super().__init__()
        self.backbone = AlexNet()
        self.weigh = nn.Conv2d(256, 1, 1)
        nn.init.ones_(self.weigh.bias)  # type: ignore[arg-type]

    def forward(self, features: Tensor) -> Tensor:
        return self.weigh(features)


class PaperGazePathway(nn.Module):
    """Fully connected layers of 100, 400, 200 and 169 units, on a quantised head position."""

    side, embedding = 227, 100

    def __init__(self) -> None:
        super().__init__()
        self.backbone = nn.Sequential(AlexNet(), nn.MaxPool2d(3, 2), nn.Flatten())
        self.embed = nn.Sequential(nn.Linear(256 * 6 * 6, 100), nn.ReLU())
        self.layers = nn.Sequential(
            *(nn.Linear(100 + PAPER_SIDE**2, 400), nn.ReLU(), nn.Linear(400, 200), nn.ReLU()),
            *(nn.Linear(200, PAPER_SIDE**2), nn.Sigmoid()),
        )

    def forward(self, features: Tensor, placement: Placement) -> Sight:
        centre = (placement.heads[:, :2] + placement.heads[:, 2:]) / 2
        cell = (centre * PAPER_SIDE).long().clamp(0, PAPER_SIDE - 1)
        index = cell[:, 1:] * PAPER_SIDE + cell[:, :1]
        # Scaled so that one active input is not lost among the hundred from the crop.
        position = PAPER_SIDE * (index == torch.arange(PAPER_SIDE**2, device=index.device))
        embedding = self.embed(features)
        mask = self.layers(torch.cat([embedding, position.to(embedding.dtype)], 1))
        return Sight(square_maps(mask[..., None], PAPER_SIDE), embedding, torch.zeros_like(centre))
