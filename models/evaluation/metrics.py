"""The field's metrics, each for one case or one list. docs/evaluation.md defines them."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from models.common.boxes import Floats, iou

VIDEO_SIDE, VIDEO_REACH = 64, 9
MATCH_IOU = 0.5
RESAMPLES = 1000


def photo_auc(heatmap: Floats, labels: Floats, size: tuple[int, int]) -> float:
    """GazeFollow's AUC: at the photo's size, each labeller's pixel is a positive."""
    values = cv2.resize(heatmap, size)
    x, y = (labels.astype(float) * size).astype(int).clip(0, np.subtract(size, 1)).T
    return _auc(values, values.flat[np.unique(y * size[0] + x)])


def video_auc(heatmap: Floats, label: Floats) -> float:
    """VideoAttentionTarget's AUC: on 64 x 64, a square around the label is positive."""
    values = cv2.resize(heatmap, (VIDEO_SIDE, VIDEO_SIDE))
    left, top = (label * VIDEO_SIDE - VIDEO_REACH).astype(int).clip(0)
    # The reference code never counts the last row and column.
    right, bottom = (label * VIDEO_SIDE + VIDEO_REACH + 1).astype(int).clip(0, VIDEO_SIDE - 1)
    return _auc(values, values[top:bottom, left:right].ravel())


def _auc(values: np.ndarray, positives: np.ndarray) -> float:
    """The chance that a positive outranks a negative, by rank sums; a tie counts half."""
    ordered, count = np.sort(values, axis=None), len(positives)
    below = (ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")) / 2
    return float((below.sum() - count**2 / 2) / (count * (values.size - count)))


def point_errors(point: Floats, labels: Floats, eye: Floats) -> tuple[float, float, float]:
    """Dist., Min Dist. and the angle in degrees. A point on the eye has no direction: 90."""
    mean = labels.mean(0)
    return (
        float(np.linalg.norm(point - mean)),
        float(np.linalg.norm(point - labels, axis=1).min()),
        angle_deg(point - eye, mean - eye),
    )


def angle_deg(first: Floats, second: Floats) -> float:
    found, wanted = first.astype(float), second.astype(float)
    cosine = found @ wanted / max(np.linalg.norm(found) * np.linalg.norm(wanted), 1e-12)
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def average_precision(scores: np.ndarray, correct: np.ndarray) -> float:
    """Precision averaged over the positives, not interpolated; equal scores rank together."""
    if correct.all() or not correct.any():
        return np.nan
    ranked, hits = np.sort(scores), np.sort(scores[correct])
    at_least = [len(values) - values.searchsorted(hits) for values in (hits, ranked)]
    return float(np.mean(at_least[0] / at_least[1]))


def detection_ap(scores: np.ndarray, correct: np.ndarray, labelled: int) -> float:
    """PASCAL VOC's average precision from 2010 on: the area under the precision envelope."""
    hits = correct[np.argsort(-scores, kind="stable")]
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[hits].sum() / labelled) if labelled else np.nan


def match(found: Floats, labelled: Floats) -> NDArray[np.int64]:
    """For each detection, best first, the labelled head that it claims, or -1."""
    overlaps, claims = iou(found, labelled), np.full(len(found), -1)
    for index, row in enumerate(overlaps):
        if row.size and row.max() >= MATCH_IOU:
            claims[index] = row.argmax()
            overlaps[:, claims[index]] = 0
    return claims


def intervals(
    statistics: Callable[[NDArray[np.int64]], dict[str, float]], photos: Sequence[object]
) -> dict[str, list[float]]:
    """95% intervals, resampling whole photos, as the people in one photo are not independent.

    `photos` names each row's photo, and `statistics` scores a selection of rows.
    """
    _, owner = np.unique([str(photo) for photo in photos], return_inverse=True)
    count, rows, rng = owner.max() + 1, np.arange(len(owner)), np.random.default_rng(0)
    samples = [
        statistics(
            rows.repeat(np.bincount(rng.integers(count, size=count), minlength=count)[owner])
        )
        for _ in range(RESAMPLES)
    ]
    columns = {name: np.array([sample[name] for sample in samples]) for name in samples[0]}
    return {
        name: np.nanpercentile(values, [2.5, 97.5]).tolist()
        for name, values in columns.items()
        if not np.isnan(values).all()
    }


def summary(
    statistics: Callable[[NDArray[np.int64]], dict[str, float]], photos: Sequence[object]
) -> dict[str, object]:
    """Each statistic on all rows, None where it is undefined, and their `intervals`."""
    overall = statistics(np.arange(len(photos)))
    values = {name: None if np.isnan(value) else value for name, value in overall.items()}
    return {**values, "intervals": intervals(statistics, photos)}
