"""`monitor`, `decode` and `simulate`: the FASTRAK on its own."""

import json
import logging
import re
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from calibration.commands.shared import Config, Faults, SerialPort, Simulate, stop_on_signals
from models.common.errors import GazelineError

if TYPE_CHECKING:
    from calibration.fastrak.continuity import Continuity
    from calibration.fastrak.records import Record
    from calibration.simulator.port import Port

log = logging.getLogger(__name__)

Duration = Annotated[
    float | None, typer.Option(min=0, max=1e6, metavar="SECONDS", help="Stop after this long.")
]
READ_BYTES = 1 << 16


def monitor(
    port: SerialPort = None,
    config: Config = None,
    simulate: Simulate = False,
    duration: Duration = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line per sample.")] = False,
) -> None:
    """Show each station's position, angles, rate and errors, live."""
    from rich.live import Live

    from calibration.display.stations import station_table
    from calibration.fastrak.driver import Fastrak
    from calibration.fastrak.history import History
    from calibration.fastrak.stream import Stream
    from calibration.settings import load_settings

    stop_on_signals()
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        port = stack.enter_context(closing(_virtual_port())).path if simulate else port
        settings = load_settings(config, tracker={"port": port})
        tracker = stack.enter_context(closing(Fastrak(settings.tracker)))
        stream, history = Stream(tracker.format), History()
        live = None if as_json else stack.enter_context(Live(auto_refresh=False))
        start_s = drawn_s = time.perf_counter()
        for data in tracker.chunks():
            now_s = time.perf_counter()
            history.add(samples := stream.feed(data, now_s))
            is_over = duration is not None and now_s - start_s >= duration
            if not live:
                for time_s, record, continuity in samples:
                    _print(record, continuity, time_s=round(time_s - start_s, 5))
            elif now_s - drawn_s > 0.1 or is_over:
                drawn_s = now_s
                live.update(station_table(tracker.format.items, history, stream), refresh=True)
            if is_over:
                break


def decode(
    file: Annotated[Path, typer.Argument(help="Bytes as they came from the serial port.")],
    items: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[STATION:]I,J,...",
            help="The output list, by default 2,4,1. Repeat it for a station that has its own.",
        ),
    ] = None,
    units: Annotated[Literal["cm", "in"], typer.Option(help="As the unit was set.")] = "in",
    binary: Annotated[bool, typer.Option("--binary", help="The records are not ASCII.")] = False,
) -> None:
    """Print a capture as a JSON line per record. The defaults are the factory's settings."""
    from calibration.fastrak.continuity import ContinuityCheck
    from calibration.fastrak.parser import Parser
    from calibration.fastrak.records import STATIONS, Layout

    layouts: dict[int, Layout] = {}
    for text in sorted(items or ["2,4,1"], key=lambda text: ":" in text):
        if not (match := re.fullmatch(r"(?:([1-4]):)?(\d+(?:,\d+)*)", text.replace(" ", ""))):
            raise GazelineError(f"--items takes numbers such as 2,11,1 or 3:2,4,1, not {text!r}.")
        layout = Layout([int(item) for item in match[2].split(",")], binary, units)
        layouts |= dict.fromkeys([int(match[1])] if match[1] else STATIONS, layout)
    parser, continuity, count = Parser(layouts), ContinuityCheck(), 0
    with file.open("rb") as capture:
        while True:
            data = capture.read(READ_BYTES)
            for record, _ in parser.feed(data, last=not data):
                _print(record, continuity.update(record))
                count += 1
            if not data:
                break
    if not count:
        raise GazelineError(f"{file} has no record of that form. Check --items and --binary.")
    log.info("%d records; %d bytes were in no whole record.", count, parser.skipped_bytes)


def simulate(
    receivers: Annotated[int, typer.Option(min=1, max=4, help="How many are plugged in.")] = 4,
    baud: Annotated[int, typer.Option(help="What the rear switches are set to.")] = 115200,
    noise_mm: Annotated[float, typer.Option(min=0, max=20, help="On each axis.")] = 0.8,
    fault: Faults = None,
    duration: Duration = None,
) -> None:
    """Serve a virtual FASTRAK, worn by a moving head, and print its serial port."""
    from calibration.fastrak.link import BAUD_RATES

    if baud not in BAUD_RATES:
        raise GazelineError(f"--baud is one of {', '.join(map(str, BAUD_RATES))}.")
    stop_on_signals()
    port = _virtual_port(receivers, baud, noise_mm, fault)
    with closing(port), suppress(KeyboardInterrupt):
        print(port.path, flush=True)
        log.info("Try `gazeline-calibrate monitor --port %s`. Ctrl-C stops.", port.path)
        time.sleep(1e8 if duration is None else duration)


def _virtual_port(
    receivers: int = 4, baud: int = 115200, noise_mm: float = 0.8, texts: list[str] | None = None
) -> "Port":
    from calibration.settings import Board
    from calibration.simulator import faults, people, port, unit

    planned = faults.Faults(texts or ())
    planned.start(time.perf_counter())
    wearers = people.People(Board(), planned, restless=True)
    return port.Port(unit.Unit(wearers, planned, receivers, noise_mm, baud))


def _print(record: "Record", continuity: "Continuity", **more: float) -> None:
    flags = {"flipped": continuity.flipped, "erratic": continuity.erratic}
    sys.stdout.write(json.dumps(more | record._asdict() | flags) + "\n")
    sys.stdout.flush()
