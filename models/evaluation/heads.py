"""Scoring a head detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.common.terminal import track
from models.data.cases import HeadPhoto, photo_of
from models.evaluation import metrics
from models.inference.detector import HeadDetector, Heads


@dataclass(frozen=True, eq=False)
class Finding:
    photo: HeadPhoto
    found: Heads
    correct: np.ndarray  # per detection

    def mistakes(self, complete: bool) -> int:
        missed = len(self.photo.heads) - self.correct.sum()
        return int(missed + complete * (~self.correct).sum())


def run_photos(
    detector: HeadDetector, photos: Sequence[HeadPhoto], threshold: float
) -> list[Finding]:
    findings = []
    for photo in track(photos, "Detecting"):
        found = detector(photo_of(photo), threshold)
        findings.append(Finding(photo, found, metrics.match(found.boxes, photo.heads) >= 0))
    return findings


def summarise(findings: Sequence[Finding], complete: bool) -> dict[str, Any]:
    """Unless the labels are `complete`, an unlabelled head is no error, so only recall is known."""
    labelled = np.array([len(finding.photo.heads) for finding in findings])
    scores = np.concatenate([finding.found.scores for finding in findings])
    correct = np.concatenate([finding.correct for finding in findings])
    owner = np.arange(len(findings)).repeat([len(finding.correct) for finding in findings])

    def statistics(rows: np.ndarray) -> dict[str, float]:
        times = np.bincount(rows, minlength=len(findings))[owner]
        hits, total = correct.repeat(times), labelled[rows].sum()
        return {
            "ap50": metrics.detection_ap(scores.repeat(times), hits, total) if complete else np.nan,
            "recall": hits.sum() / total if total else np.nan,
            "precision": hits.mean() if complete and len(hits) else np.nan,
        }

    counts = {"photos": len(findings), "heads": int(labelled.sum())}
    return counts | metrics.summary(statistics, [finding.photo.image for finding in findings])
