"""Batches and losses for the direction network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.common.boxes import Floats, centres
from models.common.images import decoded, warp
from models.common.terminal import track
from models.cues import INTO_LENS, KINDS
from models.data.cases import GazeCase, by_picture, photo_of
from models.evaluation.metrics import angle_deg
from models.inference.crops import TIGHT, head_crops
from models.networks.direction import SIDE, DirectionNet
from models.training.augment import degrade, placement
from models.training.loop import Batch

SLACK = 1.5  # heads are kept with this much more around them, to shift and turn them in
KEPT_SIDE = round(SIDE * SLACK)
GUESS_WEIGHT = 0.6
# A label with only a point leaves the angle from the lens open, so it stands for all of these.
FROM_LENS = np.radians(np.linspace(7.5, 172.5, 12))
NOT_AT_LENS_DEG = 7, 25  # the least angle that rules out eye contact: if clear, and if a guess


class DirectionBatches:
    def __init__(self, cases: Sequence[GazeCase], size: int) -> None:
        self._size = size
        self._heads: list[tuple[GazeCase, np.ndarray, Floats]] = []
        framing = TIGHT._replace(extent=TIGHT.extent * SLACK)
        for group in track(by_picture(cases), "Cutting out heads"):
            photo = photo_of(group[0])
            crops = head_crops(photo, np.stack([c.head for c in group]), KEPT_SIDE, framing)
            for case, crop in zip(group, crops, strict=True):
                if (lines := _lines_of_sight(case, photo.shape[1::-1])) is not None:
                    self._heads.append((case, cv2.imencode(".jpg", crop)[1], lines))

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        rows = [self._sample(rng) for _ in range(self._size)]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    def _sample(self, rng: np.random.Generator) -> dict[str, Any]:
        case, jpeg, lines = self._heads[rng.integers(len(self._heads))]
        scale = np.exp(rng.normal(0, 0.08)) * np.array([rng.choice([-1, 1]), 1])
        middle = SIDE * (0.5 + rng.normal(0, 0.03, 2))
        degrees = rng.normal(0, 25 if rng.random() < 0.1 else 7)
        matrix = placement(np.full(2, KEPT_SIDE / 2), middle, scale, degrees)
        turned = np.column_stack([lines[:, :2] @ matrix[:, :2].T / scale[1], lines[:, 2]])
        return {
            "crops": degrade(warp(decoded(jpeg, Path()), matrix, SIDE, SIDE), rng),
            "lines": turned.astype(np.float32),
            "kinds": _kinds(case),
            "weight": np.float32(GUESS_WEIGHT if case.is_guess else 1),
        }


def _kinds(case: GazeCase) -> NDArray[np.bool_]:
    """Which of `KINDS` a label allows."""
    if case.kind or case.direction is None:
        return np.array([kind == case.kind for kind in KINDS])
    may_be_lens = angle_deg(case.direction, INTO_LENS) < NOT_AT_LENS_DEG[case.is_guess]
    return np.array([kind != "camera" or may_be_lens for kind in KINDS])


def _lines_of_sight(case: GazeCase, size: tuple[int, ...]) -> Floats | None:
    """The directions that a label allows, as [len(FROM_LENS), 3]."""
    known = INTO_LENS if case.at_camera else case.direction
    if known is not None:
        return np.tile(known, (len(FROM_LENS), 1))
    if not len(case.gaze):
        return None
    across = (case.gaze.mean(0) - centres(case.head)) * size
    across /= max(float(np.linalg.norm(across)), 1e-6)
    lines = np.column_stack([np.sin(FROM_LENS)[:, None] * across, -np.cos(FROM_LENS)])
    return lines.astype(np.float32)


def direction_losses(net: DirectionNet, batch: Batch) -> dict[str, Tensor]:
    cues, _ = net(batch["crops"])
    kind = -cues[:, 3:].log_softmax(1).masked_fill(~batch["kinds"], -torch.inf).logsumexp(1)
    return {
        "direction": (_fisher(cues[:, :3], batch["lines"]) * batch["weight"]).mean(),
        "kind": (kind * batch["weight"]).mean(),
    }


def _fisher(predicted: Tensor, lines: Tensor) -> Tensor:
    """Negative log likelihood of the sight being along one of `lines`, [n, lines, 3]."""
    concentration = (predicted.square().sum(1) + 1e-4).sqrt()
    normaliser = concentration + (-torch.expm1(-2 * concentration) / (2 * concentration)).log()
    share = lines.new_tensor(np.sin(FROM_LENS) / np.sin(FROM_LENS).sum())  # of the sphere
    return normaliser - ((predicted[:, None] * lines).sum(2) + share.log()).logsumexp(1)
