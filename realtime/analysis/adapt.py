"""`gazeline adapt`: fitting an `Adapter` to a study's corrections, and testing it on others."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from models.common.errors import GazelineError
from realtime.analysis.adapter import (
    PERSON,
    Adapter,
    Array,
    basis_of,
    class_of,
    features_of,
    priors_of,
)
from realtime.analysis.corrections import CORRECTIONS, UNSURE
from realtime.analysis.job import OWN_REGIONS, Job
from realtime.analysis.study import Study
from realtime.attention.events import TargetKey
from realtime.types import People, Target

STEP_S = 0.1  # frames closer together than this say the same
MOST_EXAMPLES, MOST_LANDMARKS = 12_000, 300
FOLDS, LEAST_S = 5, 20.0
WIDTH, PENALTY = 3.0, 0.3  # the kernel's, in standard deviations; and the weights'
LEAST_GAIN = 0.02  # of the time left out
# Where corrections hardly ever confirm the model, the user has set only its mistakes, and has let
# stand what they saw around them.
FEW_CONFIRMED, REVIEWED_S = 0.1, 5.0


class Shares(NamedTuple):
    """Of corrected time, frame by frame."""

    right: float
    wrong: float
    unsure: float

    @classmethod
    def of(cls, targets: Sequence[Target], truth: Sequence[TargetKey]) -> "Shares":
        right = float(np.mean([a[:2] == b for a, b in zip(targets, truth, strict=True)]))
        unsure = float(np.mean([target.kind == "unsure" for target in targets]))
        return cls(right, max(1 - right - unsure, 0.0), unsure)


class Adaptation(NamedTuple):
    adapter: Adapter
    seconds: float  # of people's time that it learnt from
    left_out: str  # what each test held back: "inputs" or "stretches"
    before: Shares
    after: Shares
    helps: bool


class Examples(NamedTuple):
    people: People
    given: list[Target]  # the gaze model's
    truth: list[TargetKey]
    inputs: NDArray[np.str_]
    times_s: Array

    def take(self, rows: NDArray[np.int64]) -> "Examples":
        people = People._make(column[rows] for column in self.people)
        given, truth = [self.given[row] for row in rows], [self.truth[row] for row in rows]
        return Examples(people, given, truth, self.inputs[rows], self.times_s[rows])

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(
            People.joined([part.people for part in parts]),
            [target for part in parts for target in part.given],
            [key for part in parts for key in part.truth],
            np.concatenate([part.inputs for part in parts]),
            np.concatenate([part.times_s for part in parts]),
        )


def adapt(folder: Path) -> tuple[Adaptation, dict[str, str]]:
    """Fit an adapter, keep it only if it helps, and score again. Also returns any failures."""
    study = Study.open(folder)
    with study.writing():
        adaptation = fit_study(study)
        study.set_adapter(adaptation.adapter if adaptation.helps else None)
        return adaptation, study.score()


def fit_study(study: Study) -> Adaptation:
    """Changes nothing. Of inputs with different weights, those that have most corrections count."""
    jobs = [
        job
        for job in study.jobs()
        if job.is_inferred
        and (job.folder / CORRECTIONS).exists()
        and not (job.folder / OWN_REGIONS).exists()
    ]
    setup = next((setup for setup, _ in Counter(job.setup for job in jobs).most_common()), "")
    parts = [part for job in jobs if job.setup == setup for part in examples_of(job)]
    seconds = STEP_S * sum(len(part.truth) for part in parts)
    if seconds < LEAST_S:
        raise GazelineError(
            f"{study.folder} has {seconds:.0f} s of corrected looks to learn from, and "
            f"`adapt` needs {LEAST_S:g} s or more. Add some with `gazeline correct`."
        )
    examples = Examples.joined(parts)
    count = len(examples.truth)
    examples = examples.take(np.linspace(0, count - 1, min(count, MOST_EXAMPLES)).astype(int))
    classes: list[TargetKey] = [PERSON, ("other", None), ("out_of_frame", None), ("camera", None)]
    classes += [("region", name) for name in study.options.regions]
    left_out, folds = _folds(examples)
    adapted, gains = list(examples.given), []
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        test, adapter = (
            examples.take(rows),
            fit(examples.take(np.flatnonzero(folds != fold)), classes),
        )
        targets = adapter(test.people, test.given)
        gains.append(Shares.of(targets, test.truth).right - Shares.of(test.given, test.truth).right)
        for row, target in zip(rows, targets, strict=True):
            adapted[row] = target
    before, after = (Shares.of(targets, examples.truth) for targets in (examples.given, adapted))
    # Turning unsure into a guess is no help if most of the guesses are wrong.
    gain = after.right - before.right
    helps = gain >= max(LEAST_GAIN, after.wrong - before.wrong) and bool(np.median(gains) >= 0)
    adapter = fit(examples, classes).model_copy(update={"fitted_for": setup})
    return Adaptation(adapter, seconds, left_out, before, after, helps)


def examples_of(job: Job) -> Iterator[Examples]:
    """An input's corrected heads, one every `STEP_S`."""
    scorer = replace(job.scorer(), adapter=None)
    stretches = [stretch for own in scorer.corrections.values() for stretch in own]
    if not stretches:
        return
    first_s, last_s = min(s.start_s for s in stretches), max(s.end_s for s in stretches)
    parts, confirmed = [], []
    for chunk, given, targets, corrected in scorer.chunks(
        first_s - REVIEWED_S, last_s + REVIEWED_S
    ):
        if not chunk.people.has_choice:
            raise GazelineError(f"{job.input.name} is from release 0.2: --recompute it first.")
        steps = np.repeat(
            np.ceil(chunk.end_s / STEP_S) > np.ceil(chunk.start_s / STEP_S), chunk.counts
        )
        times_s = chunk.middle_s
        truth: list[TargetKey] = [target[:2] for target in targets]
        rows = [
            row
            for row in np.flatnonzero(steps)
            if truth[row] != UNSURE
            and (truth[row][0] != "region" or truth[row][1] in scorer.regions)
            and (own := scorer.corrections.get(chunk.people.ids[row]))
            and own.during(times_s[row] - REVIEWED_S, times_s[row] + REVIEWED_S)
        ]
        people = chunk.people._replace(heatmaps=chunk.people.heatmaps[:, :0])
        part = Examples(people, given, truth, np.full(len(truth), job.input.name), times_s)
        is_set = np.array(corrected, bool)[rows]
        parts.append((part.take(np.array(rows, int)), is_set))
        confirmed += [given[row][:2] == truth[row] for row in rows if corrected[row]]
    only_mistakes = sum(confirmed) < FEW_CONFIRMED * len(confirmed)
    for part, is_set in parts:
        yield part.take(np.flatnonzero(is_set | only_mistakes))


