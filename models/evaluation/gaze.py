"""Scoring anything that estimates gaze."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from models.common.boxes import Floats, as_boxes
from models.common.terminal import track
from models.data.cases import GazeCase, by_picture, photo_of
from models.evaluation import metrics
from models.inference.detector import HeadDetector
from models.inference.gaze import Estimator
from models.inference.heatmaps import highest_cell

MEANS = (
    *("auc", "dist", "min_dist", "angle_deg"),
    *("highest_cell_dist", "highest_cell_min_dist", "highest_cell_angle_deg"),
)


@dataclass(frozen=True, eq=False)
class Outcome:
    case: GazeCase
    point: Floats
    in_frame: float
    errors: Sequence[float]  # in the order of MEANS; NaN if the target is out of frame

    @property
    def dist(self) -> float:
        return self.errors[MEANS.index("dist")]


def errors_of(case: GazeCase, heatmap: Floats, point: Floats, size: tuple[int, int]) -> list[float]:
    if not case.in_frame:
        return [np.nan] * len(MEANS)
    if case.from_video:
        auc = metrics.video_auc(heatmap, case.gaze.mean(0))
    else:
        auc = metrics.photo_auc(heatmap, case.gaze, size)
    points = point, highest_cell(heatmap)
    return [auc, *(e for p in points for e in metrics.point_errors(p, case.gaze, case.eye))]


def run_cases(estimator: Estimator, cases: Sequence[GazeCase]) -> list[Outcome]:
    outcomes = []
    for group in track(by_picture(cases), "Scoring"):
        image = photo_of(group[0])
        estimates = estimator(image, as_boxes([case.head for case in group]))
        for case, heatmap, in_frame, point in zip(group, *estimates[:3], strict=True):
            errors = errors_of(case, heatmap, point, (image.shape[1], image.shape[0]))
            outcomes.append(Outcome(case, point, float(in_frame), errors))
    return outcomes


def with_detected_heads(
    detector: HeadDetector, cases: Sequence[GazeCase]
) -> list[tuple[GazeCase, GazeCase]]:
    """Each case whose head the detector finds, and the same case with the detected box."""
    pairs = []
    for group in track(by_picture(cases), "Detecting"):
        found = detector(photo_of(group[0])).boxes
        claims = metrics.match(found, as_boxes([case.head for case in group]))
        pairs += [
            (group[claim], replace(group[claim], head=box))
            for box, claim in zip(found, claims, strict=True)
            if claim >= 0
        ]
    return pairs


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    errors = np.array([outcome.errors for outcome in outcomes])
    inside = np.array([outcome.case.in_frame for outcome in outcomes])
    believed = np.array([outcome.in_frame for outcome in outcomes])

    def statistics(rows: np.ndarray) -> dict[str, float]:
        scored = errors[rows[inside[rows]]]
        means = scored.mean(0) if len(scored) else np.full(len(MEANS), np.nan)
        precision = metrics.average_precision(believed[rows], inside[rows])
        return dict(zip(MEANS, means.tolist(), strict=True)) | {"in_out_ap": precision}

    # Frames of one clip are as alike as people in one photo.
    photos = [o.case.image.parent if o.case.from_video else o.case.image for o in outcomes]
    counts = {"cases": len(outcomes), "cases_in_frame": int(inside.sum())}
    return counts | metrics.summary(statistics, photos)
