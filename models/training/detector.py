"""Training the head detector: collages of photos at every scale, and the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.common.boxes import Floats, areas, as_boxes, centres, sizes
from models.common.images import Image, resize, warp
from models.data.cases import HeadPhoto, photo_of
from models.networks.detector import DetectorNet
from models.training.augment import degrade, log_uniform, move_heads, placement
from models.training.loop import Batch

# Side in pixels, pictures per batch, and how often. Large sides teach heads that fill a picture.
CANVASES = ((224, 20, 0.5), (288, 12, 0.35), (416, 6, 0.15))
# The head sizes in pixels that each stride answers for. They overlap, so no size falls between.
HEAD_SIZES = {8: (0, 52), 16: (36, 128), 32: (88, 10_000)}
SMALLEST_HEAD_PX = 6
LEAST_VISIBLE = 0.4
# Without views of walls, hands and furniture from close by, anything large and plain is a head.
BARE_SHARE = 0.03
CLOSE_UP_SHARES = 0.6, 0.12  # of photos with nobody, and of the others


@dataclass(frozen=True)
class Collages:
    """Makes batches. Each picture is one photo or four, zoomed so that head sizes spread evenly."""

    photos: Sequence[HeadPhoto]

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        side, count, _ = CANVASES[rng.choice(len(CANVASES), p=[c[2] for c in CANVASES])]
        pictures, heads = zip(*(self._collage(rng, side) for _ in range(count)), strict=True)
        padded = np.zeros((count, max(1, *map(len, heads)), 5), np.float32)
        for row, boxes in zip(padded, heads, strict=True):
            row[: len(boxes)] = boxes
        return {"pictures": np.stack(pictures), "heads": padded}

    def _collage(self, rng: np.random.Generator, side: int) -> tuple[Image, Floats]:
        tiles = [(0, 0, side, side)]
        if rng.random() < (0.5 if side < 400 else 0.2):
            x, y = rng.integers(side // 3, 2 * side // 3, 2)
            tiles = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        picture, heads = np.empty((side, side, 3), np.uint8), []
        for x1, y1, x2, y2 in tiles:
            picture[y1:y2, x1:x2], boxes = self._tile(rng, x2 - x1, y2 - y1)
            heads.append(boxes + np.array([x1, y1, x1, y1, 0], np.float32))
        return degrade(picture, rng), np.concatenate(heads)

    def _tile(self, rng: np.random.Generator, width: int, height: int) -> tuple[Image, Floats]:
        """A view of one photo, and rows of box and whether enough of the head shows to count."""
        if rng.random() < BARE_SHARE:
            return _bare_wall(rng, width, height), np.zeros((0, 5), np.float32)
        photo = self.photos[int(rng.integers(len(self.photos)))]
        image = photo_of(photo)
        size, tile = np.array(image.shape[1::-1]), np.array([width, height])
        boxes = as_boxes(photo.heads * np.tile(size, 2))
        focus, scale = size * rng.random(2), log_uniform(rng, 0.5, 1.6)
        if rng.random() < CLOSE_UP_SHARES[len(boxes) > 0]:
            scale = log_uniform(rng, 0.8, 3) * (tile / size).max()
        elif len(boxes) and rng.random() < 0.95:
            head = boxes[rng.integers(len(boxes))]
            focus, head_px = centres(head), np.sqrt(areas(head)) + 1
            if rng.random() < 0.6:
                wanted = log_uniform(rng, 9, 1.1 * tile.min())
                scale = float(np.clip(wanted / head_px, 0.7 * (tile / size).min(), 5))
            scale = min(scale, 1.1 * tile.min() / head_px)
        scales = scale * log_uniform(rng, 0.87, 1.15) ** np.array([1, -1])
        # Keep the tile covered where the photo is large enough to cover it.
        ends = np.sort([focus * scales, tile - (size - focus) * scales], axis=0)
        target = (tile * rng.uniform(0.12, 0.88, 2)).clip(ends[0], ends[1])
        degrees = rng.normal(0, 18) if rng.random() < 0.25 else 0
        matrix = placement(focus, target, scales, degrees)
        if rng.random() < 0.5:
            matrix[0] = np.array([0, 0, width]) - matrix[0]
        moved = move_heads(boxes, matrix)
        shown = moved.clip(0, np.tile(tile, 2)).astype(np.float32)
        counts = (areas(shown) > LEAST_VISIBLE * areas(moved)) & (
            np.sqrt(areas(shown)) > SMALLEST_HEAD_PX
        )
        rows = np.column_stack([shown, counts])[sizes(shown).min(1) > 1]
        return warp(image, matrix, width, height), rows.astype(np.float32)


def _bare_wall(rng: np.random.Generator, width: int, height: int) -> Image:
    """One colour, flat or unevenly lit."""
    colour = rng.uniform(0, 255) + rng.normal(0, 20, 3)
    light = rng.normal(0, rng.choice([0, 4, 20]), (*rng.integers(1, 5, 2), 1))
    return resize((colour + light).clip(0, 255).astype(np.uint8), width, height)


def detector_losses(net: DetectorNet, batch: Batch) -> dict[str, Tensor]:
    """Cells near a head's centre learn its box, and a score equal to how well the box fits."""
    cells = net.cells(batch["pictures"])
    heads, counts = batch["heads"][..., :4], batch["heads"][..., 4] > 0
    extent = (heads[..., 2:] - heads[..., :2])[:, None]  # [pictures, 1, heads, 2]
    offset = (cells.centres[:, None] - (heads[..., :2] + heads[..., 2:])[:, None] / 2).abs()
    stride = cells.strides[:, None]
    limits = torch.zeros(len(stride), 2, device=stride.device)
    for value, span in HEAD_SIZES.items():
        limits[cells.strides == value] = limits.new_tensor(span)
    size = extent.prod(-1).sqrt()
    radius = torch.maximum(0.25 * extent, 0.75 * stride[..., None])
    distance = (offset / radius).amax(-1)
    near = (distance < 1) & (size > limits[:, :1]) & (size <= limits[:, 1:])
    best, owner = distance.masked_fill(~(near & counts[:, None]), torch.inf).min(-1)
    positive = best.isfinite()
    # Heads that are mostly cut off, or tiny, are neither right nor wrong to report.
    ignored = (near & ~counts[:, None]).any(-1) & ~positive

    wanted = heads.gather(1, owner[..., None].expand(-1, -1, 4))[positive]
    overlap, generalised = _overlaps(cells.boxes[positive], wanted)
    quality = torch.zeros_like(cells.logits).masked_scatter(positive, overlap.detach())
    score = functional.binary_cross_entropy_with_logits(cells.logits, quality, reduction="none")
    score = score * (cells.logits.sigmoid() - quality).square() * ~ignored
    count = positive.sum().clamp(min=20)
    return {"score": 2 * score.sum() / count, "box": 2 * (1 - generalised).sum() / count}


def _overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of paired boxes."""
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(-1)
    union = sum((box[:, 2:] - box[:, :2]).prod(-1) for box in (first, second)) - shared
    hull = (high[:, 2:] - low[:, :2]).prod(-1)
    return shared / union, shared / union - (hull - union) / hull
