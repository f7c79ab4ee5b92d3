"""Faults that the unit does not report, found by comparing each record with those before it.

A receiver that leaves its hemisphere has its position negated, and a broken one gives random data.
"""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import mul, sub
from typing import NamedTuple

from calibration.fastrak.records import Record

OPPOSITE = -0.9  # the cosine between two positions in a row; no hand moves like that
SMEARED_RECORDS = 4  # the unit's filter, where it is on, spreads the jump over about three
# A hand turns back a few times a second, and random data does so at most records.
REVERSAL_MM, LEAP_DEG = 8.0, 45.0
WINDOW, LEAST_WILD = 16, 7  # records


class Continuity(NamedTuple):
    flipped: bool  # mirrored, if the first record was not; or jumping
    jumping: bool  # at a flip in either direction, or just after one
    erratic: bool  # the station's last records are not those of anything that moves


@dataclass
class _Station:
    position: Sequence[float] = ()
    step: Sequence[float] = ()
    quaternion: Sequence[float] = ()
    mirrored: bool = False
    since_jump: int = SMEARED_RECORDS
    wild: deque[bool] = field(default_factory=lambda: deque(maxlen=WINDOW))


class ContinuityCheck:
    def __init__(self) -> None:
        self._stations: dict[int, _Station] = defaultdict(_Station)

    def update(self, record: Record) -> Continuity:
        state, now = self._stations[record.station], record.position_mm
        state.since_jump += 1
        if now and any(now) and not record.error:
            before, quaternion = state.position, record.quaternion_wxyz or ()
            if _dot(now, before) < OPPOSITE * math.hypot(*now) * math.hypot(*before):
                state.mirrored, state.since_jump = not state.mirrored, 0
            step = tuple(map(sub, now, before))
            closeness = abs(_dot(quaternion, state.quaternion)) if state.quaternion else 1
            has_leapt = closeness < math.cos(math.radians(LEAP_DEG / 2))
            state.wild.append(has_leapt or _dot(step, state.step) < -(REVERSAL_MM**2))
            state.position, state.step, state.quaternion = now, step, quaternion
        jumping = state.since_jump < SMEARED_RECORDS
        return Continuity(state.mirrored or jumping, jumping, sum(state.wild) >= LEAST_WILD)


def _dot(first: Sequence[float], second: Sequence[float]) -> float:
    """Zero while either is still empty."""
    return sum(map(mul, first, second))
