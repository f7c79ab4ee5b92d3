"""The paper's two measures: mean absolute error and Pearson's correlation."""

from collections.abc import Sequence

import numpy as np

from models.eyes.face import Array

Scores = dict[str, float | None]


def scores_of(estimates: Array, labels: Array, axes: Sequence[str] = ("yaw", "pitch")) -> Scores:
    columns = list(zip(axes, estimates.T, labels.T, strict=True))
    errors: Scores = {f"mae_{axis}": float(np.abs(a - b).mean()) for axis, a, b in columns}
    return errors | {f"pcc_{axis}": _correlation(a, b) for axis, a, b in columns}


def mean_of(scores: Sequence[Scores]) -> Scores:
    columns = {
        name: [value for each in scores if (value := each[name]) is not None]
        for name in (scores[0] if scores else ())
    }
    return {name: float(np.mean(values)) if values else None for name, values in columns.items()}


def _correlation(estimates: Array, labels: Array) -> float | None:
    """None where the labels do not vary, and 0 for an answer that does not."""
    if np.ptp(labels) < 1e-9:
        return None
    return float(np.corrcoef(estimates, labels)[0, 1]) if np.ptp(estimates) > 1e-9 else 0.0
