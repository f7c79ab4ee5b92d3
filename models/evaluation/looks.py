"""Scoring what users act on: whether the target that is named is the right one."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from models.common.boxes import Floats, iou
from models.common.terminal import track
from models.cues import KINDS
from models.data.cases import GazeCase, by_picture, photo_of
from models.evaluation import metrics
from models.follower import GazeFollower
from models.targets import CALLS, likeliest

SAME_TARGET_IOU = 0.3
NOT_FOUND, ANOTHER = "not_found", "another person"


class HeadPrediction(NamedTuple):
    """What was said about one head of a picture."""

    head: Floats
    call: str  # a target's kind
    target_head: Floats | None
    in_frame: float
    direction: Floats


class Answer(NamedTuple):
    case: GazeCase
    call: str  # a kind; or NOT_FOUND, or ANOTHER
    in_frame: float = np.nan
    angle_deg: float = np.nan


def answer(case: GazeCase, seen: Sequence[HeadPrediction]) -> Answer:
    overlaps = [_overlap(sighting.head, case.head) for sighting in seen]
    if max(overlaps, default=0) < metrics.MATCH_IOU:
        return Answer(case, NOT_FOUND)
    _, call, target_head, in_frame, direction = seen[int(np.argmax(overlaps))]
    if call == case.kind == "person" and _overlap(target_head, case.target_head) < SAME_TARGET_IOU:
        call = ANOTHER
    angle = np.nan if case.direction is None else metrics.angle_deg(direction, case.direction)
    return Answer(case, call, in_frame, angle)


def run_stills(follower: GazeFollower, cases: Sequence[GazeCase]) -> Iterator[Answer]:
    """Each case's picture by itself, with detected heads."""
    for group in track(by_picture(cases), "Scoring"):
        image, seen = photo_of(group[0]), []
        if len(heads := follower.detector(image, follower.threshold).boxes):
            predictions = follower.estimate(image, heads)
            chances = (
                predictions.at_camera,
                predictions.in_frame,
                predictions.elsewhere,
                predictions.on_heads.max(1),
            )
            calls = [CALLS[index] for index in likeliest(*chances)[0]]
            watched = heads[predictions.on_heads.argmax(1)]
            seen = list(
                map(
                    HeadPrediction,
                    heads,
                    calls,
                    watched,
                    predictions.in_frame,
                    predictions.directions,
                )
            )
        yield from (answer(case, seen) for case in group)


def summarise(answers: Sequence[Answer]) -> dict[str, Any]:
    truths = np.array([answer.case.kind or "" for answer in answers])
    calls, in_frame, angles = (np.array(column) for column in list(zip(*answers, strict=True))[1:])

    def statistics(rows: np.ndarray) -> dict[str, float]:
        figures = {"direction_deg": _mean(angles[rows][~np.isnan(angles[rows])])}
        rows = rows[truths[rows] != ""]
        truth, call = truths[rows], calls[rows]
        right, silent, found = (
            truth == call,
            np.isin(call, ("unsure", NOT_FOUND)),
            call != NOT_FOUND,
        )
        is_out = np.isin(truth[found], ("camera", "out_of_frame"))
        return figures | {
            "right": _mean(right),
            "wrong": _mean(~right & ~silent),
            "unsure": _mean(call == "unsure"),
            "not_found": _mean(~found),
            "person_precision": _mean(right[np.isin(call, ("person", ANOTHER))]),
            "camera_precision": _mean(right[call == "camera"]),
            **{f"{kind}_recall": _mean(right[truth == kind]) for kind in KINDS},
            "out_ap": metrics.average_precision(-in_frame[rows][found], is_out),
        }

    counts = {"cases": len(answers), "cases_not_detected": int((calls == NOT_FOUND).sum())}
    return counts | metrics.summary(statistics, [answer.case.image for answer in answers])


def _overlap(first: Floats | None, second: Floats | None) -> float:
    return 0.0 if first is None or second is None else float(iou(first[None], second[None])[0, 0])


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
