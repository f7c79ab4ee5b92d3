"""Batches and losses for the chooser. Its labels must be new to the networks that feed it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.common.boxes import Floats, as_boxes, iou
from models.common.terminal import track
from models.cues import KINDS, Kind
from models.data.cases import GazeCase, by_picture, photo_of
from models.evaluation.looks import SAME_TARGET_IOU
from models.evaluation.metrics import match
from models.follower import GazeFollower
from models.inference.chooser import Evidence, inputs_for
from models.inference.contracts import Inputs
from models.looks import company_of
from models.networks.chooser import INPUTS, ChooserNet
from models.networks.readouts import LABEL_SPREAD, blobs
from models.training.direction import GUESS_WEIGHT
from models.training.loop import Batch

# People pose for the lens in web photos, and look at things less there than in a study.
KIND_WEIGHTS: dict[Kind, float] = {"camera": 0.5, "other": 1.5}
PICTURES_PER_BATCH = 48
MOST_HEADS = 12  # in a picture; one crowd would pad a whole batch


def examples(cases: Sequence[GazeCase], followers: Sequence[GazeFollower]) -> Iterator[Inputs]:
    """The chooser's inputs and labels, for each picture and each follower's gaze model."""
    first = followers[0]
    for group in track(by_picture(case for case in cases if case.kind), "Running the networks"):
        image = photo_of(group[0])
        heads, aspect = first.detector(image).boxes, image.shape[1] / image.shape[0]
        if len(heads) <= MOST_HEADS and (labels := _labels(group, heads))["weight"].any():
            cues = first.direction_model.both_ways(image, heads)
            for follower in followers:
                evidence = Evidence(*follower.model.both_ways(image, heads), cues)
                yield inputs_for(follower.model, evidence, heads, aspect) | labels


def _labels(cases: Sequence[GazeCase], heads: Floats) -> Inputs:
    target, point = np.zeros(len(heads), np.int64), np.zeros((len(heads), 2), np.float32)
    weight = np.zeros(len(heads), np.float32)
    for row, claim in enumerate(match(heads, as_boxes([case.head for case in cases]))):
        if claim < 0:
            continue
        case = cases[claim]
        weight[row] = GUESS_WEIGHT if case.is_guess else 1
        target[row] = KINDS.index("other" if case.in_frame else case.kind)
        if case.in_frame:
            point[row] = case.gaze.mean(0)
        if case.target_head is not None:  # someone whose head is not found counts as elsewhere
            overlaps = iou(case.target_head[None], heads)[0] * (np.arange(len(heads)) != row)
            if overlaps.max() >= SAME_TARGET_IOU:
                target[row] = KINDS.index("person") + overlaps.argmax()
    for kind, factor in KIND_WEIGHTS.items():
        weight[target == KINDS.index(kind)] *= factor
    return {"target": target, "point": point, "weight": weight}


@dataclass(frozen=True)
class ChooserBatches:
    pictures: Sequence[Inputs]

    def __call__(self, rng: np.random.Generator) -> dict[str, Any]:
        chosen = rng.integers(len(self.pictures), size=PICTURES_PER_BATCH)
        return joined([self.pictures[index] for index in chosen])


def joined(pictures: Sequence[Inputs]) -> Inputs:
    names = [name for name in pictures[0] if name != "company"]
    batch = {name: np.concatenate([picture[name] for picture in pictures]) for name in names}
    return batch | {"company": company_of(np.array([len(p["heads"]) for p in pictures]))}


def chooser_losses(net: ChooserNet, batch: Batch) -> dict[str, Tensor]:
    with torch.autocast(net.cells.device.type, enabled=False):  # its geometry needs the digits
        cells, targets = net(*(batch[name] for name in INPUTS))
    wanted = blobs(net.cells + 0.5, batch["point"], LABEL_SPREAD)
    inside = batch["target"] >= KINDS.index("other")
    losses = {
        "target": functional.cross_entropy(targets, batch["target"], reduction="none"),
        "point": functional.cross_entropy(cells, wanted, reduction="none") * inside,
    }
    return {name: (loss * batch["weight"]).mean() for name, loss in losses.items()}
