"""Batches and losses for the direction network and its verifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from models.common.boxes import Floats, centres
from models.common.images import Image, decoded, warp
from models.cues import INTO_LENS, KINDS
from models.data.cases import GazeCase, HeadPhoto, by_picture, photo_of, size_of
from models.evaluation.metrics import angle_deg
from models.inference.crops import Framing, head_crops
from models.networks.direction import FEATURES, DirectionNet, scaled_cues
from models.networks.pathways import EMBEDDING
from models.training.augment import degrade, placement
from models.training.gaze_losses import LABEL_SHARE
from models.training.loop import Batch, prepared
from models.training.teaching import TeacherOutputs

SLACK = 1.4  # heads are kept with this much more around them, to shift and turn them in
GUESS_WEIGHT = 0.6
# A label with only a point leaves the angle from the lens open, so it stands for all of these.
FROM_LENS = np.radians(np.linspace(7.5, 172.5, 12))
NOT_AT_LENS_DEG = 7, 25  # the least angle that rules out eye contact: if clear, and if a guess
UPRIGHT_DEG = 12  # within this, the teacher's embedding of the upright head still holds
LABEL_SMOOTHING = 0.05  # for the verifier, as some of its false heads are heads with no label


class Crops:
    """The heads of some photos, kept as JPEG, to draw randomly changed crops from."""

    def __init__(self, photos: Sequence[HeadPhoto], side: int, framing: Framing) -> None:
        self._side, self._kept_side = side, round(side * SLACK)
        cut = partial(_cut, self._kept_side, framing._replace(extent=framing.extent * SLACK))
        chunks = [photos[start : start + 32] for start in range(0, len(photos), 32)]
        self._jpegs = [jpeg for some in prepared(cut, chunks, "Cutting out heads") for jpeg in some]

    def __len__(self) -> int:
        return len(self._jpegs)

    def draw(self, index: int, rng: np.random.Generator) -> tuple[Image, NDArray[np.float64]]:
        """The crop, and the 3 x 3 matrix that turns and mirrors a direction as it was."""
        scale = np.exp(rng.normal(0, 0.08)) * np.array([rng.choice([-1, 1]), 1])
        middle = self._side * (0.5 + rng.normal(0, 0.03, 2))
        degrees = rng.normal(0, 25 if rng.random() < 0.1 else 7)
        matrix = placement(np.full(2, self._kept_side / 2), middle, scale, degrees)
        kept, turn = decoded(np.frombuffer(self._jpegs[index], np.uint8), Path()), np.eye(3)
        turn[:2, :2] = matrix[:, :2] / scale[1]
        return degrade(warp(kept, matrix, self._side, self._side), rng), turn


def _cut(side: int, framing: Framing, photos: Sequence[HeadPhoto]) -> list[bytes]:
    crops = (crop for p in photos for crop in head_crops(photo_of(p), p.heads, side, framing))
    return [cv2.imencode(".jpg", crop)[1].tobytes() for crop in crops]


class DirectionBatches:
    def __init__(
        self,
        cases: Sequence[GazeCase],
        size: int,
        side: int,
        framing: Framing,
        teacher: TeacherOutputs | None = None,
    ) -> None:
        groups = by_picture(case for case in cases if case.from_teacher or _tells_direction(case))
        self._size, self._teacher = size, teacher
        self._cases = [case for group in groups for case in group]
        self._crops = Crops([HeadPhoto.of(group) for group in groups], side, framing)

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        rows = [self._sample(rng) for _ in range(self._size)]
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    def _sample(self, rng: np.random.Generator) -> dict[str, Any]:
        index = int(rng.integers(len(self._cases)))
        case, (crop, turn) = self._cases[index], self._crops.draw(index, rng)
        row = {
            "faces": crop,
            "lines": (_lines_of_sight(case) @ turn.T).astype(np.float32),
            "kinds": _kinds(case),
            "weight": np.float32(0 if case.from_teacher else GUESS_WEIGHT if case.is_guess else 1),
        }
        if self._teacher:
            output = self._teacher.head(case)
            cues = np.concatenate([turn @ output["cues"][:3], output["cues"][3:]])
            row["teacher_cues"] = cues.astype(np.float32)
            row["teacher_embedding"] = output["embedding"][int(turn[0, 0] * turn[1, 1] < 0)]
            row["upright"] = turn[1, 1] > np.cos(np.radians(UPRIGHT_DEG))
        return row


@dataclass(frozen=True)
class VerifierBatches:
    """As many heads as false ones, as the detector's own score already holds their odds."""

    heads: Crops
    false_heads: Crops
    pairs: int

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        drawn = [
            crops.draw(int(rng.integers(len(crops))), rng)[0]
            for crops in (self.heads, self.false_heads)
            for _ in range(self.pairs)
        ]
        return {
            "doubtful": np.stack(drawn),
            "is_head": np.array([1, 0], np.float32).repeat(self.pairs),
        }


