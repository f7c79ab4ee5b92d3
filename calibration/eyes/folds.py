"""Dividing training pictures, so that settings are chosen on people whom a fit has not seen."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from calibration.eyes.faces import Case

Split = tuple[NDArray[np.intp], NDArray[np.intp]]
FOLDS = 3
LEAST_TRAINED = 9


def groups_of(cases: Sequence[Case]) -> tuple[str, Sequence[object]]:
    """The widest kind of group that there are several of, and each case's."""
    samples = [case.sample for case in cases]
    kinds: dict[str, Sequence[object]] = {
        "subjects": [sample.subject for sample in samples],
        "sittings": [sample.sitting for sample in samples],
        "crosses": [sample.target for sample in samples],
        "thirds of the pictures": [FOLDS * index // len(samples) for index in range(len(samples))],
    }
    return next((kind, groups) for kind, groups in kinds.items() if len(set(groups)) > 1)


def splits_by(groups: Sequence[object], folds: int = FOLDS) -> list[Split]:
    return list(GroupKFold(min(folds, len(set(groups)))).split(groups, groups=groups))


def tuning_splits(cases: Sequence[Case]) -> list[Split]:
    return splits_by(groups_of(cases)[1])


def spread(count: int, most: int) -> NDArray[np.intp]:
    """At most so many indices. At random, as even steps can alias with the order of crosses."""
    return np.sort(np.random.default_rng(0).permutation(count)[: most or count])
