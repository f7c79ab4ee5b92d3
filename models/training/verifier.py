"""Finding the doubtful detections that the direction network's verifier learns from."""

from collections.abc import Sequence
from dataclasses import replace

from models.common.boxes import areas, iou
from models.common.errors import GazelineError
from models.common.terminal import track
from models.data.cases import HeadPhoto, photo_of
from models.evaluation.metrics import MATCH_IOU
from models.inference.detector import BEYOND_DOUBT, LEAST_VERIFIED, HeadDetector

NO_HEAD_IOU = 0.15  # a box between this and a match is neither true nor false
SMALLEST_FALSE_PX = 24  # among people, smaller boxes are often heads that nobody marked


def doubtful_heads(
    photos: Sequence[HeadPhoto], model: str
) -> tuple[list[HeadPhoto], list[HeadPhoto]]:
    """The photos with those doubtful boxes that are heads, and with those that are not."""
    detector = HeadDetector(model)
    heads: list[HeadPhoto] = []
    false_heads: list[HeadPhoto] = []
    for photo in track(photos, "Detecting"):
        boxes, scores = detector.find(image := photo_of(photo), LEAST_VERIFIED, [False], None)
        boxes = boxes[scores < BEYOND_DOUBT]
        overlaps = iou(boxes, photo.heads).max(1, initial=0)
        is_large = areas(boxes) * image.shape[0] * image.shape[1] >= SMALLEST_FALSE_PX**2
        is_false = (overlaps < NO_HEAD_IOU) & (is_large | (len(photo.heads) == 0))
        for found, rows in ((heads, overlaps >= MATCH_IOU), (false_heads, is_false)):
            if rows.any():
                found.append(replace(photo, heads=boxes[rows]))
    if not (heads and false_heads):
        raise GazelineError("The detector must be in doubt about both heads and other things.")
    return heads, false_heads
