"""Arrays on disk for each picture and each head, keyed by content so that none is ever stale."""

import hashlib
from pathlib import Path

import numpy as np
from torch import nn

from models.common.files import written
from models.data.cases import GazeCase, picture_key


class ArrayCache:
    """For what the networks `makers` compute."""

    def __init__(self, folder: Path, *makers: nn.Module) -> None:
        digest = hashlib.sha256()
        for maker in makers:
            for weights in maker.state_dict().values():
                digest.update(weights.cpu().numpy().tobytes())
        self.digest = digest.hexdigest()[:16]
        self._folder = folder / self.digest

    def scene_path(self, case: GazeCase) -> Path:
        return self._path(case, "")

    def head_path(self, case: GazeCase) -> Path:
        return self._path(case, str(np.round(case.head * 1000).astype(int).tolist()))

    def _path(self, case: GazeCase, part: str) -> Path:
        key = f"{picture_key(case)} {part}"
        return self._folder / f"{hashlib.sha1(key.encode()).hexdigest()}.npy"


def store(path: Path, values: np.ndarray) -> None:
    with written(path) as draft:
        np.save(draft, values)
