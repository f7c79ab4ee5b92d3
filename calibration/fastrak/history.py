"""The last seconds of every station, to be read at any moment between samples."""

import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from calibration.fastrak.records import describe_error
from calibration.fastrak.stream import Sample
from calibration.geometry.rigid import Array

KEPT = 2400  # samples of each station: at least 20 seconds


class Readings(NamedTuple):
    """Several stations at one moment."""

    positions_mm: Array
    rotations: Rotation
    error: bool
    flipped: bool
    jumping: bool


def fault_of(sample: Sample) -> str:
    """In words, or empty."""
    if error := sample.record.error:
        return describe_error(error)
    if sample.continuity.erratic:
        return "random data"
    return "hemisphere flip" if sample.continuity.flipped else ""


class History:
    def __init__(self) -> None:
        self._samples: dict[int, deque[Sample]] = defaultdict(lambda: deque(maxlen=KEPT))
        self.pressed_s = -math.inf  # when the stylus's button last went down

    def add(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            earlier = self._samples[sample.record.station]
            if sample.record.button and earlier and not earlier[-1].record.button:
                self.pressed_s = sample.time_s
            earlier.append(sample)

    def newest_s(self, stations: Sequence[int]) -> float:
        """Up to when all these stations are known."""
        kept = (self._samples[station] for station in stations)
        return min(samples[-1].time_s if samples else -math.inf for samples in kept)

    def between(self, station: int, start_s: float, end_s: float) -> list[Sample]:
        return [sample for sample in self._samples[station] if start_s <= sample.time_s < end_s]

    def faults(self, since_s: float) -> list[str]:
        """Each station's since then, in words."""
        found = {
            f"Station {station}: {fault_of(sample)}"
            for station, samples in self._samples.items()
            for sample in takewhile(lambda sample: sample.time_s > since_s, reversed(samples))
            if fault_of(sample)
        }
        return sorted(found)

    def at(self, stations: Sequence[int], time_s: float, max_gap_s: float) -> Readings | None:
        """Each station interpolated to that time, or None if one has a gap there."""
        around, shares = [], []
        for station in stations:
            samples = self._samples[station]
            index = bisect_right(samples, time_s, key=lambda sample: sample.time_s)
            if not 0 < index < len(samples):
                return None
            before, after = samples[index - 1], samples[index]
            if after.time_s - before.time_s > max_gap_s:
                return None
            around += [before, after]
            shares.append([(time_s - before.time_s) / (after.time_s - before.time_s)])
        share = np.array(shares)
        positions = np.array([sample.record.position_mm for sample in around])
        quaternions = np.array([sample.record.quaternion_wxyz for sample in around])
        start, end = quaternions[::2], quaternions[1::2]
        end = np.where((start * end).sum(1, keepdims=True) < 0, -end, end)  # q and -q are one turn
        return Readings(
            positions[::2] + share * (positions[1::2] - positions[::2]),
            Rotation.from_quat(start + share * (end - start), scalar_first=True),
            any(sample.is_faulty for sample in around),
            any(sample.continuity.flipped for sample in around),
            any(sample.continuity.jumping for sample in around),
        )
