"""The chooser: from what the other networks say about each head, the probability of each target.

It first steers each heatmap toward the head's line of sight. It then scores the lens, out of frame,
elsewhere in the picture and every other head. Left and right are alike to all that it measures.
The contract is in `models.inference.chooser`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.inference.chooser import SIDE
from models.inference.heatmaps import cell_centres

INPUTS = ("heatmaps", "in_frame", "cues", "heads", "aspect", "strong", "company")
FOCAL = 1.3  # a usual lens, in sides of a square as large as the picture
WIDTH = 48
NEVER = -1e4  # the logit of a place in `company` that holds nobody


class _People(NamedTuple):
    """Lengths are in sides of a square as large as the picture, from its middle."""

    half: Tensor  # [n, 2] the picture's extent
    centre: Tensor  # [n, 2]
    size: Tensor  # [n, 1]
    sight: Tensor  # [n, 3] a unit vector
    concentration: Tensor  # [n, 1]


class ChooserNet(nn.Module):
    cells: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("cells", torch.tensor(cell_centres(SIDE, SIDE)) - 0.5, False)
        self.steer = nn.Sequential(_layer(15, 24), nn.Linear(24, 8))
        self.person, self.pair = _layer(15 + 8, WIDTH), _layer(19, WIDTH)
        self.on_head = nn.Sequential(_layer(2 * WIDTH, WIDTH), nn.Linear(WIDTH, 1))
        self.on_rest = nn.Sequential(_layer(2 * WIDTH, WIDTH), nn.Linear(WIDTH, 3))
        nn.init.zeros_(self.steer[1].weight)  # type: ignore[arg-type]
        nn.init.zeros_(self.steer[1].bias)  # type: ignore[arg-type]

    def forward(
        self,
        heatmaps: Tensor,
        in_frame: Tensor,
        cues: Tensor,
        heads: Tensor,
        aspect: Tensor,
        strong: Tensor,
        company: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """While it learns, it gives logits in place of probabilities."""
        people, present = _place(heads, aspect, cues), (company >= 0).float()[..., None]
        others = company.clamp(min=0)
        kinds = cues[:, 3:].log_softmax(1).clamp(min=-7) / 2 + 1
        own = _own(people, kinds, in_frame, strong)
        across = _cover(self.cells[:SIDE, 0] + 0.5, heads[:, 0::2])[others] * present
        down = _cover(self.cells[:SIDE, 0] + 0.5, heads[:, 1::2])[others]
        on_heads = (down.transpose(1, 2) @ across).flatten(1).clamp(max=1)
        layout = _layout(self.cells, people, heatmaps.flatten(1), on_heads)
        cells = (self.steer(own)[:, None] @ layout)[:, 0] + 3 * layout[:, 0]

        heat = cells.detach().softmax(1)
        spread = -(heat * (heat + 1e-9).log()).sum(1, keepdim=True) - 5
        person = self.person(torch.cat([own, spread, (layout[:, 1:] @ heat[..., None])[..., 0]], 1))
        mass = (down @ heat.unflatten(1, (SIDE, SIDE)) * across).sum(2, keepdim=True)
        area = across.mean(2, keepdim=True) * down.mean(2, keepdim=True)
        on_each = [3 * mass, (mass + 0.01).log() + 2, (area + 0.01).log() + 3, kinds[others]]
        pair = self.pair(torch.cat([*on_each, _between(people, others)], 2))
        each = self.on_head(torch.cat([pair, person[:, None].expand_as(pair)], 2))
        each = (each * present + NEVER * (1 - present))[..., 0]
        # The likeliest of the other heads bears on the remaining choices too.
        rival = ((each.softmax(1)[..., None] * present) * pair).sum(1)
        targets = torch.cat([self.on_rest(torch.cat([person, rival], 1)), each], 1)
        if self.training:
            return cells, targets
        return heat.unflatten(1, (SIDE, SIDE)), targets.softmax(1)


def _layer(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.SiLU(), nn.Dropout(0.1))


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1, keepdim=True) + 1e-6).sqrt()


def _place(heads: Tensor, aspect: Tensor, cues: Tensor) -> _People:
    shape = torch.stack([aspect.sqrt(), 1 / aspect.sqrt()], 1)
    centre = ((heads[:, :2] + heads[:, 2:]) / 2 - 0.5) * shape
    size = ((heads[:, 2:] - heads[:, :2]) * shape).mean(1, keepdim=True).clamp(min=0.005)
    concentration = _length(cues[:, :3])
    return _People(shape / 2, centre, size, cues[:, :3] / concentration, concentration)


def _own(people: _People, kinds: Tensor, in_frame: Tensor, strong: Tensor) -> Tensor:
    """Each head by itself, and how far its line of sight runs inside the picture."""
    half, centre, size, sight, concentration = people
    flat = sight[:, :2] / _length(sight[:, :2])
    reach = ((half - centre * flat.sign()) / (flat.abs() + 0.05)).amin(1, keepdim=True).clamp(min=0)
    inside = in_frame[:, None].clamp(0.01, 0.99)
    odds, strong = (inside / (1 - inside)).log() / 2, strong[:, None]
    parts = [2 * sight[:, :1].abs(), 2 * sight[:, 1:], concentration.log() - 2, kinds]
    parts += [odds, odds * strong, strong, size.log() + 2, 3 * reach - 1]
    return torch.cat([*parts, (reach / size + 0.3).log() - 1, 3 * centre[:, 1:]], 1)


def _cover(places: Tensor, spans: Tensor) -> Tensor:
    """How much of each row or column a head covers, with a margin."""
    middle, reach = spans.mean(1, keepdim=True), (spans[:, 1:] - spans[:, :1]) / 2 + 0.04
    return ((reach - (places - middle).abs()) * SIDE + 0.5).clamp(0, 1)


def _layout(cells: Tensor, people: _People, heat: Tensor, on_heads: Tensor) -> Tensor:
    """How each cell lies to each head and its line of sight, as [n, 8, cells]."""
    half, centre, size, sight, concentration = people
    x, y = (2 * cells[:, i] * half[:, i : i + 1] - centre[:, i : i + 1] for i in (0, 1))
    distance, sideways = (x * x + y * y + 1e-4).sqrt(), _length(sight[:, :2])
    miss = (x * sight[:, :1] + y * sight[:, 1:2]) / (distance * sideways) - 1
    sharp = miss * concentration * sideways
    parts = [(heat + 1e-7).log() / 3, miss, -(1 - sharp).log(), sharp.exp(), 2 * distance]
    rim = (2 * cells).pow(8).sum(1).expand_as(x)
    return torch.stack([*parts, (distance / size + 0.5).log(), on_heads, rim], 1)


def _between(people: _People, others: Tensor) -> Tensor:
    """How each other head lies to a head's line of sight in space, where smaller is farther."""
    _, centre, size, sight, concentration = people
    ray = torch.cat([centre, torch.full_like(size, FOCAL)], 1)
    place = ray / size  # in head sizes
    # From the frame of the ray to each head into the camera's.
    ray = ray / _length(ray)
    right = torch.cat([ray[:, 2:], torch.zeros_like(size), -ray[:, :1]], 1)
    down = torch.cat([torch.zeros_like(size), ray[:, 2:], -ray[:, 1:2]], 1)
    line = sight[:, :1] * right + sight[:, 1:2] * down + sight[:, 2:] * ray

    apart, offset = place[others] - place[:, None], centre[others] - centre[:, None]
    toward, flat = apart / _length(apart), offset / _length(offset)
    ahead = (toward * line[:, None]).sum(2, keepdim=True)
    facing = -(toward * line[others]).sum(2, keepdim=True)
    sideways = sight[:, :2] / _length(sight[:, :2])
    on_page = (flat * sideways[:, None]).sum(2, keepdim=True)
    misses = [(1.02 - on_page).log(), (1 + concentration[:, None] * (1.1 - ahead).abs()).log() - 1]
    parts = [ahead, on_page, *misses, facing, -(flat * sideways[others]).sum(2, keepdim=True)]
    parts += [2 * (size[others] / size[:, None]).log(), toward[..., 2:], flat[..., 1:]]
    parts += [(_length(offset) / size[:, None] + 0.2).log() - 1, 3 * _length(offset) - 1]
    return torch.cat([*parts, 2 * sight[others][..., 2:]], 2)
