"""Running a head detector: a picture in, whole-head boxes out.

Gazeline's own graphs take `image` [1, height, width, 3] as BGR bytes, with sides that are multiples
of 32. They give `boxes` [cells, 4] in pixels and `scores` [cells]. Other contracts are in
`models.inference.adapters`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.catalogue import Device, find_model
from models.common.boxes import Floats, areas, as_boxes, intersections, iou
from models.common.images import Image, resize
from models.defaults import DETECTOR_SIZE, HEAD_THRESHOLD
from models.inference.adapters import faces
from models.inference.adapters.deim import Deim
from models.inference.contracts import (
    HeadContract,
    Inputs,
    ParityCheck,
    Ranges,
    Results,
    sample_photos,
)
from models.inference.mirror import leans_left, mirror_boxes, mirror_image
from models.inference.session import Session
from models.mediapipe_tasks import require_mediapipe

LONGEST_SIDE = 2048
STRIDE = 32
SAME_HEAD_IOU, SAME_HEAD_COVER, VOTE_IOU = 0.45, 0.6, 0.6
LEAST_VERIFIED, BEYOND_DOUBT = 0.25, 0.75
VERIFIER_WEIGHT = 0.4  # moves a score by up to half of this; more would lose backs of heads
Verifier = Callable[[Image, Floats], float]  # the probability that a box holds a head
SecondOpinion = Callable[[Floats, float], float]  # the same, from a box and the detector's score
PARITY_SCORE = 0.3  # the GPU must agree with the CPU on every candidate from this score up


class Heads(NamedTuple):
    boxes: Floats  # [n, 4], in fractions, best first
    scores: Floats  # [n]


class HeadDetector:
    """A larger `size` finds smaller heads, at a cost that grows with its square."""

    def __init__(
        self,
        model: str | Path = "builtin",
        device: Device = "auto",
        threads: int = 0,
        size: int = DETECTOR_SIZE,
        verifier: Verifier | None = None,
    ) -> None:
        file = find_model("heads", model)
        self.size = size
        if file.path.suffix in faces.SUFFIXES:
            require_mediapipe()
            self.session: Session = faces.FaceSession(file, None, "cpu")
            self._contract: HeadContract = faces.Faces()
        else:
            self.session = Session(file, None, device, threads, partial(_parity_check, size=size))
            self._contract = contract_of(self.session, size)
        # It learnt from the mistakes of our own detector, and knows nothing of another's scores.
        self.verifier = verifier if isinstance(self._contract, OwnHeads) else None

    def __call__(self, image: Image, threshold: float = HEAD_THRESHOLD) -> Heads:
        """The heads of a photo, which the network sees as it is and mirrored."""
        first, verifier = leans_left(image), self.verifier
        opinion = (lambda box, _score: verifier(image, box)) if verifier else None
        return self.find(image, threshold, [first, not first], opinion)

    def find(
        self,
        image: Image,
        threshold: float,
        mirrored: Sequence[bool],
        opinion: SecondOpinion | None,
        least_verified: float = LEAST_VERIFIED,
    ) -> Heads:
        """The heads that score `threshold` or more.

        The network runs once for each entry of `mirrored`, on the mirror image where that is true.
        `opinion` adjusts the scores from `least_verified` up to `BEYOND_DOUBT`.
        """
        least = min(threshold, least_verified) if opinion else threshold
        # Weaker candidates still vote on where the box lies.
        runs = [self._candidates(image, way, least / 2) for way in mirrored]
        boxes, scores = (np.concatenate(parts) for parts in zip(*runs, strict=True))
        boxes, scores = weighted_nms(boxes, scores, least)
        if opinion:
            for row in np.flatnonzero((scores >= least_verified) & (scores < BEYOND_DOUBT)):
                scores[row] += VERIFIER_WEIGHT * (opinion(boxes[row], scores[row]) - 0.5)
        kept = np.argsort(-scores, kind="stable")[: (scores >= threshold).sum()]
        return Heads(boxes[kept], scores[kept])

    def _candidates(self, image: Image, mirrored: bool, least: float) -> tuple[Floats, Floats]:
        inputs = self._contract.inputs(mirror_image(image) if mirrored else image)
        results = self.session.run(self._contract.outputs, inputs)
        boxes, scores = self._contract.candidates(inputs, results, least)
        return mirror_boxes(boxes) if mirrored else boxes, scores


class OwnHeads:
    def __init__(self, size: int) -> None:
        self._size = size
        self.outputs = ["boxes", "scores"]
        sides = [(STRIDE, STRIDE), self._sides(16, 9), (LONGEST_SIDE, LONGEST_SIDE)]
        self.ranges: Ranges = {"image": [(1, height, width, 3) for width, height in sides]}

    def inputs(self, image: Image) -> Inputs:
        return {"image": resize(image, *self._sides(*image.shape[1::-1]))[None]}

    def candidates(self, inputs: Inputs, results: Results, least: float) -> tuple[Floats, Floats]:
        boxes, scores = results
        near, size = scores >= least, inputs["image"].shape[2:0:-1]
        return as_boxes((boxes[near] / (*size, *size)).clip(0, 1)), scores[near]

    def _sides(self, *size: int) -> tuple[int, int]:
        shape = np.array(size)
        cells = np.round(shape * self._size / np.sqrt(shape.prod()) / STRIDE)
        width, height = (cells * STRIDE).clip(STRIDE, LONGEST_SIDE)
        return int(width), int(height)


def contract_of(session: Session, size: int) -> HeadContract:
    if session.info.get("kind") == "heads":
        return OwnHeads(size)
    if Deim.suits(session):
        return Deim(session)
    raise session.refusal("heads")


def _parity_check(session: Session, size: int) -> ParityCheck:
    contract = contract_of(session, size)

    def difference(inputs: Inputs, expected: Results, found: Results) -> float:
        """The most that a head's score or edge has moved. Candidates may come in any order."""
        first, second = (
            np.column_stack(contract.candidates(inputs, results, PARITY_SCORE / 2))
            for results in (expected, found)
        )
        gaps = np.abs(first[:, None] - second[None]).max(2)
        nearest = np.concatenate([gaps.min(1, initial=1), gaps.min(0, initial=1)])
        sure = np.concatenate([first[:, 4], second[:, 4]]) >= PARITY_SCORE
        return float(nearest[sure].max(initial=0))

    trial = [contract.inputs(photo) for photo in sample_photos()]
    return ParityCheck(contract.outputs, [trial], difference, contract.ranges)


def weighted_nms(boxes: Floats, scores: Floats, threshold: float) -> Heads:
    """Weighted non-maximum suppression: one box for each head that scores `threshold` or more.

    It is the mean of the boxes that agree, which is steadier than the best alone.
    """
    found, found_scores = [], []
    box_areas = areas(boxes)
    free = np.where(box_areas > 0, scores, 0)
    while len(free) and free.max() >= threshold:
        best = free.argmax()
        overlap = iou(boxes[best, None], boxes)[0]
        votes = free**2 * (overlap > VOTE_IOU)
        found.append(votes @ boxes / votes.sum())
        found_scores.append(free[best])
        shared = intersections(boxes[best, None], boxes)[0]
        nested = shared > SAME_HEAD_COVER * np.minimum(box_areas, box_areas[best])
        free[(overlap > SAME_HEAD_IOU) | nested] = 0
    return Heads(as_boxes(found).clip(0, 1), np.array(found_scores, np.float32))
