"""The FASTRAK's side of the protocol: commands in, replies and records out."""

import struct

import numpy as np

from calibration.simulator import room
from calibration.simulator.faults import Faults
from calibration.simulator.people import People
from calibration.simulator.space import Matrix, angles_of, quaternion_of, turns
from calibration.simulator.station import FORMS, LENGTHS, Station

WITH_PARAMETERS = "OHlvxyeNARBbGrIVQTo"
ITEMS = {0, 1, 2, 4, 5, 6, 7, 11, 16, 50, 51, 52, 54, 55, 56, 57, 61}
BAUD_CODES = (24, 48, 96, 192, 384, 576, 1152)
# What others may have saved: a transmitter that hangs upside down, an increment, a small envelope.
SAVED = "".join(f"r{n},0,0,180\rI{n},0.1\rV{n},9,9,9,-9,-9,-9\r" for n in range(1, 5))
FILTER_OFF, FILTER_MEDIUM = [0.0, 1.0, 0.0, 0.0], [0.2, 0.2, 0.8, 0.95]
MISSING, NOT_A_NUMBER, OUT_OF_RANGE, UNKNOWN = -1, -2, -3, -99
NOISE_DEG_PER_MM = 0.15 / 0.8


class _Refused(Exception):
    pass


class Unit:
    """`noise_mm` is the standard deviation on each axis, and `baud` its switches' rate."""

    def __init__(
        self,
        people: People,
        faults: Faults,
        receivers: int = 4,
        noise_mm: float = 0.8,
        baud: int = 115200,
    ) -> None:
        self.faults, self._people, self._receivers, self._noise_mm = (
            faults,
            people,
            receivers,
            noise_mm,
        )
        self._chance = people.conditions.chance(0)
        self._command, self._station, self._was_pressed = "", 0, False
        self.baud, self.eeprom_writes = baud, 0
        self.refused = "e" if self.faults.has("refusal") else ""  # commands, by their letters
        self.lasting_error = "D" if self.faults.has("selftest") else ""  # no command clears it
        self._restart()
        self.receive(SAVED.encode() * self.faults.has("saved"), 0)

    def _restart(self) -> None:
        self.stations = {n: Station() for n in range(1, self._receivers + 1)}
        self.stations[1].values["N"] = room.STYLUS_TIP
        self.binary = self.centimetres = self.streaming = self.suspended = False
        self.filters = dict.fromkeys("vx", FILTER_MEDIUM)
        self.sync, self.button_triggers = 0, True
        self.errors: set[str] = set()  # that stay until they are cleared

    def receive(self, data: bytes, time_s: float) -> bytes:
        replies = b""
        for letter in data.decode("latin-1"):
            if letter not in "\r\n":
                self._command += letter
                if self._command[0] in WITH_PARAMETERS:
                    continue
            command, self._command = self._command, ""
            try:
                replies += self._obey(command, time_s) if command else b""
            except _Refused as code:
                refusal = f"2 E*ERROR*{command}*ERROR* EC{code} *PS 0 *FL 0 *ST 0\r\n"
                replies += refusal.encode("latin-1")
        return replies

    def cycle(self, time_s: float) -> bytes:
        """One measurement: of the next station, if the unit is streaming."""
        pressed = self._people.pressing(time_s)
        if pressed and not self._was_pressed and self.button_triggers:
            self.streaming = False
        self._was_pressed = pressed
        if self.faults.active("latch", time_s):
            self.errors.add("k")
        active = self._active()
        if not (self.streaming and active) or self.suspended or self.sync:
            return b""
        self._station = next((n for n in active if n > self._station), active[0])
        return self._record(self._station, time_s, is_polled=False)

    def _active(self) -> list[int]:
        return [n for n, station in self.stations.items() if station.on]

    def _error(self) -> str:
        return max(self.lasting_error, *self.errors, "")

    def _obey(self, command: str, time_s: float) -> bytes:
        letter = command[0]
        if letter in self.refused:
            raise _Refused(OUT_OF_RANGE)
        if letter == "o":
            code, *form = command[1:].split(",")
            if code not in map(str, BAUD_CODES) or form != ["N", "8", "0"]:
                raise _Refused(OUT_OF_RANGE)
            self.baud = 100 * int(code)
            return b""
        if letter in WITH_PARAMETERS:
            try:
                values = [float(text) if text else None for text in command[1:].split(",")]
            except ValueError:
                raise _Refused(NOT_A_NUMBER) from None
            if letter == "T":
                self.errors -= {chr(int(values[0] or 0))} if values[1:] == [0] else set()
                return b""
            if letter in "vxy":
                reply = self._set_unit(letter, values)
                return f"2 {letter}{reply}\r\n".encode() if reply else b""
            reply = self._set_station(letter, values[0], values[1:], time_s)
            return f"2{command[1]}{letter}{reply}\r\n".encode() if reply else b""
        switches = {"cC": "streaming", "Ff": "binary", "Uu": "centimetres", "\x11\x13": "suspended"}
        if pair := next((pair for pair in switches if letter in pair), None):
            setattr(self, switches[pair], letter == pair[1])
        elif letter == "P":
            return b"".join(self._record(n, time_s) for n in self._active())
        elif letter == "S":
            flags = 0x3F0 | self.binary | self.centimetres << 1 | self.streaming << 3
            name, receivers = "Polhemus Fastrak 3 (simulated)", 2**self._receivers - 1
            error = ord(self._error()) if self._error() else ""
            return f"21S{flags:3X}{error:3} F3{receivers:X}  1.1.7 {name:32}\r\n".encode()
        elif letter in "W\x19":
            self._restart()
        elif letter == "\x0b":
            self.eeprom_writes += 1
        else:
            raise _Refused(UNKNOWN)
        return b""

    def _set_unit(self, letter: str, values: list[float | None]) -> str:
        if values == [None] and letter == "y":
            return str(self.sync)
        if values == [None]:
            return "".join(f"{value:7.3f}" for value in self.filters[letter])
        if letter == "y":
            self.sync = int(values[0] or 0)
        elif len(values) == 1:
            self.filters = dict.fromkeys("vx", FILTER_OFF if values == [2] else FILTER_MEDIUM)
        else:
            self.filters[letter] = _filled(values, self.filters[letter]).tolist()
        return ""

    def _set_station(
        self, letter: str, number: float | None, values: list[float | None], time_s: float
    ) -> str:
        if letter == "l" and not values:
            return "".join(str(int(n in self._active())) for n in range(1, 5))
        if number is None or number not in self.stations:
            raise _Refused(MISSING if number is None else OUT_OF_RANGE)
        station, scale = self.stations[int(number)], self._mm_per_unit()
        match letter, bool(values):
            case "l", _:
                station.on = bool(values[0])
            case "O", False:
                return "".join(f"{item:2d}" for item in station.items)
            case "O", True:
                if not set(values) <= ITEMS:
                    raise _Refused(OUT_OF_RANGE)
                station.items = [int(item or 0) for item in values]
            case "e", True:
                self.button_triggers = bool(values[0])
            case "A", False:
                return "".join(f"{value:7.2f}" for value in station.alignment_mm() / scale)
            case "A", True:
                points = _filled(values, [0, 0, 0, 1, 0, 0, 0, 1, 0]).reshape(3, 3)
                if not station.align(scale * points):
                    raise _Refused(OUT_OF_RANGE)
            case "R", _:
                station.origin_mm, station.alignment = np.zeros(3), np.eye(3)
            case "B", _:
                station.take_boresight(self._sensed(int(number), time_s)[1])
            case "b", _:
                station.boresight = np.eye(3)
            case _, is_set if letter in FORMS:
                scale = scale if letter in LENGTHS else 1
                present = station.values[letter] / scale
                if not is_set:
                    return "".join(format(value, FORMS[letter]) for value in present)
                station.values[letter] = scale * _filled(values, present.tolist())
            case _:
                raise _Refused(MISSING)
        return ""

    def _mm_per_unit(self) -> float:
        return 10.0 if self.centimetres else 25.4

    def _sensed(self, number: int, time_s: float) -> tuple[Matrix, Matrix]:
        """A receiver's place and axes in the transmitter's frame, before any setting."""
        place, axes = self._people.conditions.bent(*self._people.receiver(number, time_s))
        noise = self._chance.normal(0, self._noise_mm, 6)
        if number == 3 and self.faults.active("random", time_s):
            noise = self._chance.uniform(-300, 300, 6)
        place = (place - room.TRANSMITTER) @ room.TRANSMITTER_AXES + noise[:3]
        return place, room.TRANSMITTER_AXES.T @ axes @ turns(*noise[3:] * NOISE_DEG_PER_MM)

    def _record(self, number: int, time_s: float, is_polled: bool = True) -> bytes:
        station, (place, axes) = self.stations[number], self._sensed(number, time_s)
        flips = number == 3 and self.faults.active("flip", time_s)
        if (place @ station.values["H"] < 0) != flips:
            place = -place
        if station.last_mm is not None and self.filters["x"][1] != 1:
            place = station.last_mm + 0.8 * (place - station.last_mm)
        station.last_mm = place
        place, axes = station.reported(place, axes)
        if not (is_polled or station.has_moved_enough(place)):
            return b""
        weak = "k" * (number == 2 and self.faults.active("error", time_s))
        error = station.envelope_error(place, axes) or weak or self._error() or " "
        place, record = place / self._mm_per_unit(), f"0{number}{error}".encode()
        for item in self.stations[number].items:
            plain = item % 50
            if plain == 16:
                record += b" %d" % (number == 1 and self._people.pressing(time_s))
            elif plain < 2:
                record += (b" ", b"\r\n")[plain]
            else:
                values = _values(plain, place, axes)
                form = b"% .5E " if item >= 50 else b"%7.2f" if item < 5 else b"%7.4f"
                record += b"".join(
                    struct.pack("<f", value) if self.binary else form % value for value in values
                )
        return record


def _values(item: int, place: Matrix, axes: Matrix) -> list[float]:
    if item == 4:
        return angles_of(axes)
    return list(place if item == 2 else quaternion_of(axes) if item == 11 else axes[item - 5])


def _filled(values: list[float | None], old: list[float]) -> Matrix:
    """Omitted parameters keep their value."""
    padded = values + [None] * len(old)
    return np.array([b if a is None else a for a, b in zip(padded, old, strict=False)], float)
