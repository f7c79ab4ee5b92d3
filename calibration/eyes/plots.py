"""The baselines as pictures."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from calibration.eyes.experiments import OURS, Experiments, Predictions
from calibration.eyes.folds import spread
from calibration.eyes.scores import Scores
from models.common.files import written

NAMES = ("leave-one-out.png", "predictions.png", "cross-pose.png")
ANGLES = ("yaw", "pitch")
OWN_INK, INK = "#d55e00", "#0072b2"
MOST_DOTS = 3000
ByName = Mapping[str, Mapping[str, Scores]]


def draw(
    out: Path,
    study: Experiments,
    predictions: Predictions,
    by_subject: ByName,
    cross_pose: Mapping[str, ByName] | None,
) -> None:
    style = {"text.parse_math": False, "figure.constrained_layout.use": True}
    with rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # a pose's name may be in a script with no font
        figures = [
            _errors(by_subject),
            _against_truth(study, predictions),
            _across_poses(cross_pose) if cross_pose else None,
        ]
        for name, figure in zip(NAMES, figures, strict=True):
            if figure:
                with written(out / name) as draft:
                    figure.savefig(draft, dpi=110)
            else:
                (out / name).unlink(missing_ok=True)  # an earlier run's would mislead


def _errors(by_subject: ByName) -> Figure:
    figure = Figure((10, 3.8))
    figure.suptitle("Leaving one subject out: the mean, and a dot for each subject")
    for axes, angle in zip(figure.subplots(1, 2, sharey=True), ANGLES, strict=True):
        for method, subjects in by_subject.items():
            errors = np.array([scores[f"mae_{angle}"] for scores in subjects.values()])
            axes.barh(method, errors.mean(), color=OWN_INK if method == OURS else INK, alpha=0.6)
            axes.plot(errors, [method] * len(errors), ".", color="#222", alpha=0.6)
        axes.set(xlabel=f"mean absolute error of {angle} (°)", ylim=(len(by_subject) - 0.5, -0.5))
    return figure


def _against_truth(study: Experiments, predictions: Predictions) -> Figure:
    figure, shown = Figure((2.2 * len(predictions), 5)), spread(len(study.labels), MOST_DOTS)
    grid = figure.subplots(2, len(predictions), sharex="row", sharey="row")
    for axis, angle in enumerate(ANGLES):
        for axes, (method, angles) in zip(grid[axis], predictions.items(), strict=True):
            ink = OWN_INK if method == OURS else INK
            axes.scatter(study.labels[shown, axis], angles[shown, axis], 4, ink, alpha=0.3, lw=0)
            axes.axline((0, 0), slope=1, color="#222", lw=0.6)
            axes.set(title="" if axis else method, xlabel=f"true {angle} (°)")
        grid[axis, 0].set_ylabel(f"estimated {angle} (°)")
    return figure


def _across_poses(cross_pose: Mapping[str, ByName]) -> Figure:
    trained = list(cross_pose[OURS])
    tested = list(dict.fromkeys(pose for cells in cross_pose[OURS].values() for pose in cells))
    side = 1 + 0.4 * min(len(tested), 6)
    figure = Figure((side * len(cross_pose), 2 * side + 1))
    figure.suptitle("Mean absolute error (°), trained on one pose and tested on other subjects")
    grid = figure.subplots(2, len(cross_pose), sharex=True, sharey=True)
    for row, angle in zip(grid, ANGLES, strict=True):
        tables = [
            [[cells[a].get(b, {}).get(f"mae_{angle}", np.nan) for a in trained] for b in tested]
            for cells in cross_pose.values()
        ]
        worst = np.nanmax(np.array(tables, float))
        for axes, method, table in zip(row, cross_pose, np.array(tables, float), strict=True):
            shades = axes.imshow(table, "Oranges", vmin=0, vmax=1.3 * worst)
            for (y, x), error in np.ndenumerate(table) if len(tested) <= 6 else ():
                axes.text(x, y, f"{error:.1f}", ha="center", va="center", size=9)
            axes.set_xticks(range(len(trained)), [name[:16] for name in trained], rotation=90)
            axes.set_yticks(range(len(tested)), [name[:16] for name in tested])
            axes.set_title(f"{method}, {angle}", size=10)
        row[0].set_ylabel("tested on")
        figure.colorbar(shades, ax=row, pad=0.01)
    figure.supxlabel("trained on")
    return figure
