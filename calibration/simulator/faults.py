"""What can be made to go wrong in the virtual lab, and when."""

import math
from collections.abc import Sequence

from models.common.errors import GazelineError

LASTS_S = {
    "bytes": 1.0,  # runs of bytes go missing
    "gap": 0.3,  # no record arrives
    "flip": 0.5,  # station 3 is mirrored
    "error": 0.5,  # station 2 reports a weak signal
    "receiver": math.inf,  # station 4 moves on the hat
    "hat": math.inf,  # the whole hat moves on the head
    "silence": math.inf,  # the serial cable is pulled
    "unplug": math.inf,  # the serial adapter is pulled
}
USUAL_START_S = 3.0


class Faults:
    """From texts such as `flip@2.5`: a kind, and the seconds after `start` at which it comes."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self._zero_s = math.inf
        self._planned = [_parsed(text) for text in texts]

    def start(self, time_s: float) -> None:
        """Only the first call counts."""
        self._zero_s = min(self._zero_s, time_s)

    def active(self, kind: str, time_s: float) -> bool:
        since_s = time_s - self._zero_s
        return any(name == kind and 0 <= since_s - at < LASTS_S[kind] for name, at in self._planned)


def _parsed(text: str) -> tuple[str, float]:
    kind, _, seconds = text.partition("@")
    if kind not in LASTS_S or not (seconds or "0").replace(".", "", 1).isdecimal():
        raise GazelineError(
            f"{text!r} is not a fault. Give one of {', '.join(LASTS_S)}, as in flip or flip@2.5."
        )
    return kind, float(seconds or USUAL_START_S)
