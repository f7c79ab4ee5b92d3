"""Noticing that a receiver has left its hemisphere, which negates its position with no warning."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from calibration.fastrak.records import Record

OPPOSITE = -0.9  # the cosine between two positions in a row; no hand moves like that
SMEARED_RECORDS = 4  # the unit's filter, where it is on, spreads the jump over about three


class Flip(NamedTuple):
    flipped: bool  # mirrored, if the first record was not; or jumping
    jumping: bool  # at a flip in either direction, or just after one


@dataclass
class _Station:
    position: tuple[float, ...] | None = None
    mirrored: bool = False
    since_jump: int = SMEARED_RECORDS


class FlipWatch:
    def __init__(self) -> None:
        self._stations: dict[int, _Station] = defaultdict(_Station)

    def update(self, record: Record) -> Flip:
        state, now = self._stations[record.station], record.position_mm
        state.since_jump += 1
        if now and any(now) and not record.error:
            if before := state.position:
                dot = sum(a * b for a, b in zip(now, before, strict=True))
                if dot < OPPOSITE * math.hypot(*now) * math.hypot(*before):
                    state.mirrored, state.since_jump = not state.mirrored, 0
            state.position = now
        jumping = state.since_jump < SMEARED_RECORDS
        return Flip(state.mirrored or jumping, jumping)
