"""A FASTRAK, set up from whatever state it is in and left in that state. Nothing is saved in it."""

import logging
import signal
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from scipy.spatial.transform import Rotation

from calibration.fastrak import state
from calibration.fastrak.boresight import clear_boresights
from calibration.fastrak.link import BAUD_RATES, REPLY_S, SELF_TEST_S, Link, Refusal, UnitStatus
from calibration.fastrak.parser import Parser
from calibration.fastrak.records import (
    BUTTON,
    HARDWARE_ERRORS,
    NEWLINE,
    POSITION,
    QUATERNION,
    STATIONS,
    Record,
    describe_error,
)
from calibration.fastrak.stream import BITS_PER_BYTE, RATE_HZ, Format
from calibration.settings import STYLUS, TrackerSettings
from models.common.errors import GazelineError

log = logging.getLogger(__name__)

SILENCE_S = 5.0
REMIND_S = 0.5  # between two attempts to clear an error letter, or to start the stream again
SLOWEST_SWITCHABLE = 2400  # the `o` command has no code for 1200 baud, to go back to
STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Fastrak:
    """`stations` must all have a working receiver; None takes those that are there, as they are."""

    def __init__(
        self,
        settings: TrackerSettings,
        stations: Sequence[int] | None = None,
        patience_s: float = SELF_TEST_S,
    ) -> None:
        if not settings.port:
            raise GazelineError("Name the FASTRAK's serial port with --port, such as /dev/ttyUSB0.")
        self._settings, self._link = settings, Link(settings.port)
        self._state = state.UnitState(self._link)
        self._found: UnitStatus | None = None
        self._button_refusal: Refusal | None = None
        try:
            self._found = found = self._link.connect(settings.baud, patience_s)
            self.firmware = found.firmware
            # Settings are read in ASCII, as how replies look in binary mode is not documented.
            self._state.send(["F"], ["f" if found.binary else "F"])
            self._speed_up(self._format(stations or STATIONS))
            self._state.send(["u"], ["u" if found.centimetres else "U"])
            self.format = self._format(self._switch_on(stations))
            self._configure()
            self._clear_errors(must_work=stations is not None)
        except BaseException:
            self.close()
            raise
        log.info(
            "FASTRAK %s at %d baud, stations %s",
            self.firmware,
            self._link.baud,
            [*self.format.items],
        )

    def chunks(self) -> Generator[bytes, None, None]:
        """Start the stream, and yield its bytes as they come; empty ones while there are none."""
        parser = Parser(self.format.layouts())
        heard_s = reminded_s = time.monotonic()
        try:
            self._link.send("C")
            while True:
                data = self._link.read()
                yield data
                now_s = time.monotonic()
                if data:
                    heard_s = now_s
                elif now_s - heard_s > SILENCE_S:
                    raise GazelineError(self._why_silent())
                # An error letter can outlast its cause, and would spoil every later sample.
                reminders = {_clearing(found.record.error) for found in parser.feed(data)} - {""}
                if self._button_refusal and now_s - heard_s > REMIND_S:
                    reminders.add("C")  # the button has stopped the stream
                if reminders and now_s - reminded_s > REMIND_S:
                    reminded_s = now_s
                    self._link.write("".join(reminders))
        except OSError as error:
            raise GazelineError(f"The FASTRAK's port {self._link.port} has gone.") from error

    def close(self) -> None:
        """Put back every setting, as labs share the unit. A second Ctrl-C does not cut it short."""
        found, self._found = self._found, None
        with _signals_deferred():
            try:
                if found:
                    self._link.send("\rcF")
                    self._link.drain()
                    self._state.restore()
                    self._link.send("C" * found.streaming)
            except (OSError, GazelineError):
                log.warning("The FASTRAK's settings were not put back. Restart it to get them.")
            finally:
                self._link.close()

    def _format(self, stations: Sequence[int]) -> Format:
        return record_format(self._settings, stations, self._link.baud)

    def _speed_up(self, format: Format) -> None:
        """A line that is too slow for the records would drop samples silently."""
        size = max(layout.size for layout in format.layouts().values())
        if (needed := size * BITS_PER_BYTE * RATE_HZ) <= format.baud:
            return
        advice = (
            f"At {format.baud} baud it would drop samples: records of {size} bytes need {needed}. "
            "Set its rear switches to 115200 and restart it."
        )
        if format.baud < SLOWEST_SWITCHABLE:
            raise GazelineError(f"The FASTRAK's line is too slow. {advice}")
        try:
            with _signals_deferred():  # or the two ends could be left at different speeds
                self._link.switch_baud(BAUD_RATES[0])
                self._state.on_restore(partial(self._link.switch_baud, format.baud))
        except GazelineError as error:
            raise GazelineError(f"{error} {advice}") from error

    def _switch_on(self, wanted: Sequence[int] | None) -> list[int]:
        before = self._active()
        for station in STATIONS:
            if (is_on := station in before) != (station in (wanted or STATIONS)):
                self._state.on_restore(partial(self._switch, station, is_on))
                self._switch(station, not is_on)
        active = self._active()
        if missing := [n for n in wanted or active or STATIONS if n not in active]:
            raise GazelineError(
                f"No receiver on station {', '.join(map(str, missing))}. Plug it in, check "
                "the receiver switches if the unit has them, and restart the unit."
            )
        if active != sorted(wanted or active):
            raise GazelineError(f"The FASTRAK did not take its stations: {active}, not {wanted}.")
        return active

    def _switch(self, station: int, on: bool) -> None:
        self._link.send(f"l{station},{int(on)}\r")
        with suppress(Refusal):  # for a socket with no receiver, which the list of stations shows
            self._link.status()

    def _active(self) -> list[int]:
        flags = self._link.ask("l1").strip()
        return [n for n, flag in zip(STATIONS, flags, strict=False) if flag == "1"]

    def _configure(self) -> None:
        # The filters' lag would shift every sample in time.
        filters = dict.fromkeys((state.ATTITUDE_FILTER, state.POSITION_FILTER), state.FILTER_OFF)
        self._state.apply({state.SYNC: [0], **filters})
        if STYLUS in self.format.items:
            self._make_button_report()
        for station, items in self.format.items.items():
            own = {state.HEMISPHERE: self._settings.hemisphere, state.OUTPUT_LIST: items}
            self._state.apply({**state.FACTORY, **own}, station)
        with _signals_deferred():  # how to undo this is known only once it is done
            clear_boresights(self._link, self._state, self._orientations)
        self._link.send("f" if self.format.binary else "F")
        status = self._link.status()
        if status.binary != self.format.binary or not status.centimetres or status.streaming:
            raise GazelineError(f"The FASTRAK did not take its format and unit: {status}.")

    def _make_button_report(self) -> None:
        """As it leaves the factory, a press of the stylus's button stops the stream."""
        mode = "1"
        with suppress(Refusal):  # the manual has no such query
            mode = self._link.ask(f"e{STYLUS}").strip()[-1:] or mode
        try:
            self._state.send([f"e{STYLUS},0\r"], [f"e{STYLUS},{mode}\r"])
        except Refusal as refusal:  # as it may for a plain receiver
            self._button_refusal = refusal
            log.warning("%s Press Space in place of the stylus's button.", refusal)

    def _clear_errors(self, must_work: bool) -> None:
        """The unit shows one error at a time, and keeps it until it is cleared."""
        cleared: set[str] = set()
        while True:
            records = self._poll(self.format).values()
            errors = {e for e in (self._link.status().error, *(r.error for r in records)) if e}
            if errors <= cleared:
                break
            for error in sorted(errors - cleared):
                with suppress(Refusal):  # the error then stays, and is reported below
                    self._link.send(_clearing(error))
                    self._link.status()
            cleared |= errors
        for error in sorted(cleared):
            if error not in errors:
                log.info("The FASTRAK's earlier %s is cleared.", describe_error(error))
            elif must_work and error in HARDWARE_ERRORS:
                raise GazelineError(
                    f"The FASTRAK reports {describe_error(error)}, again after it was cleared. "
                    "Move the receivers away from the transmitter and from metal, check their "
                    "plugs, and restart the unit. If it stays, the unit needs service."
                )
            else:
                log.warning("The FASTRAK reports %s.", describe_error(error))

    def _orientations(self) -> dict[int, Rotation]:
        records = self._poll(self.format.model_copy(update={"binary": False}))
        return {
            station: Rotation.from_quat(record.quaternion_wxyz, scalar_first=True)
            for station, record in records.items()
        }

    def _poll(self, format: Format) -> dict[int, Record]:
        parser, records = Parser(format.layouts()), dict[int, Record]()
        self._link.write("P")
        deadline_s = time.monotonic() + REPLY_S
        while unheard := format.items.keys() - records.keys():
            if time.monotonic() > deadline_s:
                raise GazelineError(
                    f"Station {min(unheard)} sends no record that can be read. Check its receiver. "
                    "Under [tracker], try binary = false, then repeat_position = false."
                )
            records |= {each.record.station: each.record for each in parser.feed(self._link.read())}
        return records

    def _why_silent(self) -> str:
        if self._button_refusal:
            return f"{self._button_refusal} So the stylus's button stopped its stream: use Space."
        return "The FASTRAK fell silent: check its cable and power."


def record_format(settings: TrackerSettings, stations: Sequence[int], baud: int) -> Format:
    values = [POSITION, QUATERNION] + [POSITION] * settings.repeat_position
    items = {n: (*values, *[BUTTON] * (n == STYLUS), NEWLINE) for n in sorted(stations)}
    return Format(items=items, binary=settings.binary, baud=baud)


def _clearing(error: str | None) -> str:
    return f"T{ord(error)},0\r" if error else ""


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Only the main thread is ever interrupted, and only it may set handlers."""
    received: list[int] = []
    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
