"""How late the camera's frames are, from one motion seen by both the camera and the tracker."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from calibration.geometry.rigid import Array
from models.common.errors import GazelineError
from models.common.images import Image, resize
from models.common.stored import Stored

CANDIDATES_S = np.arange(-0.05, 0.4, 0.0005)
LEAST_CORRELATION = 0.8
LEAST_SAMPLES = 30
WIDTH = 160


class Delay(Stored):
    delay_ms: float  # from the middle of the exposure until Gazeline has the frame
    error_ms: float  # half the difference between the two halves of the measurement
    correlation: float


def thumbnail(image: Image) -> Image:
    small = resize(image, WIDTH, round(WIDTH * image.shape[0] / image.shape[1]))
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)


def sideways_flow(thumbnails: Sequence[Image]) -> Array:
    """The mean motion to the right from each picture to the next."""
    flows = []
    for before, after in pairwise(thumbnails):
        flow = np.zeros((*before.shape, 2), np.float32)
        cv2.calcOpticalFlowFarneback(before, after, flow, 0.5, 3, 15, 2, 5, 1.1, 0)
        # Weighted by change, as the flow of a blank wall is noise.
        flows.append(np.average(flow[..., 0], weights=cv2.absdiff(before, after) ** 2.0 + 1e-9))
    return np.array(flows)


def fit_delay(frames_s: Array, flow: Array, samples_s: Array, across_px: Array) -> Delay:
    """`across_px` is where in the picture the tracker puts the moving thing, at `samples_s`."""
    if min(len(flow), len(samples_s)) < LEAST_SAMPLES:
        raise GazelineError("There were too few frames or samples to measure the delay.")
    moves = np.diff(np.interp(frames_s - CANDIDATES_S[:, None], samples_s, across_px))

    def best(part: slice) -> tuple[float, float]:
        seen, tracked = flow[part], moves[:, part]
        sizes = np.linalg.norm(tracked, axis=1) * np.linalg.norm(seen)
        scores = tracked @ seen / np.maximum(sizes, 1e-12)
        return 1000 * float(CANDIDATES_S[scores.argmax()]), float(scores.max())

    delay_ms, correlation = best(slice(None))
    if correlation < LEAST_CORRELATION:
        raise GazelineError(
            f"The picture did not follow the stylus (correlation {correlation:.2f}). "
            "Keep your hand in view, and everything else still."
        )
    half = len(flow) // 2
    error_ms = abs(best(slice(half))[0] - best(slice(half, None))[0]) / 2
    return Delay(delay_ms=round(delay_ms, 1), error_ms=error_ms, correlation=correlation)
