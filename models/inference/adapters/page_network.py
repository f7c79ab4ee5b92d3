"""PaGE (Ye et al., 2026): DINOv3 on the scene and on each head, then attention between the two.

Tokens are the in-frame token, four registers, then the patches row after row. Positions enter only
as rotations of queries and keys.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.inference.adapters.page import CROP_SIDE, PATCH, SCENE_SIDE
from models.networks.backbones import Normalise, timm

ATTENTION_HEADS, REGISTERS, ROTATION_BASE = 8, 4, 100.0
FRONT = 1 + REGISTERS
TOWER_HEAD_WIDTH = 64
SCENE_CELLS, CROP_CELLS = SCENE_SIDE // PATCH, CROP_SIDE // PATCH
Turn = tuple[Tensor, Tensor]  # cosines and signed sines, [n, 1, tokens, channels of one head]


def patch_places(side: int) -> Tensor:
    """y and x of each patch, [1, side * side, 2]."""
    steps = torch.arange(side, dtype=torch.float32)
    return torch.cartesian_prod(steps, steps)[None]


class Rotation(nn.Module):
    """Half of an attention head's channel pairs turn with y, and half with x."""

    rates: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        pairs = width // ATTENTION_HEADS // 4
        rates = ROTATION_BASE ** -(torch.arange(pairs) / pairs)
        # A pair's first channel takes the opposite angle, which gives its sine the minus sign.
        self.register_buffer("rates", torch.stack([-rates, rates], 1).flatten(), persistent=False)

    def forward(self, places: Tensor) -> Turn:
        angles = (places[..., None] * self.rates).flatten(2)
        angles = functional.pad(angles, (0, 0, FRONT, 0))[:, None]  # front tokens do not turn
        return angles.cos(), angles.sin()


class RotaryAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.proj = nn.Linear(width, width)

    def forward(self, asking: Tensor, asking_turn: Turn, seen: Tensor, seen_turn: Turn) -> Tensor:
        query, key, value = (
            tokens.unflatten(2, (ATTENTION_HEADS, -1)).transpose(1, 2)
            for tokens in (self.q(asking), self.k(seen), self.v(seen))
        )
        query, key = _turned(query, asking_turn), _turned(key, seen_turn)
        mixed = functional.scaled_dot_product_attention(query, key, value)
        return self.proj(mixed.transpose(1, 2).flatten(2))


def _turned(values: Tensor, turn: Turn) -> Tensor:
    first, second = values.unflatten(3, (-1, 2)).split(1, 4)
    return values * turn[0] + torch.cat([second, first], 4).flatten(3) * turn[1]


class TransformerBlock(nn.Module):
    """Attention within one stream, then a gated perceptron."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(width, 1e-6) for _ in range(2))
        self.attn = RotaryAttention(width)
        self.mlp = timm.layers.SwiGLU(width, 4 * width, act_layer=nn.GELU)

    def forward(self, tokens: Tensor, turn: Turn) -> Tensor:
        normal = self.norm1(tokens)
        tokens = tokens + self.attn(normal, turn, normal, turn)
        return tokens + self.mlp(self.norm2(tokens))


class CrossAttention(nn.Module):
    """Attention from one stream to the other."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm_q, self.norm_kv = (nn.LayerNorm(width, 1e-6) for _ in range(2))
        self.attn = RotaryAttention(width)

    def forward(self, own: Tensor, own_turn: Turn, other: Tensor, other_turn: Turn) -> Tensor:
        return own + self.attn(self.norm_q(own), own_turn, self.norm_kv(other), other_turn)


class Branch(nn.Module):
    """The layers for the scene, or for the heads."""

    places: Tensor

    def __init__(self, side: int, tower_width: int, depth: int, width: int, rounds: int) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.tower = timm.create_model(
            "vit_small_patch16_dinov3_qkvb",
            img_size=side,
            dynamic_img_size=False,
            embed_dim=tower_width,
            depth=depth,
            num_heads=tower_width // TOWER_HEAD_WIDTH,
            qkv_fused=False,
        )
        self.project = nn.Linear(tower_width, width)
        self.inout_token = nn.Parameter(torch.zeros(1, 1, width))
        self.register_tokens = nn.Parameter(torch.zeros(1, REGISTERS, width))
        self.first = TransformerBlock(width)
        self.glances = nn.ModuleList(CrossAttention(width) for _ in range(rounds))
        self.blocks = nn.ModuleList(TransformerBlock(width) for _ in range(rounds))
        self.register_buffer("places", patch_places(side // PATCH), persistent=False)

    def forward(self, pictures: Tensor, turn: Turn) -> Tensor:
        features = self.tower.forward_features(self.normalise(pictures))  # type: ignore[operator]
        patches = self.project(features[:, self.tower.num_prefix_tokens :])
        front = torch.cat([self.inout_token, self.register_tokens], 1)
        return self.first(torch.cat([front.expand(patches.shape[0], -1, -1), patches], 1), turn)


class PageNet(nn.Module):
    """The defaults give the published ViT-S; a `tower_width` of 768 gives ViT-B."""

    def __init__(
        self, tower_width: int = 384, depth: int = 12, width: int = 256, rounds: int = 5
    ) -> None:
        super().__init__()
        self.scene = Branch(SCENE_SIDE, tower_width, depth, width, rounds)
        self.head = Branch(CROP_SIDE, tower_width, depth, width, rounds)
        self.rotation = Rotation(width)
        self.heatmap_head = nn.Sequential(
            nn.ConvTranspose2d(width, width, 2, 2), nn.Conv2d(width, 1, 1, bias=False)
        )
        self.inout_head = nn.Sequential(nn.Linear(2 * width, 128), nn.GELU(), nn.Linear(128, 1))

    def forward(self, scene: Tensor, crops: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The exported contract: see `models.inference.adapters.page`."""
        # Between the streams, a crop's patches count as lying where its head is in the scene.
        low, high = (torch.stack([cells[:, x + 1], cells[:, x]], 1)[:, None] for x in (0, 2))
        placed = self.rotation(low + (high - low) * ((self.head.places + 0.5) / CROP_CELLS) - 0.5)
        in_scene, in_crop = self.rotation(self.scene.places), self.rotation(self.head.places)
        heads = self.head(crops, in_crop)
        views = self.scene(scene, in_scene).expand(crops.shape[0], -1, -1)
        for index in range(len(self.scene.blocks)):
            views, heads = (
                self.scene.glances[index](views, in_scene, heads, placed),
                self.head.glances[index](heads, placed, views, in_scene),
            )
            views = self.scene.blocks[index](views, in_scene)
            heads = self.head.blocks[index](heads, in_crop)
        maps = views[:, FRONT:].transpose(1, 2).unflatten(2, (SCENE_CELLS, SCENE_CELLS))
        in_frame = self.inout_head(torch.cat([views[:, 0], heads[:, 0]], 1))
        return self.heatmap_head(maps)[:, 0].sigmoid(), in_frame[:, 0].sigmoid()
