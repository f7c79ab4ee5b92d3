"""Labels against what the virtual subject really did."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.simulator.people import Truth

TRUTH = "simulator-truth.csv"
VERSION = 1


class Score(NamedTuple):
    """Over the valid frames."""

    frames: int
    gaze_rms_deg: float
    gaze_worst_deg: float
    eye_rms_mm: float
    eye_worst_mm: float


def save_truth(run: Path, first_frame: int, truths: Sequence[Truth]) -> None:
    with (run / TRUTH).open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["frame", *Truth._fields, "version"])
        table.writerows([frame, *row, VERSION] for frame, row in enumerate(truths, first_frame))


def score(folder: Path) -> Score | None:
    """From the files alone. A run that was killed has left no truth, and is passed over."""
    truths = {
        (path.parent.name, row["frame"]): row
        for path in folder.glob(f"*/{TRUTH}")
        for row in _rows(path)
    }
    pairs = [
        [[row[name] for name in Truth._fields] for row in (label, truth)]
        for label in _rows(folder / "labels.csv")
        if label["valid"] == "1"
        if (truth := truths.get((label["image"].partition("/")[0], label["frame"])))
    ]
    if not pairs:
        return None
    values = np.array(pairs, float)
    yaw, pitch = np.radians(values[..., 0]), np.radians(values[..., 1])
    cosines = np.sin(pitch).prod(1) + np.cos(pitch).prod(1) * np.cos(yaw[:, 0] - yaw[:, 1])
    gaze = np.degrees(np.arccos(cosines.clip(max=1)))
    eye = np.linalg.norm(values[:, 0, 2:] - values[:, 1, 2:], axis=1)
    figures = [x for errors in (gaze, eye) for x in (np.sqrt(np.mean(errors**2)), errors.max())]
    return Score(len(pairs), *(round(float(x), 3) for x in figures))


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
