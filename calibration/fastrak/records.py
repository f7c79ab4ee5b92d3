"""The layout of a data record, and the values in one."""

import math
import re
import struct
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from models.common.errors import GazelineError

Units = Literal["cm", "in"]
STATIONS = (1, 2, 3, 4)
SPACE, NEWLINE, POSITION, MOVEMENT, ANGLES, QUATERNION, BUTTON = 0, 1, 2, 3, 4, 11, 16
MATRIX_ROWS = (5, 6, 7)
EXTENDED = 50  # added to an item, for more digits in ASCII
COUNTS = {POSITION: 3, MOVEMENT: 3, ANGLES: 3, QUATERNION: 4} | dict.fromkeys(MATRIX_ROWS, 3)
HEADER = re.compile(rb"0([1-4])([ A-Za-z])")
HEADER_BYTES = 3
MM_PER = {"cm": 10.0, "in": 25.4}
REACH_MM = 8000.0  # beyond any transmitter
UNIT_TOLERANCE = 0.01
FAULTS = {
    "ABCDEFGHIJKL": "linearity",
    "TUVWXYZ": "PROM or characterisation",
    "abcdefg": "self-calibration",
    "j": "signal saturated",
    "k": "signal weak",
    "l": "no signal",
    "mw": "EEPROM",
    "s": "position reset",
    "tu": "compensation",
    "v": "no video sync",
    "xy": "outside the envelope",
}
HARDWARE_ERRORS = "ABCDEFGHIJKLTUVWXYZabcdefgmtvw"  # no change of a receiver's place ends these


class Record(NamedTuple):
    """One measurement. What the output list leaves out is None."""

    station: int
    position_mm: tuple[float, ...] | None
    quaternion_wxyz: tuple[float, ...] | None  # turns the receiver's axes to the transmitter's
    button: bool | None
    error: str | None  # the unit's error letter


def describe_error(letter: str) -> str:
    meaning = next((words for letters, words in FAULTS.items() if letter in letters), "unknown")
    return f"error {letter} ({meaning})"


class Layout:
    """An output list, as a pattern that fixes the column of every sign, point and space."""

    def __init__(self, items: Sequence[int], binary: bool, units: Units) -> None:
        self._items, self._binary, self._scale = tuple(items), binary, MM_PER[units]
        parts = [_part(item, binary) for item in items]
        if not {item % EXTENDED for item in items} & COUNTS.keys():
            raise GazelineError("The output list has no position or orientation in it.")
        groups = b"".join(b"(%s)" % pattern for pattern, _ in parts)
        self.pattern = re.compile(HEADER.pattern + groups, re.DOTALL)
        self.size = HEADER_BYTES + sum(size for _, size in parts)

    def read(self, match: re.Match[bytes]) -> Record | None:
        """None if the values cannot be those of one measurement."""
        station, error, *fields = match.groups()
        values: dict[int, tuple[float, ...]] = {}
        button = None
        for item, field in zip(self._items, fields, strict=True):
            if item % EXTENDED == BUTTON:
                button = field.endswith(b"1")
            elif count := COUNTS.get(item % EXTENDED):
                numbers = self._numbers(field, count)
                # An item that is listed twice serves as the checksum that records lack.
                if numbers is None or values.setdefault(item, numbers) != numbers:
                    return None
        values = {item % EXTENDED: numbers for item, numbers in sorted(values.items())}
        position = tuple(round(self._scale * x, 4) + 0.0 for x in values.get(POSITION, ()))
        directions = (values[item] for item in (QUATERNION, *MATRIX_ROWS) if item in values)
        if (
            math.hypot(*position) > REACH_MM
            or any(abs(math.hypot(*unit) - 1) > UNIT_TOLERANCE for unit in directions)
            or any(abs(angle) > 180.01 for angle in values.get(ANGLES, ()))
        ):
            return None
        try:
            quaternion = _quaternion(values)
        except ValueError:  # rows that are no rotation
            return None
        letter = error.decode().strip()
        return Record(int(station), position or None, quaternion, button, letter or None)

    def _numbers(self, field: bytes, count: int) -> tuple[float, ...] | None:
        if self._binary:
            numbers = struct.unpack(f"<{count}f", field)
            return numbers if all(map(math.isfinite, numbers)) else None
        width = len(field) // count  # fields touch, so they are cut by width
        return tuple(float(field[at : at + width]) + 0.0 for at in range(0, len(field), width))


def _quaternion(values: dict[int, tuple[float, ...]]) -> tuple[float, ...] | None:
    if QUATERNION in values:
        return values[QUATERNION]
    if ANGLES in values:
        rotation = Rotation.from_euler("ZYX", values[ANGLES], degrees=True)
    elif all(row in values for row in MATRIX_ROWS):
        rotation = Rotation.from_matrix([values[row] for row in MATRIX_ROWS])
    else:
        return None
    return tuple(np.round(rotation.as_quat(scalar_first=True), 6).tolist())


def _part(item: int, binary: bool) -> tuple[bytes, int]:
    """An item's pattern, and its greatest length."""
    plain = item - EXTENDED if item >= EXTENDED else item
    if plain == SPACE:
        return b" ", 1
    if plain == NEWLINE:
        return rb"\r\n" if binary else rb"\r?\n", 2
    if plain == BUTTON:  # the manual and other drivers disagree on its width
        return (rb" ?[01]", 2) if item == plain else (rb" {0,2}[01]", 3)
    if plain not in COUNTS or (binary and item != plain):
        raise GazelineError(
            f"Item {item} cannot be read. Use 0 to 7, 11 and 16, or in ASCII those plus 50."
        )
    if binary:
        number, width = rb".{4}", 4
    elif item != plain:
        number, width = rb"[ -]\d\.\d{5}E[+-]\d\d ", 13
    elif item in (POSITION, MOVEMENT, ANGLES):
        number, width = rb"(?:  [ -]| [ -]\d|[ -]\d\d)\d\.\d\d", 7
    else:
        number, width = rb"[ -]\d\.\d{4}", 7
    return b"(?:%s){%d}" % (number, COUNTS[plain]), width * COUNTS[plain]
