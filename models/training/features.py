"""Frozen backbones' outputs, computed once and kept on disk: 200 KB a photo, 30 KB a head."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from models.data.cases import GazeCase, by_picture, photo_of
from models.files import written
from models.images import Image, resize
from models.inference.crops import head_crops
from models.networks.gaze import GazeNet
from models.terminal import track
from models.training.loop import best_device, mixed_precision

HEADS_PER_BATCH = 6


class FeatureCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def scene(self, case: GazeCase) -> NDArray[np.float16]:
        return np.load(self._path(case, ""))

    def head(self, case: GazeCase, mirrored: bool) -> NDArray[np.float16]:
        return np.load(self._head_path(case))[int(mirrored)]

    def fill(self, net: GazeNet, cases: Sequence[GazeCase]) -> None:
        """Compute whatever is not there yet."""
        self.folder.mkdir(parents=True, exist_ok=True)
        pictures = [p[0] for p in by_picture(cases) if not self._path(p[0], "").exists()]
        for case in track(pictures, "Scene features"):
            scene = resize(photo_of(case), net.scene.side, net.scene.side)
            _store(self._path(case, ""), _features(net.scene.backbone, scene[None])[0])
        heads = [case for case in cases if not self._head_path(case).exists()]
        for start in track(range(0, len(heads), HEADS_PER_BATCH), "Head features"):
            batch = heads[start : start + HEADS_PER_BATCH]
            crops = np.vstack([head_crops(photo_of(c), c.head[None], net.gaze.side) for c in batch])
            both = [
                _features(net.gaze.backbone, view) for view in (crops, crops[:, :, ::-1].copy())
            ]
            for case, pair in zip(batch, np.stack(both, 1), strict=True):
                _store(self._head_path(case), pair)

    def _head_path(self, case: GazeCase) -> Path:
        return self._path(case, str(np.round(case.head * 1000).astype(int).tolist()))

    def _path(self, case: GazeCase, part: str) -> Path:
        stat = case.image.stat()
        key = f"{case.image.resolve()} {stat.st_size} {stat.st_mtime_ns} {part}"
        return self.folder / f"{hashlib.sha1(key.encode()).hexdigest()}.npy"


def _features(backbone: nn.Module, pictures: Image) -> NDArray[np.float16]:
    device = best_device()
    with torch.no_grad(), mixed_precision(device):
        features = backbone.to(device).eval()(torch.from_numpy(pictures).to(device))
    return features.half().cpu().contiguous().numpy()


def _store(path: Path, values: NDArray[np.float16]) -> None:
    with written(path) as partial:
        np.save(partial, values)
