"""Running the chooser, which turns what the networks say into each target's probability.

For each of n heads its graph takes `heatmaps` [n, 32, 32], `in_frame` [n], `cues` [n, 7], `heads`
[n, 4], `aspect` [n], `strong` [n], which is 0 for a gaze network of the builtin design and else 1,
and `company` [n, m], the rows of the other heads in its picture, padded with -1. It gives `steered`
[n, 32, 32], and `targets` [n, 3 + m]: the lens, out of frame, elsewhere, then each of `company`.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from models.catalogue import find_model
from models.common.boxes import Floats
from models.cues import directions
from models.design import Design
from models.inference.contracts import Inputs
from models.inference.gaze import GazeModel
from models.inference.heatmaps import likely_points
from models.inference.session import Session
from models.looks import Predictions, company_of

SIDE = 32


class Evidence(NamedTuple):
    """What the networks say about each head of one picture."""

    heatmaps: Floats
    in_frame: Floats
    cues: Floats


class Chooser:
    """For the output of one gaze model. It is tiny, so it runs on one thread of the CPU."""

    def __init__(self, model: str | Path, gaze: GazeModel) -> None:
        self.session = Session(find_model("chooser", model), "chooser", "cpu", 1)
        self._gaze = gaze

    def __call__(self, evidence: Evidence, heads: Floats, aspect: float) -> Predictions:
        steered, targets = self.session.run(None, inputs_for(self._gaze, evidence, heads, aspect))
        # Steering was fitted to our own two networks, and could only blunt a better one's maps.
        is_own = self._gaze.design in (Design.of("builtin"), Design.of("large"))
        heatmaps = steered if is_own else evidence.heatmaps
        in_frame, at_camera = targets[:, 2:].sum(1).clip(0, 1), targets[:, 0]
        where = heatmaps, in_frame, likely_points(heatmaps), directions(evidence.cues)
        return Predictions(*where, at_camera, targets[:, 2], targets[:, 3:])


def inputs_for(gaze: GazeModel, evidence: Evidence, heads: Floats, aspect: float) -> Inputs:
    heatmaps, count = evidence.heatmaps, len(heads)
    if heatmaps.shape[1:] != (SIDE, SIDE):
        small = np.stack(
            [cv2.resize(h, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for h in heatmaps]
        )
        heatmaps = small / small.sum((1, 2), keepdims=True)
    is_weak = gaze.design and gaze.design.network != "large"
    return evidence._replace(heatmaps=heatmaps)._asdict() | {
        "heads": heads,
        "aspect": np.full(count, aspect, np.float32),
        "strong": np.full(count, not is_weak, np.float32),
        "company": company_of(np.array([count])),
    }
