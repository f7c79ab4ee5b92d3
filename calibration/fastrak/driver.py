"""A FASTRAK, set up from whatever state it was left in. Nothing is saved to its EEPROM."""

import logging
import re
import time
from collections.abc import Generator, Sequence
from contextlib import suppress

from calibration.fastrak.link import REPLY_S, SELF_TEST_S, Link
from calibration.fastrak.parser import Parser
from calibration.fastrak.records import BUTTON, NEWLINE, POSITION, QUATERNION, STATIONS, meaning_of
from calibration.fastrak.stream import BITS_PER_BYTE, RATE_HZ, Format
from calibration.settings import STYLUS, TrackerSettings
from models.common.errors import GazelineError

log = logging.getLogger(__name__)

SILENCE_S = 5.0


class Fastrak:
    """`stations` must all have a receiver; None takes those that do."""

    def __init__(
        self,
        settings: TrackerSettings,
        stations: Sequence[int] | None = None,
        patience_s: float = SELF_TEST_S,
    ) -> None:
        if not settings.port:
            raise GazelineError("Name the FASTRAK's serial port with --port, such as /dev/ttyUSB0.")
        self._settings, self._link = settings, Link(settings.port)
        try:
            baud = self._link.find_baud(settings.baud, patience_s)
            self._check_speed(self._format(stations or STATIONS, baud))
            self._link.send("F")  # how replies look in binary mode is not documented
            self.format = self._format(self._switch_on(stations), baud)
            self._configure()
            self._try_records()
        except BaseException:
            self._link.close()
            raise
        log.info("FASTRAK %s at %d baud, stations %s", self.firmware, baud, [*self.format.items])

    def chunks(self) -> Generator[bytes, None, None]:
        """Start the stream, and yield its bytes as they come; empty ones while there are none."""
        heard_s = time.monotonic()
        try:
            self._link.send("C")
            while True:
                if data := self._link.read():
                    heard_s = time.monotonic()
                elif time.monotonic() - heard_s > SILENCE_S:
                    raise GazelineError("The FASTRAK fell silent: check its cable and power.")
                yield data
        except OSError as error:
            raise GazelineError(f"The FASTRAK's port {self._link.port} has gone.") from error

    def close(self) -> None:
        """Leave the unit quiet and in ASCII, as other programs expect to find it."""
        with suppress(OSError):
            self._link.send("c")
            self._link.send("F")
            self._link.drain()
        self._link.close()

    def _format(self, stations: Sequence[int], baud: int) -> Format:
        values = [POSITION, QUATERNION] + [POSITION] * self._settings.repeat_position
        items = {n: (*values, *[BUTTON] * (n == STYLUS), NEWLINE) for n in sorted(stations)}
        return Format(items=items, binary=self._settings.binary, baud=baud)

    def _check_speed(self, format: Format) -> None:
        size = max(layout.size for layout in format.layouts().values())
        if (needed := size * BITS_PER_BYTE * RATE_HZ) > format.baud:
            raise GazelineError(
                f"The FASTRAK is set to {format.baud} baud, and would drop samples: records of "
                f"{size} bytes need {needed}. Set its rear switches to 115200 and restart it."
            )

    def _switch_on(self, wanted: Sequence[int] | None) -> list[int]:
        for station in STATIONS:
            self._link.send(f"l{station},{int(station in (wanted or STATIONS))}\r")
        self._link.drain()  # a socket with no receiver may be refused
        flags = self._link.ask("l1").strip()
        active = [n for n, flag in zip(STATIONS, flags, strict=False) if flag == "1"]
        if missing := [n for n in wanted or active or STATIONS if n not in active]:
            raise GazelineError(
                f"No receiver on station {', '.join(map(str, missing))}. Plug it in, check "
                "the receiver switches if the unit has them, and restart the unit."
            )
        _expect("stations", active, sorted(wanted or active))
        return active

    def _configure(self) -> None:
        link, zenith = self._link, [round(x, 3) for x in self._settings.hemisphere]
        link.send("u")
        link.send("y0\r")
        _expect("synchronisation", link.ask("y").strip(), "0")
        for letter in "vx":  # filters off: their lag would shift every sample in time
            link.send(f"{letter},1\r")
            _expect("filter", _numbers(link.ask(letter))[1:2], [1.0])
        if STYLUS in self.format.items:
            link.send(f"e{STYLUS},0\r")  # or a press of the button would stop the stream
            link.send(f"N{STYLUS},0,0,0\r")  # the rig holds the tip, whatever others have set
            link.drain()  # a plain receiver may refuse these two
        for station, items in self.format.items.items():
            link.send(f"R{station}\r")
            link.send(f"b{station}\r")
            link.send(f"H{station},{','.join(f'{x:.3f}' for x in zenith)}\r")
            link.send(f"O{station},{','.join(map(str, items))}\r")
            reported = _numbers(link.ask(f"H{station}"))
            _expect("hemisphere", _direction(reported), _direction(zenith))
            listed = link.ask(f"O{station}").replace(" ", "")
            _expect("output list", listed, "".join(map(str, items)))
        link.send("f" if self.format.binary else "F")
        status = link.status()
        _expect("format, unit and streaming", status[:3], (self.format.binary, True, False))
        self.firmware = status.firmware
        if status.error:
            log.warning("The FASTRAK reports error %s: %s.", status.error, meaning_of(status.error))

    def _try_records(self) -> None:
        parser, unheard = Parser(self.format.layouts()), set(self.format.items)
        self._link.send("P")
        deadline_s = time.monotonic() + REPLY_S
        while unheard and time.monotonic() < deadline_s:
            unheard -= {found.record.station for found in parser.feed(self._link.read())}
        if unheard:
            raise GazelineError(
                f"Station {min(unheard)} sends no record that can be read. Under [tracker], "
                "try binary = false, then repeat_position = false."
            )


def _numbers(reply: str) -> list[float]:
    return [float(number) for number in re.findall(r"-?\d*\.\d+", reply)]


def _direction(vector: list[float]) -> list[float]:
    """Coarsely, and free of length, in case the unit normalises it."""
    longest = max(map(abs, vector), default=0) or 1
    return [round(x / longest, 1) for x in vector]


def _expect(setting: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise GazelineError(f"The FASTRAK did not take its {setting}: {found}, not {wanted}.")
