"""Teaching the direction network's verifier to tell doubtful heads from false ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.common.boxes import Floats, iou
from models.common.images import Image
from models.common.terminal import track
from models.data.cases import HeadPhoto, photo_of
from models.evaluation.metrics import MATCH_IOU
from models.inference.crops import TIGHT, head_crops
from models.inference.detector import BEYOND_DOUBT, HeadDetector
from models.networks.direction import SIDE, DirectionNet
from models.training.loop import Batch, best_device, mixed_precision

LEAST_SCORE = 0.2
NO_HEAD_IOU = 0.15  # a box between this and a match is neither true nor false
BATCH = 128


def doubtful_heads(
    photos: Sequence[HeadPhoto], detector: HeadDetector
) -> Iterator[tuple[Image, bool]]:
    """Crops of the detections that are in doubt, and whether each is a head."""
    for photo in track(photos, "Detecting"):
        boxes, scores = detector(image := photo_of(photo), LEAST_SCORE)
        overlaps = iou(boxes, photo.heads).max(1, initial=0)
        usable = (scores < BEYOND_DOUBT) & ((overlaps >= MATCH_IOU) | (overlaps < NO_HEAD_IOU))
        if usable.any():
            crops = head_crops(image, boxes[usable], SIDE, TIGHT)
            yield from zip(crops, (overlaps[usable] >= MATCH_IOU).tolist(), strict=True)


@dataclass(frozen=True)
class VerifierBatches:
    """As many heads as false ones, as the detector's own score already holds their odds."""

    heads: Floats
    false_heads: Floats

    @classmethod
    def of(
        cls, net: DirectionNet, crops: Sequence[Image], true: Sequence[bool]
    ) -> "VerifierBatches":
        device, parts = best_device(), []
        for start in track(range(0, len(crops), 32), "Reading heads"):
            pictures = torch.from_numpy(np.stack(crops[start : start + 32])).to(device)
            with torch.no_grad(), mixed_precision(device):
                parts.append(net.to(device).features(pictures).float().cpu().numpy())
        features, is_head = np.concatenate(parts), np.array(true)
        return cls(features[is_head], features[~is_head])

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        halves = [rng.choice(rows, BATCH // 2) for rows in (self.heads, self.false_heads)]
        return {
            "features": np.vstack(halves),
            "is_head": np.array([1, 0], np.float32).repeat(BATCH // 2),
        }


def verifier_losses(verifier: nn.Module, batch: Batch) -> dict[str, Tensor]:
    logits = verifier(batch["features"])[:, 0].float()
    return {"is_head": functional.binary_cross_entropy_with_logits(logits, batch["is_head"])}
