"""A small model that learns one study's set-up: from what the store holds of a head to its target.

It is a multinomial logistic regression whose prior is the gaze model's own answer. So it repeats
that answer wherever the corrections have taught it nothing.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from models.common.boxes import centres, sizes
from models.common.stored import Document
from models.defaults import LEAST_PROBABILITY
from realtime.analysis.outputs import key_of
from realtime.attention.events import TargetKey
from realtime.types import People, Target

ADAPTER = "adapter.json"
Array = NDArray[np.float64]
PERSON: TargetKey = ("person", None)  # the other head that the gaze model finds likeliest
DOUBT = 0.35  # spread over all classes, beside 1 for the gaze model's answer


def features_of(people: People) -> Array:
    """A row for each person: where the head is, where it points, and where the heatmap lies."""
    place = centres(people.heads)
    size = np.log(sizes(people.heads).clip(1e-3).mean(1))
    chances = people.at_camera, people.in_frame, people.on_watched[:, 0]
    columns = place, size, people.directions, people.points, people.points - place, *chances
    return np.column_stack(columns).astype(np.float64)


def class_of(key: TargetKey) -> TargetKey:
    return PERSON if key[0] == "person" else key


def priors_of(people: People, targets: Sequence[Target], classes: Sequence[TargetKey]) -> Array:
    """The logarithm of the gaze model's belief in each class."""
    beliefs = np.zeros((len(targets), len(classes)))
    column = {key: index for index, key in enumerate(classes)}
    for row, target in enumerate(targets):
        if (index := column.get(class_of(target[:2]))) is not None:
            beliefs[row, index] = 1
    beliefs += DOUBT / len(classes)
    beliefs[people.watched[:, 0] == 0, column[PERSON]] = 1e-9  # there is nobody to look at
    return np.asarray(log_softmax(np.log(beliefs), axis=1))


def basis_of(features: Array, landmarks: Array, scale: Array) -> Array:
    """How near each row is to each landmark, by a Gaussian kernel."""
    rows, marks = features / scale, landmarks / scale
    squares = np.square(rows).sum(1)[:, None] + np.square(marks).sum(1) - 2 * rows @ marks.T
    return np.asarray(np.exp(-squares.clip(0) / 2))


class Adapter(Document):
    """Call it with people and the gaze model's targets for them."""

    called: ClassVar[str] = "an adapter: delete it, or run `gazeline adapt` again"
    fitted_for: str  # a job's `setup`
    inputs: list[str]  # those whose corrections it learnt from
    classes: list[TargetKey]
    scale: list[float]  # the kernel's width along each feature
    landmarks: list[list[float]]  # [landmarks, features]
    weights: list[list[float]]  # [landmarks, classes]

    @cached_property
    def key(self) -> str:
        return key_of(self.model_dump())

    def __call__(self, people: People, targets: list[Target]) -> list[Target]:
        if not targets:
            return targets
        basis = basis_of(features_of(people), np.array(self.landmarks), np.array(self.scale))
        logits = priors_of(people, targets, self.classes) + basis @ np.array(self.weights)
        return self._named(softmax(logits, axis=1), people.watched[:, 0])

    def _named(self, chances: Array, watched: NDArray[np.int64]) -> list[Target]:
        """The likeliest class if it is likely enough. Otherwise `unsure`."""
        adapted = []
        rows = zip(
            chances.argmax(1).tolist(), chances.max(1).tolist(), watched.tolist(), strict=True
        )
        for index, chance, other in rows:
            kind, name = self.classes[index]
            if chance < LEAST_PROBABILITY:
                adapted.append(Target("unsure", None, 0.0))
            else:
                adapted.append(
                    Target._make([kind, str(other) if kind == "person" else name, chance])
                )
        return adapted
