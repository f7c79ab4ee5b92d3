"""Clearing the boresight, and bringing it back. It has no query, so it is measured."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from scipy.spatial.transform import Rotation

from calibration.fastrak.link import Link
from calibration.fastrak.state import UnitState, decimals

Orientations = Callable[[], dict[int, Rotation]]  # polls the unit, and gives them by station
LEAST_JUMP_DEG = 1.0
MARGIN = 3.0  # a jump counts if it is so many times what the receiver turns between other polls


def clear_boresights(link: Link, state: UnitState, poll: Orientations) -> None:
    polls = [poll()]
    stations = sorted(polls[0])
    for command in ("", *(f"b{station}\r" for station in stations), ""):
        link.send(command)
        link.status()
        polls.append(poll())
    for step, station in enumerate(stations, 1):
        turns = [after[station].inv() * before[station] for before, after in pairwise(polls)]
        jump = turns.pop(step)
        usual = max(turn.magnitude() for turn in turns)
        if jump.magnitude() > math.radians(LEAST_JUMP_DEG) + MARGIN * usual:
            state.on_restore(partial(_boresight, link, poll, station, jump))


def _boresight(link: Link, poll: Orientations, station: int, offset: Rotation) -> None:
    """`B` makes the present orientation read as the reference angles of `G`."""
    reference = decimals(link.ask(f"G{station}"))
    wanted = (poll()[station] * offset).as_euler("ZYX", degrees=True)
    link.send(f"G{station},{','.join(f'{angle:.2f}' for angle in wanted)}\r")
    link.send(f"B{station}\r")
    link.send(f"G{station},{','.join(f'{angle:.2f}' for angle in reference)}\r")
    link.status()