def _tells_direction(case: GazeCase) -> bool:
    return case.at_camera or case.direction is not None or len(case.gaze) > 0


def _kinds(case: GazeCase) -> NDArray[np.bool_]:
    """Which of `KINDS` a label allows."""
    if case.kind or case.direction is None:
        return np.array([kind == case.kind for kind in KINDS])
    may_be_lens = angle_deg(case.direction, INTO_LENS) < NOT_AT_LENS_DEG[case.is_guess]
    return np.array([kind != "camera" or may_be_lens for kind in KINDS])


def _lines_of_sight(case: GazeCase) -> Floats:
    """The directions that a label allows, as [len(FROM_LENS), 3]."""
    known = INTO_LENS if case.at_camera or case.from_teacher else case.direction
    if known is not None:
        return np.tile(known, (len(FROM_LENS), 1))
    across = (case.gaze.mean(0) - centres(case.head)) * size_of(case)
    across /= max(float(np.linalg.norm(across)), 1e-6)
    lines = np.column_stack([np.sin(FROM_LENS)[:, None] * across, -np.cos(FROM_LENS)])
    return lines.astype(np.float32)


class Student(nn.Module):
    """A direction network with the layer that maps its features to a teacher's embedding."""

    def __init__(self, net: DirectionNet) -> None:
        super().__init__()
        self.net, self.projection = net, nn.Linear(FEATURES, EMBEDDING)


def direction_losses(student: Student, batch: Batch) -> dict[str, Tensor]:
    net, count = student.net, len(batch["faces"])
    features = net.features(torch.cat([batch[k] for k in ("faces", "doubtful") if k in batch]))
    cues = scaled_cues(net.read(features[:count]))
    terms = cue_losses(cues, batch)
    if "teacher_cues" in batch:
        sight, kinds = batch["teacher_cues"][:, :3], batch["teacher_cues"][:, 3:]
        apart = student.projection(features[:count]).float() - batch["teacher_embedding"]
        terms = {name: LABEL_SHARE * term for name, term in terms.items()} | {
            "taught_direction": _fisher(cues[:, :3], _mean_of(sight)[:, None]).mean(),
            "taught_kind": 2 * functional.cross_entropy(cues[:, 3:], kinds.softmax(1)),
            "taught_embedding": 2 * (apart.square().mean(1) * batch["upright"]).mean(),
        }
    if "doubtful" in batch:
        logits = net.verifier(features[count:])[:, 0].float()
        wanted = batch["is_head"].clamp(LABEL_SMOOTHING, 1 - LABEL_SMOOTHING)
        terms["is_head"] = 0.5 * functional.binary_cross_entropy_with_logits(logits, wanted)
    return terms


def cue_losses(cues: Tensor, batch: Batch) -> dict[str, Tensor]:
    kind = -cues[:, 3:].log_softmax(1).masked_fill(~batch["kinds"], -torch.inf).logsumexp(1)
    return {
        "sight": (_fisher(cues[:, :3], batch["lines"]) * batch["weight"]).mean(),
        "kind": (kind * batch["weight"]).mean(),
    }


def _fisher(predicted: Tensor, lines: Tensor) -> Tensor:
    """Von Mises-Fisher negative log likelihood of a sight along one of `lines`, [n, lines, 3]."""
    concentration = (predicted.square().sum(1) + 1e-4).sqrt()
    normaliser = concentration + (-torch.expm1(-2 * concentration) / (2 * concentration)).log()
    share = lines.new_tensor(np.sin(FROM_LENS) / np.sin(FROM_LENS).sum())  # of the sphere
    return normaliser - ((predicted[:, None] * lines).sum(2) + share.log()).logsumexp(1)


def _mean_of(predicted: Tensor) -> Tensor:
    """The mean of the unit vectors that a von Mises-Fisher distribution gives."""
    concentration = predicted.norm(dim=1, keepdim=True).clamp(min=0.05)
    return predicted / concentration * (1 / concentration.tanh() - 1 / concentration)
