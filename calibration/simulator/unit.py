"""The FASTRAK's side of the protocol: commands in, replies and records out."""

import struct
from dataclasses import dataclass, field

import numpy as np

from calibration.simulator import room
from calibration.simulator.faults import Faults
from calibration.simulator.people import People
from calibration.simulator.space import Matrix, angles_of, quaternion_of, turns

WITH_PARAMETERS = "OHlvxyeNARBb"
ITEMS = {0, 1, 2, 4, 5, 6, 7, 11, 16, 50, 51, 52, 54, 55, 56, 57, 61}
FILTER_OFF, FILTER_MEDIUM = [0.0, 1.0, 0.0, 0.0], [0.2, 0.2, 0.8, 0.95]
MISSING, NOT_A_NUMBER, OUT_OF_RANGE, UNKNOWN = -1, -2, -3, -99
NOISE_DEG_PER_MM = 0.15 / 0.8


class _Refused(Exception):
    pass


@dataclass
class Station:
    """As it leaves the factory."""

    on: bool = True
    items: list[int] = field(default_factory=lambda: [2, 4, 1])
    zenith: Matrix = field(default_factory=lambda: np.array([1.0, 0, 0]))
    tip_mm: Matrix = field(default_factory=lambda: np.zeros(3))
    origin_mm: Matrix = field(default_factory=lambda: np.zeros(3))
    alignment: Matrix = field(default_factory=lambda: np.eye(3))
    boresight: Matrix = field(default_factory=lambda: np.eye(3))
    last_mm: Matrix | None = None


class Unit:
    """`noise_mm` is the standard deviation on each axis."""

    def __init__(
        self, people: People, faults: Faults, receivers: int = 4, noise_mm: float = 0.8
    ) -> None:
        self.faults, self._people, self._noise_mm = faults, people, noise_mm
        self._receivers, self._chance = receivers, np.random.default_rng(0)
        self._command, self._station, self._was_pressed = "", 0, False
        self.eeprom_writes = 0
        self._restart()

    def _restart(self) -> None:
        self.stations = {n: Station() for n in range(1, self._receivers + 1)}
        self.stations[1].tip_mm = room.STYLUS_TIP
        self.binary = self.centimetres = self.streaming = self.suspended = False
        self.filters = dict.fromkeys("vx", FILTER_MEDIUM)
        self.sync, self.button_triggers = 0, True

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
        active = self._active()
        if not (self.streaming and active) or self.suspended or self.sync:
            return b""
        self._station = next((n for n in active if n > self._station), active[0])
        return self._record(self._station, time_s)

    def _active(self) -> list[int]:
        return [n for n, station in self.stations.items() if station.on]

    def _obey(self, command: str, time_s: float) -> bytes:
        letter = command[0]
        if letter in WITH_PARAMETERS:
            try:
                values = [float(text) if text else None for text in command[1:].split(",")]
            except ValueError:
                raise _Refused(NOT_A_NUMBER) from None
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
            return f"21S{flags:3X}    F3{receivers:X}  1.1.7 {name:32}\r\n".encode()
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
            case "H", False:
                return "".join(f"{value:7.3f}" for value in station.zenith)
            case "H", True:
                station.zenith = _filled(values, station.zenith.tolist())
            case "e", True:
                self.button_triggers = bool(values[0])
            case "N", True:
                station.tip_mm = scale * _filled(values, (station.tip_mm / scale).tolist())
            case "A", True:
                _align(station, scale * _filled(values, [0, 0, 0, 1, 0, 0, 0, 1, 0]).reshape(3, 3))
            case "R", _:
                station.origin_mm, station.alignment = np.zeros(3), np.eye(3)
            case "B", _:
                axes = self._people.receiver(int(number), time_s)[1]
                station.boresight = axes.T @ room.TRANSMITTER_AXES
            case "b", _:
                station.boresight = np.eye(3)
            case _:
                raise _Refused(MISSING)
        return ""

    def _mm_per_unit(self) -> float:
        return 10.0 if self.centimetres else 25.4

    def _measure(self, number: int, time_s: float) -> tuple[Matrix, Matrix]:
        station, (place, axes) = self.stations[number], self._people.receiver(number, time_s)
        noise = self._chance.normal(0, self._noise_mm, 6)
        place = (place - room.TRANSMITTER) @ room.TRANSMITTER_AXES + noise[:3]
        axes = room.TRANSMITTER_AXES.T @ axes @ turns(*noise[3:] * NOISE_DEG_PER_MM)
        if (place @ station.zenith < 0) != (number == 3 and self.faults.active("flip", time_s)):
            place = -place
        if station.last_mm is not None and self.filters["x"][1] != 1:
            place = station.last_mm + 0.8 * (place - station.last_mm)
        station.last_mm = place
        place = (place + axes @ station.tip_mm - station.origin_mm) @ station.alignment
        return place / self._mm_per_unit(), station.alignment.T @ axes @ station.boresight

    def _record(self, number: int, time_s: float) -> bytes:
        place, axes = self._measure(number, time_s)
        weak = number == 2 and self.faults.active("error", time_s)
        record = f"0{number}{'k' if weak else ' '}".encode()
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


def _align(station: Station, points_mm: Matrix) -> None:
    """To an origin, a point on x and a point towards y, given in the present alignment."""
    x, y = points_mm[1:] - points_mm[0]
    axes = np.column_stack([x, np.cross(np.cross(x, y), x), np.cross(x, y)])
    if not (lengths := np.linalg.norm(axes, axis=0)).all():
        raise _Refused(OUT_OF_RANGE)
    station.origin_mm = station.origin_mm + station.alignment @ points_mm[0]
    station.alignment = station.alignment @ (axes / lengths)
