"""The unit's settings: read, changed, read back, and at the end put back as they were found."""

import logging
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from calibration.fastrak.link import Link, Refusal
from models.common.errors import GazelineError

log = logging.getLogger(__name__)

Values = Sequence[float]


def decimals(reply: str) -> list[float]:
    return [float(number) for number in re.findall(r"-?\d*\.\d+", reply)]


def _integers(reply: str) -> list[float]:
    """Of two columns each, which touch."""
    fields = (reply[at : at + 2].strip() for at in range(0, len(reply), 2))
    return [int(field) for field in fields if field.isdecimal()]


def _direction(vector: Values) -> Values:
    """Free of length, which the unit may change."""
    return list(np.divide(vector, np.linalg.norm(vector) or 1))


def _axes(points: Values) -> Values:
    origin, on_x, towards_y = np.reshape(points, (3, 3))
    return [*origin, *_direction(on_x - origin), *_direction(towards_y - origin)]


class Setting(NamedTuple):
    """One that is read back by its command with no values. Lengths are in centimetres."""

    name: str
    letter: str
    length: int | None  # of the list in its reply
    is_essential: bool = True  # if not, a refusal is reported and the work goes on
    parse: Callable[[str], list[float]] = decimals
    effect: Callable[[Values], Values] = list  # the part of the values that changes a reading


SYNC = Setting("synchronisation", "y", 1, parse=_integers)
ATTITUDE_FILTER = Setting("attitude filter", "v", 4, effect=lambda values: values[1:2])
POSITION_FILTER = Setting("position filter", "x", 4, effect=lambda values: values[1:2])
ALIGNMENT = Setting("alignment", "A", 9, effect=_axes)
MOUNTING = Setting("mounting frame", "r", 3)
HEMISPHERE = Setting("hemisphere", "H", 3, effect=_direction)
INCREMENT = Setting("increment", "I", 1)
OUTPUT_LIST = Setting("output list", "O", None, parse=_integers)
# A tip offset that stays is absorbed by the pivot calibration, and an envelope flags its samples.
TIP = Setting("tip offset", "N", 3, is_essential=False)
POSITION_ENVELOPE = Setting("position envelope", "V", 6, is_essential=False)
ANGLE_ENVELOPE = Setting("angle envelope", "Q", 6, is_essential=False)

UNALIGNED = (0, 0, 0, 200, 0, 0, 0, 200, 0)
FACTORY: dict[Setting, Values] = {
    ALIGNMENT: UNALIGNED,
    MOUNTING: (0, 0, 0),
    TIP: (0, 0, 0),  # but for a stylus, whose tip the rig file holds
    INCREMENT: (0,),
    POSITION_ENVELOPE: (200, 200, 200, -200, -200, -200),
    ANGLE_ENVELOPE: (180, 90, 180, -180, -90, -180),
}
FILTER_OFF = (0, 1, 0, 0)
TOLERANCE = 0.006  # replies have two or three decimals


class UnitState:
    """Each change notes how to undo it before it is made, so `restore` works at any moment."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._undo: list[Callable[[], None]] = []

    def on_restore(self, step: Callable[[], None]) -> None:
        self._undo.append(step)

    def send(self, commands: Sequence[str], undo: Sequence[str]) -> None:
        """Raises Refusal, after which there is nothing to undo."""
        self.on_restore(lambda: self._send(undo))
        try:
            self._send(commands)
        except Refusal:
            self._undo.pop()
            raise

    def apply(self, wanted: dict[Setting, Values], station: int | None = None) -> None:
        """All are read before any is changed, as one setting can alter how another reads."""
        where = "" if station is None else str(station)
        found = {setting: self._read(setting, where) for setting in wanted}
        for setting, values in wanted.items():
            if (before := found[setting]) is None or _agree(setting, before, values):
                continue
            try:
                self.send(_commands(setting, where, values), _commands(setting, where, before))
            except Refusal as refusal:
                _report(setting, refusal)
                continue
            if (now := self._read(setting, where)) is not None and not _agree(setting, now, values):
                raise GazelineError(
                    f"The FASTRAK did not take its {setting.name}: {now}, not {list(values)}."
                )

    def restore(self) -> None:
        """Undo every change, the last first. A refusal is reported, and stops nothing."""
        while self._undo:
            try:
                self._undo.pop()()
            except Refusal as refusal:
                log.warning("%s That setting is not as it was: restart the unit.", refusal)

    def _send(self, commands: Sequence[str]) -> None:
        for command in commands:
            self._link.send(command)
        self._link.status()

    def _read(self, setting: Setting, where: str) -> Values | None:
        try:
            reply = self._link.ask(setting.letter + where)
            values = setting.parse(reply)
            if setting.length not in (None, len(values)):
                raise Refusal(f"The FASTRAK's reply {reply!r} cannot be read.")
        except Refusal as refusal:
            _report(setting, refusal)
            return None
        return values


def _agree(setting: Setting, first: Values, second: Values) -> bool:
    one, other = setting.effect(first), setting.effect(second)
    return len(one) == len(other) and np.allclose(one, other, rtol=0, atol=TOLERANCE)


def _commands(setting: Setting, where: str, values: Values) -> list[str]:
    fields = [f"{round(value, 3) + 0:g}" for value in values]
    if setting in (ATTITUDE_FILTER, POSITION_FILTER) and _agree(setting, values, FILTER_OFF):
        fields = ["", "1"]  # the other three may not be set to zero
    command = f"{setting.letter}{','.join([where, *fields] if where else fields)}\r"
    if setting is ALIGNMENT:  # alignments add up, so the present one is cleared first
        return [f"R{where}\r", *[command] * (not _agree(setting, values, UNALIGNED))]
    return [command]


def _report(setting: Setting, refusal: Refusal) -> None:
    if setting.is_essential:
        raise GazelineError(f"{refusal} Its {setting.name} must be set.") from refusal
    log.warning("%s Its %s stays as it is.", refusal, setting.name)
