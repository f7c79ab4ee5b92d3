"""The direction network: a tight crop of a head in, its `models.cues` out.

Its verifier says from the same features whether the crop shows a head at all.
"""

import torch
from torch import Tensor, nn

from models.cues import CUES
from models.networks.backbones import Normalise, dino_small

SIDE, PATCHES = 112, 8
BLOCKS, FROZEN_BLOCKS = 8, 2  # of DINOv2-small's twelve; with a GPU, none is frozen
PACE, PACE_PER_BLOCK = 0.12, 0.85  # the last block's share of the learning rate, and its fall
GAIN = 4  # concentrations are far larger than what a new layer gives
FEATURES = 2 * 384  # the class token, and the mean of the others


def scaled_cues(raw: Tensor) -> Tensor:
    return torch.cat([GAIN * raw[:, :3], raw[:, 3:]], 1).float()


class DirectionNet(nn.Module):
    """The first blocks of DINOv2-small, fine-tuned. The crop's corners hold no head, and go."""

    side = SIDE
    kept: Tensor

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        dino = dino_small(SIDE, pretrained)
        self.normalise, self.patches = Normalise(), dino.patch_embed.requires_grad_(False)
        self.first = nn.Parameter(dino.cls_token + dino.pos_embed[:, :1], False)
        self.places = nn.Parameter(dino.pos_embed[:, 1:].clone(), False)
        self.blocks = nn.Sequential(*list(dino.blocks)[:BLOCKS])
        self.blocks[:FROZEN_BLOCKS].requires_grad_(torch.cuda.is_available())
        self.norm = nn.LayerNorm(dino.embed_dim)
        self.read = nn.Sequential(nn.Linear(FEATURES, 256), nn.GELU(), nn.Linear(256, CUES))
        self.verifier = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(FEATURES, 64), nn.GELU(), nn.Linear(64, 1)
        )
        offsets = (torch.arange(PATCHES) - (PATCHES - 1) / 2).square()
        inside = (offsets[:, None] + offsets).flatten() <= (PATCHES / 2) ** 2
        self.register_buffer("kept", inside.nonzero()[:, 0], False)

    def features(self, crops: Tensor) -> Tensor:
        patches = (self.patches(self.normalise(crops)) + self.places).index_select(1, self.kept)
        tokens = torch.cat([self.first.expand(crops.shape[0], -1, -1), patches], 1)
        tokens = self.norm(self.blocks(tokens))
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(crops)
        return scaled_cues(self.read(features)), self.verifier(features)[:, 0].sigmoid()


def pace(name: str) -> float:
    """Pretrained blocks learn more slowly than new layers, and early ones most slowly."""
    part, _, rest = name.removeprefix("net.").partition(".")
    if part != "blocks":
        return 1.0
    return float(PACE * PACE_PER_BLOCK ** (BLOCKS - 1 - int(rest.partition(".")[0])))
