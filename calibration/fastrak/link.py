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
REFUSAL_CODES = {
    -1: "a field is missing",
    -2: "a field is not a number",
    -3: "a value is out of range",
    -4: "that frequency is not available",
    -5: "its buffer is full",
    -99: "unknown command",
}


class Refusal(GazelineError):
    """The unit's own answer to a command that it does not accept."""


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

    @property
    def baud(self) -> int:
        return self._serial.baudrate

    def connect(self, only: int | None, patience_s: float) -> UnitStatus:
        """Find the unit's baud rate, or try `only` that one, and return its status as it was.

        A unit that is streaming, suspended or half way through a command is brought to rest.
        """
        deadline_s = time.monotonic() + patience_s
        while time.monotonic() < deadline_s:
            for baud in (only,) if only else BAUD_RATES:
                self._serial.baudrate = baud
                self.send(f"\r{RESUME}S")
                self.send("c")
                data = self._await(STATUS, self._probe_s())
                if data and not STATUS.search(data):  # a stream may have hidden the reply
                    self.drain()
                    self.write("S")
                    data = self._await(STATUS, self._probe_s())
                if found := STATUS.search(data):
                    self.drain()
                    return _status(found)
        raise GazelineError(
            f"No FASTRAK answers on {self.port} at {only or 'any'} baud. Check its power and "
            "the null-modem cable; after USB was plugged in, unplug it and restart the unit."
        )

    def switch_baud(self, baud: int) -> None:
        """Change both ends of the line. If the unit does not follow, our end goes back."""
        before = self.baud
        self.send(f"o{baud // 100},N,8,0\r")
        answer = self._await(REFUSAL, self._probe_s())  # which also lets the last byte leave
        _raise_refusal(answer)
        self._serial.baudrate = baud
        try:
            self.send("\r")  # the change can reach the unit as a stray byte
            self.drain()
            self.status()
        except GazelineError as error:
            self._serial.baudrate = before
            raise GazelineError(f"The FASTRAK did not switch to {baud} baud.") from error

    def send(self, command: str) -> None:
        """Nothing is read: a refusal is raised by the next `ask` or `status`."""
        self.write(command)
        time.sleep(PAUSE_S)

    def write(self, command: str) -> None:
        self._serial.write(command.encode())

    def ask(self, query: str) -> str:
        """What follows the reply's header."""
        reply = re.compile(rb"2[1-4 ]%s([ -~]*)\r\n" % query[0].encode())
        self.write(f"{query}\r")
        data = self._await(re.compile(reply.pattern + b"|" + REFUSAL.pattern), self._probe_s())
        if not reply.search(data):  # the unit answers in order, so its status ends the wait
            data = self._through_status(data)
        _raise_refusal(data)
        if not (match := reply.search(data)):
            raise Refusal(f"The FASTRAK on {self.port} did not answer {query!r}.")
        return match[1].decode()

    def status(self) -> UnitStatus:
        data = self._through_status(b"")
        _raise_refusal(data)
        match = STATUS.search(data)
        assert match
        return _status(match)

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

    def _probe_s(self) -> float:
        return PROBE_S + STATUS_BYTES * BITS_PER_BYTE / self.baud

    def _through_status(self, data: bytes) -> bytes:
        self.write("S")
        data += self._await(STATUS, REPLY_S)
        if not STATUS.search(data):
            raise GazelineError(f"The FASTRAK on {self.port} has stopped answering.")
        return data

    def _await(self, pattern: re.Pattern[bytes], wait_s: float) -> bytes:
        """All that comes until the pattern is among it, or the time is up."""
        data, deadline_s = b"", time.monotonic() + wait_s
        while True:
            late = time.monotonic() > deadline_s
            data += self.read()
            if pattern.search(data) or late:
                return data


def _status(match: re.Match[bytes]) -> UnitStatus:
    flags, error, firmware = (field.decode() for field in match.groups())
    bits, number = int(flags, 16), int(error.replace(" ", "") or 0)
    letter = chr(number) if number else None
    return UnitStatus(bool(bits & 1), bool(bits & 2), bool(bits & 8), letter, firmware.strip())


def _raise_refusal(data: bytes) -> None:
    refused = []
    for command, code in REFUSAL.findall(data):
        number = int(code.replace(b" ", b""))
        meaning = REFUSAL_CODES.get(number, "not a documented code")
        refused.append(f"{command.decode('latin-1').strip()!r} with error {number} ({meaning})")
    if refused:
        raise Refusal(f"The FASTRAK refused {' and '.join(refused)}.")


def _why_not(number: int | None) -> str:
    if number == errno.EACCES:
        return "you may not use it. Run `sudo usermod -aG dialout $USER`, and log in again."
    if number in (errno.EAGAIN, errno.EBUSY):
        return "another program is using it."
    return "it is not a serial port. `python -m serial.tools.list_ports` lists them."
