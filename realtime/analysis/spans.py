"""Start and end times in the tables that users type."""

import math
import re
from collections.abc import Mapping

SPAN_ALIASES = dict.fromkeys(("start", "onset_s", "begin_s"), "start_s") | dict.fromkeys(
    ("end", "offset_s", "stop_s"), "end_s"
)


def span_of(row: Mapping[str, str]) -> tuple[float, float]:
    start_s, end_s = _seconds(row["start_s"]), _seconds(row["end_s"])
    if end_s <= start_s:
        raise ValueError("end_s must be after start_s")
    return start_s, end_s


def _seconds(cell: str) -> float:
    """From 75.5, 75,5, 1:15.5 or 0:01:15.5."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"{cell} can be read in two ways; write it with a point or no comma")
    if not re.fullmatch(r"\+?(\d+:){0,2}(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", cell):
        raise ValueError(f"{cell!r} is not a time such as 75.5 or 1:15.5")
    parts = reversed(cell.replace(",", ".").split(":"))
    return math.fsum(float(part) * 60**power for power, part in enumerate(parts))
