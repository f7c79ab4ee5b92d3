"""Sheets of the best and worst cases: labels in green, the model's answer in orange."""

from collections.abc import Sequence
from pathlib import Path

import cv2

from models.common.drawing import (
    PALETTE,
    draw_head,
    draw_sight,
    draw_text,
    fitted,
    pixel,
    sheet,
    tint,
)
from models.common.images import Image, write_image
from models.data.cases import photo_of
from models.evaluation.gaze import Outcome
from models.evaluation.heads import Finding
from models.inference.gaze import Estimator

COUNT, COLUMNS, TILE = 20, 5, (320, 260)
LABEL, ANSWER = (80, 255, 80), PALETTE[0]


def draw_gaze(estimator: Estimator, outcomes: Sequence[Outcome], folder: Path) -> None:
    ranked = sorted((o for o in outcomes if o.case.in_frame), key=lambda outcome: outcome.dist)
    for name, order in (("best", ranked), ("worst", ranked[::-1])):
        _write(folder, name, [_gaze_tile(estimator, outcome) for outcome in order[:COUNT]])


def draw_heads(findings: Sequence[Finding], complete: bool, folder: Path) -> None:
    ranked = sorted(findings, key=lambda finding: finding.mistakes(complete))
    for name, order in (("best", ranked), ("worst", ranked[::-1])):
        _write(folder, name, [_heads_tile(finding) for finding in order[:COUNT]])


def _write(folder: Path, name: str, tiles: list[Image]) -> None:
    if tiles:
        write_image(folder / f"{name}.jpg", sheet(tiles, COLUMNS))


def _gaze_tile(estimator: Estimator, outcome: Outcome) -> Image:
    case, image = outcome.case, photo_of(outcome.case)
    tile = fitted(image, *TILE)
    heatmaps, *_ = estimator(image, case.head[None])
    tint(tile, [(heatmaps[0], ANSWER)])
    draw_head(tile, case.head, ANSWER)
    draw_sight(tile, case.head, outcome.point, ANSWER)
    for label in case.gaze:
        cv2.circle(tile, pixel(tile, label), 4, LABEL, -1, cv2.LINE_AA)
    draw_text(tile, f"{outcome.dist:.2f} {case.image.name}", (0, tile.shape[0]))
    return tile


def _heads_tile(finding: Finding) -> Image:
    tile = fitted(photo_of(finding.photo), *TILE)
    for boxes, colour in ((finding.photo.heads, LABEL), (finding.found.boxes, ANSWER)):
        for box in boxes:
            draw_head(tile, box, colour)
    draw_text(tile, finding.photo.image.name, (0, tile.shape[0]))
    return tile
