"""The stations as a table, for the terminal."""

from collections.abc import Iterable

from rich import box
from rich.table import Column, Table
from scipy.spatial.transform import Rotation

from calibration.fastrak.history import History, fault_of
from calibration.fastrak.stream import Stream

HEADINGS = ("Station", "x mm", "y mm", "z mm", "Azim.", "Elev.", "Roll", "Hz")


def station_table(stations: Iterable[int], history: History, stream: Stream) -> Table:
    counts = f"{stream.samples} samples, {stream.lost} lost, {stream.skipped_bytes} bytes skipped"
    headings = (Column(text, justify="right", min_width=4) for text in HEADINGS)
    table = Table(*headings, "State", caption=counts, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for station in stations:
        newest_s = history.newest_s([station])
        if not (recent := history.between(station, newest_s - 1, newest_s + 1)):
            table.add_row(str(station))
            continue
        record, span_s = recent[-1].record, newest_s - recent[0].time_s
        rotation = Rotation.from_quat(record.quaternion_wxyz, scalar_first=True)
        numbers = (*(record.position_mm or ()), *rotation.as_euler("ZYX", degrees=True))
        rate = f"{(len(recent) - 1) / span_s:.0f}" if span_s else ""
        state = fault_of(recent[-1]) or ("button" if record.button else "good")
        table.add_row(str(station), *(f"{x:.1f}" for x in numbers), rate, state)
    return table
