"""From bytes and the times at which they were read, to samples and the times they were measured.

The unit measures one station every 8.33 ms and sends no time. Bytes can only arrive late, so each
later record gives an upper bound on when an earlier one was measured. The least bound is taken.
"""

import math
from collections import deque
from typing import NamedTuple

from calibration.fastrak.continuity import Continuity, ContinuityCheck
from calibration.fastrak.parser import Parsed, Parser
from calibration.fastrak.records import Layout, Record
from models.common.stored import Stored

RATE_HZ = 120
PERIOD_S = 1 / RATE_HZ
LATENCY_S = 0.004  # from the middle of a measurement to its first byte
BITS_PER_BYTE = 10
HOLD_S = 0.1  # how long a record waits for later ones; several bursts of a USB adapter
DRIFT = 0.002  # how much slower than ours the unit's clock may run


class Format(Stored):
    """How a unit was set to send: all that is needed to read its bytes again."""

    items: dict[int, tuple[int, ...]]  # by station
    binary: bool
    baud: int

    def layouts(self) -> dict[int, Layout]:
        return {n: Layout(items, self.binary, "cm") for n, items in sorted(self.items.items())}


class Sample(NamedTuple):
    time_s: float
    record: Record
    continuity: Continuity

    @property
    def is_faulty(self) -> bool:
        return bool(self.record.error) or self.continuity.erratic


class _Held(NamedTuple):
    found: Parsed
    cycle: int  # measurements since the first, as far as the order of stations tells
    latest_s: float  # it cannot have been measured after this


class Stream:
    """The same bytes and times always give the same samples, so a recording can be replayed."""

    def __init__(self, format: Format) -> None:
        layouts = format.layouts()
        self._order = list(layouts)
        self._transit_s = {
            station: LATENCY_S + layout.size * BITS_PER_BYTE / format.baud
            for station, layout in layouts.items()
        }
        self._parser, self._continuity = Parser(layouts), ContinuityCheck()
        self._held: deque[_Held] = deque()
        self._newest: _Held | None = None
        self._placed: tuple[int, float] | None = None
        self._adrift = False
        self.samples = self.lost = 0

    @property
    def skipped_bytes(self) -> int:
        return self._parser.skipped_bytes

    def feed(self, data: bytes, read_s: float) -> list[Sample]:
        """Samples come out HOLD_S late. Feed no bytes while none come, to get the last of them."""
        for found in self._parser.feed(data):
            station, cycle = found.record.station, 0
            if last := self._newest:
                ahead = self._order.index(station) - self._order.index(last.found.record.station)
                cycle = last.cycle + (ahead - 1) % len(self._order) + 1
            self._newest = _Held(found, cycle, read_s - self._transit_s[station])
            self._held.append(self._newest)
        samples = []
        while self._held and self._held[0].latest_s < read_s - HOLD_S:
            held = self._held.popleft()
            if self._may_be_spliced(held):
                continue
            time_s = self._place(held)
            if self._adrift:
                self.lost += 1
            else:
                record = held.found.record
                samples.append(Sample(time_s, record, self._continuity.update(record)))
        self.samples += len(samples)
        return samples

    def finish(self) -> list[Sample]:
        return self.feed(b"", math.inf)

    def _may_be_spliced(self, held: _Held) -> bool:
        """If the next station is missing with no bytes left over, these may be its values."""
        after = self._held[0] if self._held else None
        return after is not None and after.cycle > held.cycle + 1 and not after.found.after_damage

    def _place(self, held: _Held) -> float:
        bounds = (other.latest_s - (other.cycle - held.cycle) * PERIOD_S for other in self._held)
        time_s = min([held.latest_s, *bounds])
        if self._placed:
            cycle, before_s = self._placed
            expected_s = before_s + (held.cycle - cycle) * PERIOD_S * (1 + DRIFT)
            rounds = (time_s - expected_s) / (len(self._order) * PERIOD_S)
            unseen = int(rounds + math.copysign(0.25, rounds))  # rounds that were lost whole
            self.lost = max(0, self.lost + held.cycle - cycle - 1 + unseen * len(self._order))
            if unseen <= 0:
                time_s = max(min(time_s, expected_s), before_s + 1e-6)
            # Where a backlog has lost records, as in a full buffer, the others' times are unknown.
            self._adrift = (unseen > 0 or self._adrift) and held.latest_s - time_s > HOLD_S
        self._placed = held.cycle, time_s
        return time_s