def fit(examples: Examples, classes: Sequence[TargetKey]) -> Adapter:
    features = features_of(examples.people)
    scale = WIDTH * features.std(0).clip(0.02)
    chosen = np.random.default_rng(0).permutation(len(features))[:MOST_LANDMARKS]
    # Whitened, so that the penalty is on the function and not on its landmarks (Nyström's method).
    values, vectors = np.linalg.eigh(basis_of(features[chosen], features[chosen], scale))
    whiten = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])
    basis = basis_of(features, features[chosen], scale) @ whiten
    priors = priors_of(examples.people, examples.given, classes)
    wanted = np.eye(len(classes))[[classes.index(class_of(key)) for key in examples.truth]]

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(-1, len(classes))
        logs = log_softmax(priors + basis @ weights, axis=1)
        slope = basis.T @ (np.exp(logs) - wanted) + PENALTY * weights
        return PENALTY / 2 * flat @ flat - (logs * wanted).sum(), slope.ravel()

    start = np.zeros(basis.shape[1] * len(classes))
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    return Adapter(
        fitted_for="",
        inputs=np.unique(examples.inputs).tolist(),
        classes=list(classes),
        scale=scale.tolist(),
        landmarks=features[chosen].tolist(),
        weights=(whiten @ found.reshape(-1, len(classes))).tolist(),
    )


def _folds(examples: Examples) -> tuple[str, NDArray[np.int64]]:
    """Whole inputs are left out if none has most of the examples, and otherwise runs of time."""
    _, inputs, counts = np.unique(examples.inputs, return_inverse=True, return_counts=True)
    if counts.max() <= 0.75 * counts.sum():
        return "inputs", inputs % FOLDS
    ranks = np.lexsort((examples.times_s, inputs)).argsort()
    return "stretches", ranks * FOLDS // len(ranks)
