"""The serial line: finding its speed, sending commands and reading replies."""

import errno
import re
import time
from typing import NamedTuple

from calibration.fastrak.stream import BITS_PER_BYTE
from models.common.errors import GazelineError

BAUD_RATES = (115200, 57600, 38400, 19200, 9600, 4800, 2400, 1200)
PAUSE_S = 0.05  # the unit acknowledges nothing, and needs this long between commands
PROBE_S = 0.25
REPLY_S = 5.0
SELF_TEST_S = 12.0  # a unit that was just switched on is deaf for about ten seconds
RESUME = "\x11"
STATUS = re.compile(rb"2[1-4 ]S([0-9A-F]{3})([ \d]{3})[ -~]{6}([ -~]{6})[ -~]*\r\n")
STATUS_BYTES = 55
REFUSAL = re.compile(rb"\*ERROR\*(.*?)\*ERROR\*\s*EC\s*(-?\s*\d+)\D", re.DOTALL)


class UnitStatus(NamedTuple):
    binary: bool
    centimetres: bool
    streaming: bool
    error: str | None
    firmware: str


class Link:
    def __init__(self, port: str) -> None:
        try:
            import serial
        except ImportError as error:
            raise GazelineError(
                "The FASTRAK needs pyserial: pip install 'gazeline[calibration]'."
            ) from error
        self.port = port
        try:
            self._serial = serial.Serial(
                port, BAUD_RATES[0], timeout=PAUSE_S, write_timeout=REPLY_S, exclusive=True
            )
        except serial.SerialException as error:
            raise GazelineError(f"Cannot open {port}: {_why_not(error.errno)}") from error

    def find_baud(self, only: int | None, patience_s: float) -> int:
        """Also brings a unit that is streaming, suspended or half way through a command to rest."""
        deadline_s = time.monotonic() + patience_s
        while time.monotonic() < deadline_s:
            for baud in (only,) if only else BAUD_RATES:
                self._serial.baudrate = baud
                self.send(f"\r{RESUME}c")
                self.drain()
                self.send("S")
                if self._await(STATUS, PROBE_S + STATUS_BYTES * BITS_PER_BYTE / baud):
                    return baud
        raise GazelineError(
            f"No FASTRAK answers on {self.port} at {only or 'any'} baud. Check its power and "
            "the null-modem cable; after USB was plugged in, unplug it and restart the unit."
        )

    def send(self, command: str) -> None:
        self._serial.write(command.encode())
        time.sleep(PAUSE_S)

    def ask(self, query: str) -> str:
        """What follows the reply's header."""
        pattern = re.compile(rb"2[1-4 ]%s([ -~]*)\r\n" % query[0].encode())
        return self._reply(f"{query}\r", pattern)[1].decode()

    def status(self) -> UnitStatus:
        flags, error, firmware = (field.decode() for field in self._reply("S", STATUS).groups())
        bits, number = int(flags, 16), int(error.replace(" ", "") or 0)
        letter = chr(number) if number else None
        return UnitStatus(bool(bits & 1), bool(bits & 2), bool(bits & 8), letter, firmware.strip())

    def read(self) -> bytes:
        """Whatever has come, as soon as anything has; nothing after a short wait."""
        data = self._serial.read(1)
        return data + self._serial.read(self._serial.in_waiting)

    def drain(self) -> None:
        deadline_s = time.monotonic() + PROBE_S  # at a wrong speed, a stream never stops
        while self.read() and time.monotonic() < deadline_s:
            pass

    def close(self) -> None:
        self._serial.close()

    def _reply(self, command: str, pattern: re.Pattern[bytes]) -> re.Match[bytes]:
        self._serial.write(command.encode())
        match = self._await(pattern, REPLY_S)
        if not match:
            raise GazelineError(f"The FASTRAK on {self.port} did not answer {command.strip()!r}.")
        if refusal := REFUSAL.search(match.string):
            refused, code = (field.decode("latin-1").strip() for field in refusal.groups())
            raise GazelineError(f"The FASTRAK refused the command {refused!r} with code {code}.")
        return match

    def _await(self, pattern: re.Pattern[bytes], wait_s: float) -> re.Match[bytes] | None:
        data, deadline_s = b"", time.monotonic() + wait_s
        while True:
            late = time.monotonic() > deadline_s
            data += self.read()
            if (match := pattern.search(data)) or late:
                return match


def _why_not(number: int | None) -> str:
    if number == errno.EACCES:
        return "you may not use it. Run `sudo usermod -aG dialout $USER`, and log in again."
    if number in (errno.EAGAIN, errno.EBUSY):
        return "another program is using it."
    return "it is not a serial port. `python -m serial.tools.list_ports` lists them."
