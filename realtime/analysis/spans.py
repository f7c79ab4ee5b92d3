"""Start and end times in the tables that users type."""

import math
import re
from collections.abc import Mapping, Sequence

_STARTS = (
    "start",
    "onset_s",
    "begin_s",
    "start_time",
    "start_time_s",
    "start_sec",
    "start_seconds",
)
_ENDS = ("end", "offset_s", "stop_s", "stop", "end_time", "end_time_s", "end_sec", "end_seconds")
SPAN_ALIASES = dict.fromkeys(_STARTS, "start_s") | dict.fromkeys(_ENDS, "end_s")
# A table is in another unit if it ends this late and this many times later than its video.
LATE_S, LATE_TIMES, MILLISECOND_TIMES = 300, 10, 120


def span_of(row: Mapping[str, str]) -> tuple[float, float]:
    start_s, end_s = seconds_in(row["start_s"]), seconds_in(row["end_s"])
    if end_s <= start_s:
        raise ValueError("end_s must be after start_s")
    return start_s, end_s


def seconds_in(cell: str) -> float:
    """From 75.5, 75,5, 1:15.5 or 0:01:15.5."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"{cell} can be read in two ways; write it with a point or no comma")
    if not re.fullmatch(r"\+?(\d+:){0,2}(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", cell):
        raise ValueError(f"{cell!r} is not a time such as 75.5 or 1:15.5")
    parts = reversed(cell.replace(",", ".").split(":"))
    return math.fsum(float(part) * 60**power for power, part in enumerate(parts))


def with_decimal_points(rows: Sequence[dict[str, str]]) -> None:
    """Where a time such as 0,5 shows that a table's commas are decimal, make them all points."""
    cells = [(row, column) for row in rows for column in ("start_s", "end_s") if column in row]
    if any(re.fullmatch(r"0?,\d+|\d+,(\d\d?|\d{4,})|\d{4,},\d+", row[c]) for row, c in cells):
        for row, column in cells:
            row[column] = row[column].replace(",", ".")


def wrong_unit(spans: Sequence[tuple[float, float]], duration_s: float) -> str | None:
    """If these times cannot be seconds of a video this long: what they probably are."""
    end_s = max((end_s for _, end_s in spans), default=0)
    said = f"the times run to {end_s:g} s, but the video has {duration_s:.1f} s"
    is_whole_minutes = all(time_s % 60 == 0 for span in spans for time_s in span)
    if is_whole_minutes and end_s >= 3600 and end_s > 1.5 * duration_s:
        in_ms = " Or they are milliseconds." * (end_s / 1000 <= 1.5 * duration_s)
        return (
            f"{said}. A spreadsheet has probably taken minutes:seconds for hours:minutes.{in_ms} "
            "Write seconds"
        )
    if end_s > max(LATE_S, LATE_TIMES * duration_s):
        frames = "" if end_s > MILLISECOND_TIMES * duration_s else "frame numbers or "
        return f"{said}. They are probably {frames}milliseconds: write seconds"
    return None
