"""Frozen backbones' outputs, computed once and kept on disk: 200 KB a photo, 30 KB a head."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from models.common.images import Image, resize
from models.common.terminal import track
from models.data.cases import GazeCase, by_picture, photo_of
from models.inference.crops import head_crops
from models.networks.gaze import GazeNet
from models.training.cache import ArrayCache, store
from models.training.loop import best_device, has_bfloat16

Features = NDArray[np.float16]
HEADS_PER_BATCH = 6


class FeatureCache(ArrayCache):
    def __init__(self, folder: Path, net: GazeNet) -> None:
        super().__init__(folder, net.scene.backbone, net.gaze.backbone)

    def scene(self, case: GazeCase) -> Features:
        return np.load(self.scene_path(case))

    def head(self, case: GazeCase, mirrored: bool) -> Features:
        return np.load(self.head_path(case))[int(mirrored)]

    def fill(self, net: GazeNet, cases: Sequence[GazeCase]) -> None:
        """Compute whatever is not there yet."""
        pictures = [p[0] for p in by_picture(cases) if not self.scene_path(p[0]).exists()]
        encode = _encoder(net.scene.backbone)
        for case in track(pictures, "Scene features"):
            scene = resize(photo_of(case), net.scene.side, net.scene.side)
            store(self.scene_path(case), encode(scene[None])[0])
        heads = [case for case in cases if not self.head_path(case).exists()]
        encode = _encoder(net.gaze.backbone)
        for start in track(range(0, len(heads), HEADS_PER_BATCH), "Head features"):
            batch = heads[start : start + HEADS_PER_BATCH]
            crops = np.vstack([head_crops(photo_of(c), c.head[None], net.gaze.side) for c in batch])
            both = [encode(view) for view in (crops, crops[:, :, ::-1].copy())]
            for case, pair in zip(batch, np.stack(both, 1), strict=True):
                store(self.head_path(case), pair)


def _encoder(backbone: nn.Module) -> Callable[[Image], Features]:
    device = best_device()
    precision = torch.bfloat16 if has_bfloat16(device) else torch.float32
    frozen = copy.deepcopy(backbone).to(device, precision).eval()

    @torch.inference_mode()
    def encode(pictures: Image) -> Features:
        features = frozen(torch.from_numpy(pictures).to(device))
        return features.half().cpu().contiguous().numpy()

    return encode
