"""What can be made to go wrong in the virtual lab, and when."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from calibration.simulator.conditions import Conditions
from models.common.errors import GazelineError

LASTS_S = {
    "bytes": 1.0,  # runs of bytes go missing
    "gap": 0.3,  # no record arrives
    "flip": 0.5,  # station 3 is mirrored
    "error": 0.5,  # station 2 reports a weak signal
    "blink": 0.25,  # the subject's eyes close
    "random": 1.0,  # station 3 gives random data
    "latch": 0.05,  # the unit has an error, whose letter stays until it is cleared
    "receiver": math.inf,  # station 4 moves on the hat
    "hat": math.inf,  # the whole hat moves on the head
    "silence": math.inf,  # the serial cable is pulled
    "unplug": math.inf,  # the serial adapter is pulled
}
USUAL_START_S = 3.0
# These are there from the start: as changes to the lab's conditions, or to the unit.
IN_THE_LAB: dict[str, dict[str, Any]] = {
    "metal": {"metal_mm": 20.0},
    "late": {"delay_s": 0.5},
    "camera": {"camera_turned_deg": (1.5, 0.0, 0.0)},
    "screen": {"screen_moved_mm": (15.0, 0.0, 0.0)},
}
IN_THE_UNIT = ("saved", "selftest", "refusal")
KINDS = (*LASTS_S, *IN_THE_LAB, *IN_THE_UNIT)


class Faults:
    """From texts such as `flip@2.5`: a kind, and the seconds after `start` at which it comes."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self._zero_s, self._chance = math.inf, random.Random(0)
        self._planned = [_parsed(text) for text in texts]

    def start(self, time_s: float) -> None:
        """Only the first call counts."""
        self._zero_s = min(self._zero_s, time_s)

    def has(self, kind: str) -> bool:
        return any(name == kind for name, _ in self._planned)

    def applied_to(self, conditions: Conditions) -> Conditions:
        for kind, _ in self._planned:
            conditions = replace(conditions, **IN_THE_LAB.get(kind, {}))
        return conditions

    def on_the_line(self, data: bytes, time_s: float) -> bytes:
        """What arrives of a record or a reply."""
        if not data or self.active("gap", time_s) or self.active("silence", time_s):
            return b""
        if self.active("bytes", time_s) and self._chance.random() < 0.1:
            start = self._chance.randrange(len(data))
            return data[:start] + data[start + self._chance.randint(1, 20) :]
        return data

    def active(self, kind: str, time_s: float) -> bool:
        since_s = time_s - self._zero_s
        return any(name == kind and 0 <= since_s - at < LASTS_S[kind] for name, at in self._planned)


def _parsed(text: str) -> tuple[str, float]:
    kind, _, seconds = text.partition("@")
    if kind not in KINDS or not (seconds or "0").replace(".", "", 1).isdecimal():
        raise GazelineError(
            f"{text!r} is not a fault. Give one of {', '.join(KINDS)}, as in flip or flip@2.5."
        )
    return kind, float(seconds or USUAL_START_S)
