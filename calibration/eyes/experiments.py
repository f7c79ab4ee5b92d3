"""The paper's Tables 2 and 3, and what a personal calibration gains."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from calibration.eyes import paper
from calibration.eyes.faces import Case
from calibration.eyes.fitting import TrainingSet, fit, personalised
from calibration.eyes.folds import LEAST_TRAINED, spread
from calibration.eyes.samples import LabelledImage, evenly
from calibration.eyes.scores import Scores, mean_of, scores_of
from calibration.eyes.threads import in_threads
from models.common.errors import GazelineError
from models.common.stored import Stored
from models.eyes.face import Array
from models.eyes.model import EyeModel

log = logging.getLogger(__name__)

OURS, GUESS = "gazeline", "mean"
MOST_POSES, MOST_SITTINGS = 24, 20
PERSONAL_FRAMES = 100

Mask = NDArray[np.bool_]
Predictions = dict[str, Array]  # by method, a row for each case; NaN for those not tested


class Personal(Stored):
    subjects: int
    frames: int  # the median, of a calibration
    before: Scores
    after: Scores
    same_sitting: Scores  # after, on the calibration's own sitting, for looks left out of it


def check_subjects(samples: Sequence[LabelledImage], which: str = "") -> None:
    if samples[0].gives == "screen":
        raise GazelineError("A recording made with --no-tracker has no angles. `fit` can use it.")
    subjects = [sample.subject for sample in samples]
    if len(set(subjects)) < 2:
        raise GazelineError(
            f"Leaving one subject out needs at least two subjects{which}, and there is only "
            f"{subjects[0]!r}. `fit` makes a model from one."
        )
    if (least := len(subjects) - max(map(subjects.count, set(subjects)))) < LEAST_TRAINED:
        raise GazelineError(
            f"Too few pictures{which}: leaving one subject out leaves {least}, and a fit needs "
            f"{LEAST_TRAINED}."
        )
    if len({sample.label for sample in samples}) < 2:
        raise GazelineError(
            "Every row has the same yaw_deg and pitch_deg: there is nothing to fit."
        )


class Experiments:
    """`most_trained` limits the pictures that each fit of the paper's methods gets; 0 is all."""

    def __init__(self, cases: Sequence[Case], most_trained: int) -> None:
        check_subjects([case.sample for case in cases], " with a face")
        self._cases, self._most_trained = cases, most_trained
        self.labels = np.array([case.sample.label for case in cases])
        self.subjects = np.array([case.sample.subject for case in cases])
        self.poses = np.array([case.sample.pose for case in cases])
        self._training = TrainingSet.of(cases)
        self._has_face = np.array([case.face is not None for case in cases])
        self._is_readable = np.array([case.is_readable for case in cases])

    def leave_one_out(self) -> Predictions:
        splits = [(self.subjects != name, self.subjects == name) for name in names(self.subjects)]
        return _joined(in_threads(self._predict, splits, "Leaving each subject out"))

    def cross_pose(self) -> dict[str, Predictions]:
        """By training pose. A random half of the subjects is trained on; then the other half."""
        poses, subjects = names(self.poses), sorted(names(self.subjects))
        if len(poses) > MOST_POSES:
            log.warning("No cross-pose table, as there are over %d poses.", MOST_POSES)
        if not 1 < len(poses) <= MOST_POSES:
            return {}
        half = np.isin(self.subjects, np.take(subjects, spread(len(subjects), len(subjects) // 2)))
        splits = {
            (pose, side): (train, half != side)
            for pose, side in product(poses, (True, False))
            if (train := (half == side) & (self.poses == pose)).sum() >= LEAST_TRAINED
        }
        done = list(in_threads(self._predict, list(splits.values()), "Crossing poses"))
        return {
            pose: _joined(part for (own, _), part in zip(splits, done, strict=True) if own == pose)
            for pose in dict.fromkeys(pose for pose, _ in splits)
        }

    def personal(self) -> Personal | None:
        """The others' model, calibrated on one sitting of a subject and tested on the rest."""
        sittings = np.array([case.sample.sitting for case in self._cases])
        results, frames = [], []
        for subject in names(self.subjects):
            own = (self.subjects == subject) & self._has_face
            if len(names(sittings[own])) < 2 or not (model := self._fit(self.subjects != subject)):
                continue
            trials = []
            for sitting in evenly(names(sittings[own]), MOST_SITTINGS):
                short = self._part(own & (sittings == sitting) & self._is_readable)
                if len(short.cases) >= LEAST_TRAINED:
                    short = short.part(spread(len(short.cases), PERSONAL_FRAMES))
                    frames.append(len(short.cases))
                    trials.append(
                        _calibrated(model, short, self._part(own & (sittings != sitting)))
                    )
            if trials:
                results.append(list(map(mean_of, zip(*trials, strict=True))))
        if not results:
            return None
        before, after, same = map(mean_of, zip(*results, strict=True))
        return Personal(
            subjects=len(results),
            frames=int(np.median(frames)),
            before=before,
            after=after,
            same_sitting=same,
        )

    def by_subject(self, predicted: Array, pose: str | None = None) -> dict[str, Scores]:
        tested = ~np.isnan(predicted[:, 0]) & (pose is None or self.poses == pose)
        masks = {name: tested & (self.subjects == name) for name in names(self.subjects[tested])}
        return {name: scores_of(predicted[own], self.labels[own]) for name, own in masks.items()}

    def scores(self, predicted: Array, pose: str | None = None) -> Scores:
        """The mean over subjects, as in the paper."""
        return mean_of(list(self.by_subject(predicted, pose).values()))

    def _predict(self, split: tuple[Mask, Mask]) -> Predictions:
        train, test = (np.flatnonzero(mask) for mask in split)
        some = train[spread(len(train), self._most_trained)]
        guess = np.tile(self.labels[train].mean(0), (len(test), 1))
        made = paper.predict(
            [self._cases[n] for n in some.tolist()], [self._cases[n] for n in test.tolist()]
        )
        made |= {OURS: guess.copy(), GUESS: guess}  # ours too must answer for every picture
        if model := self._fit(split[0]):
            made[OURS][self._has_face[test]] = self._part(split[1]).estimates(model)
        predictions = {method: np.full_like(self.labels, np.nan) for method in made}
        for method, angles in made.items():
            predictions[method][test] = angles
        return predictions

    def _part(self, mask: Mask) -> TrainingSet:
        return self._training.part(np.flatnonzero(mask[self._has_face]))

    def _fit(self, mask: Mask) -> EyeModel | None:
        training = self._part(mask & self._is_readable)
        if len(training.cases) < LEAST_TRAINED:  # unreadable faces are better than none
            training = self._part(mask)
        return fit(training) if len(training.cases) >= LEAST_TRAINED else None


def names(column: NDArray[np.str_]) -> list[str]:
    """In the order of their first rows."""
    return list(dict.fromkeys(column.tolist()))


def _calibrated(model: EyeModel, short: TrainingSet, rest: TrainingSet) -> list[Scores]:
    """The three scores of `Personal`, for one sitting."""
    across = (rest.estimates(each) for each in (model, personalised(model, short)))
    within = short.held_out(partial(personalised, model))[1]
    return [*(scores_of(each, rest.labels) for each in across), scores_of(within, short.labels)]


def _joined(parts: Iterable[Predictions]) -> Predictions:
    whole: Predictions = {}
    for part in parts:
        whole = {name: np.fmax(angles, whole.get(name, np.nan)) for name, angles in part.items()}
    return whole
