"""How late the camera's frames are, from one motion seen by both the camera and the tracker."""

from collections.abc import Sequence

import cv2
import numpy as np

from calibration.geometry.rigid import Array, rms
from models.common.errors import GazelineError
from models.common.images import Image, resize
from models.common.stored import Stored

# The search is much wider than what is accepted, so that a delay beyond that is seen as such.
SEARCH_S = (-0.5, 3.0)
ACCEPTED_S = (-0.04, 1.0)
COARSE_S, FINE_S, FINE_REACH_S = 0.005, 0.0005, 0.1
FIRST_RELEASE_EDGES_MS = (-50.0, 399.5)  # the ends of its search; results are now whole numbers
LEAST_CORRELATION = 0.8
LEAST_LEAD = 1.5  # how many times the best peak's unexplained variance a second peak must leave
LEAST_SAMPLES = 30
MOST_ERROR_MS = 20.0
WIDTH = 160
GRAIN = 10  # grey levels of change that are put down to noise


class Delay(Stored):
    delay_ms: float  # from the middle of the exposure until Gazeline has the frame
    error_ms: float  # from the fit's residual, and from how its two halves differ
    correlation: float

    @property
    def is_at_edge(self) -> bool:
        """Whether an earlier release stored the end of its search, which is no measurement."""
        return self.delay_ms in FIRST_RELEASE_EDGES_MS and self.correlation < 1  # 1 is a given one


def thumbnail(image: Image) -> Image:
    small = resize(image, WIDTH, round(WIDTH * image.shape[0] / image.shape[1]))
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)


def moving_column(thumbnails: Sequence[Image]) -> Array:
    """The centroid's x of what differs from the median picture; NaN where it is no hand.

    Unlike optical flow, background subtraction works however far the hand moves between frames.
    """
    if not thumbnails:
        return np.empty(0)
    pictures = np.array(thumbnails, np.float32)
    change = pictures - np.median(pictures, axis=0)
    change -= np.median(change, axis=(1, 2), keepdims=True)  # flicker and automatic exposure
    columns = (np.abs(change) - GRAIN).clip(0).sum(1)
    amounts = columns.sum(1)
    usual = np.median(amounts)
    is_seen = (amounts > usual / 10) & (amounts < 3 * usual)  # more is not the hand alone
    return np.where(is_seen, columns @ np.arange(WIDTH) / np.maximum(amounts, 1e-9), np.nan)


def fit_delay(frames_s: Array, seen_px: Array, samples_s: Array, tracked_px: Array) -> Delay:
    """The peak of the cross-correlation between two accounts of the hand's x in the picture.

    `seen_px` is the camera's, at the frames' arrivals `frames_s`, and may hold NaN.
    `tracked_px` is the tracker's, at `samples_s`.
    """
    if min(len(frames_s), len(samples_s)) < LEAST_SAMPLES:
        raise GazelineError("There were too few frames or samples to measure the delay.")
    is_seen = ~np.isnan(seen_px)
    frames_s, seen_px = frames_s[is_seen], seen_px[is_seen]

    def tracked(delays_s: Array) -> Array:
        return np.interp(frames_s - delays_s[:, None], samples_s, tracked_px)

    coarse_s = np.arange(*SEARCH_S, COARSE_S)
    scores = _correlations(tracked(coarse_s), seen_px)
    peak_s = coarse_s[scores.argmax()]
    _check_peak(scores, coarse_s)

    fine_s = peak_s + np.arange(-FINE_REACH_S, FINE_REACH_S, FINE_S)
    paths = tracked(fine_s)
    # The centroid is a smooth function of the hand's place, but not a straight one.
    powers = np.polynomial.polynomial.polyvander((paths - paths.mean()) / paths.std(), 3)
    fits = np.einsum("dfp,dp->df", powers, np.linalg.pinv(powers) @ seen_px)
    squares = np.square(fits - seen_px)
    best = int(squares.sum(1).argmin())
    if best in (0, len(fine_s) - 1) or (error_ms := _error_ms(fits, squares, best)) > MOST_ERROR_MS:
        raise GazelineError("The waving was too slow to time. Wave about once a second, and wider.")
    if not ACCEPTED_S[0] <= fine_s[best] <= ACCEPTED_S[1]:
        raise GazelineError(
            f"Frames seem to come {1000 * fine_s[best]:.0f} ms late, and 0 to "
            f"{1000 * ACCEPTED_S[1]:.0f} can be used. Use a camera or a stream with less delay."
        )
    return Delay(delay_ms=round(1000 * fine_s[best]), error_ms=error_ms, correlation=scores.max())


def _correlations(paths: Array, seen_px: Array) -> Array:
    if len(seen_px) < LEAST_SAMPLES:
        return np.zeros(len(paths))
    paths, seen_px = paths - paths.mean(1, keepdims=True), seen_px - seen_px.mean()
    sizes = np.linalg.norm(paths, axis=1) * np.linalg.norm(seen_px)
    return paths @ seen_px / np.maximum(sizes, 1e-12)


def _check_peak(scores: Array, delays_s: Array) -> None:
    best, best_s = scores.max(), delays_s[scores.argmax()]
    if best < LEAST_CORRELATION:
        raise GazelineError(
            f"The picture did not follow the stylus (correlation {best:.2f}). "
            "Keep your hand in view, and everything else still."
        )
    peaks = np.flatnonzero(np.diff(np.sign(np.diff(scores))) < 0) + 1
    rival = scores[peaks][np.abs(delays_s[peaks] - best_s) > FINE_REACH_S].max(initial=0)
    if 1 - rival**2 < LEAST_LEAD * (1 - best**2) + 0.01:
        raise GazelineError(
            "One wave was too like the next to tell them apart. Vary the pace, and stop when told."
        )


def _error_ms(fits: Array, squares: Array, best: int) -> float:
    speed_px_s = np.linalg.norm(fits[best + 1] - fits[best - 1]) / (2 * FINE_S)
    from_noise_s = rms(np.sqrt(squares[best])) / max(speed_px_s, 1e-9)
    first, second = (half.sum(1).argmin() for half in np.array_split(squares, 2, axis=1))
    return 1000 * float(np.hypot(from_noise_s, (first - second) * FINE_S / 2))
