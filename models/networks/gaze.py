"""The gaze network of "Where are they looking?": saliency times a gaze mask, per person."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.design import Design, Network
from models.grids import GRIDS
from models.networks import pathways
from models.networks.pathways import (
    GazePathway,
    PaperGazePathway,
    PaperSaliency,
    Placement,
    Saliency,
    Sight,
)
from models.networks.readouts import GridReadout, HeatmapReadout, PointReadout

MIDDLE = (0.45, 0.45, 0.55, 0.55)  # where every head is said to be when position is switched off
# Cropping and posed photos put 42% of training targets in frame. This raises that prior to 75%.
IN_FRAME_PRIOR = 1.4


class Prediction(NamedTuple):
    raw: Tensor  # for the readout's `heatmaps` and `loss`
    in_frame_logit: Tensor
    sight: Sight
    saliency: Tensor
    product: Tensor


Pathways = tuple[Saliency | PaperSaliency, GazePathway | PaperGazePathway]
# Each takes whether its backbones start from their published weights.
PATHWAYS: dict[Network, Callable[[bool], Pathways]] = {
    "builtin": lambda published: (
        Saliency(pathways.MobileScene(published)),
        GazePathway(pathways.MobileHead(published)),
    ),
    "large": lambda published: (
        Saliency(pathways.DinoScene(published)),
        GazePathway(pathways.DinoHead(published)),
    ),
    "paper": lambda _published: (PaperSaliency(), PaperGazePathway()),
}


class GazeNet(nn.Module):
    """`parts` replaces the two pathways that the design names."""

    readout: HeatmapReadout | GridReadout | PointReadout

    def __init__(
        self, design: Design, pretrained: bool = False, parts: Pathways | None = None
    ) -> None:
        super().__init__()
        self.design = design
        self.scene, self.gaze = parts or PATHWAYS[design.network](pretrained)
        channels, side, _ = self.scene.map_shape
        channels *= 1 if design.product else 2
        if design.readout == "heatmap":
            self.readout = HeatmapReadout(channels, side)
        elif design.readout == "point":
            self.readout = PointReadout(channels, side)
        else:
            self.readout = GridReadout(channels, side, GRIDS[design.readout])
        self.in_frame = nn.Sequential(
            nn.Linear(self.gaze.embedding + 2 * channels + 7, 128), nn.ReLU(), nn.Linear(128, 1)
        )

    def predict(
        self,
        scene_features: Tensor,
        head_features: Tensor,
        placement: Placement,
        owners: Tensor,
        kept: Tensor | None = None,
    ) -> Prediction:
        """Everything after the backbones. `owners` holds the index of each head's scene.

        `kept` is the saliency of further scenes, which are numbered after the others.
        """
        if not self.design.image:
            scene_features = torch.zeros_like(scene_features)
        if not self.design.head:
            head_features = torch.zeros_like(head_features)
        if not self.design.position:
            middle = placement.heads.new_tensor(MIDDLE).expand_as(placement.heads)
            placement = placement._replace(heads=middle)
        saliency = self.scene(scene_features)
        sight = self.gaze(head_features, placement)
        seen = (saliency if kept is None else torch.cat([saliency, kept])).index_select(0, owners)
        product = seen * sight.mask if self.design.product else torch.cat([seen, sight.mask], 1)
        evidence = [sight.embedding, 4 * product.mean((2, 3)), product.amax((2, 3))]
        evidence += [4 * placement.heads - 2, _room(placement.heads, sight.direction)]
        in_frame = self.in_frame(torch.cat(evidence, 1))[:, 0].float()
        raw = self.readout(product, sight, placement)
        return Prediction(raw, in_frame, sight, saliency, product)

    def forward(
        self,
        scene: Tensor,
        kept: Tensor,
        crops: Tensor,
        heads: Tensor,
        aspect: Tensor,
        owners: Tensor,
    ) -> tuple[Tensor, ...]:
        """The exported contract: see `models.inference.gaze`."""
        features = self.scene.backbone(scene), self.gaze.backbone(crops)
        result = self.predict(*features, Placement(heads, aspect), owners, kept)
        heatmaps = self.readout.heatmaps(result.raw)
        in_frame = (result.in_frame_logit + IN_FRAME_PRIOR).sigmoid()
        return heatmaps, in_frame, result.sight.mask, result.saliency


def _room(heads: Tensor, direction: Tensor) -> Tensor:
    """How far the line of sight runs inside the picture: plain, in heads, and how sure."""
    centre, size = (heads[:, :2] + heads[:, 2:]) / 2, heads[:, 2:] - heads[:, :2]
    confidence = (direction.square().sum(1, keepdim=True) + 1e-4).sqrt()
    unit = direction / confidence
    reach = (torch.where(unit > 0, 1 - centre, centre) / (unit.abs() + 0.05)).amin(1, keepdim=True)
    in_heads = reach.clamp(min=0) / size.mean(1, keepdim=True).clamp(min=0.01)
    return torch.cat([3 * reach, (in_heads + 0.2).log(), confidence.log1p()], 1).detach()
