"""Options and start-up that several commands have in common."""

import logging
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from models.common.errors import GazelineError

if TYPE_CHECKING:
    from calibration.lab import Lab
    from calibration.settings import Settings

log = logging.getLogger(__name__)

Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Settings in TOML; options override them.")
]
SerialPort = Annotated[
    str | None, typer.Option(metavar="DEVICE", help="The FASTRAK's, such as /dev/ttyUSB0 or COM3.")
]
Source = Annotated[str | None, typer.Option(metavar="0|URL", help="The camera, by default 0.")]
RigFile = Annotated[
    Path | None,
    typer.Option("--rig", metavar="FILE", help="By default rig.json, in the present folder."),
]
Simulate = Annotated[bool, typer.Option("--simulate", help="Rehearse in the virtual lab.")]
Window = Annotated[bool, typer.Option(help="Show the operator's and the subject's windows.")]
Faults = Annotated[
    list[str] | None,
    typer.Option(
        "--fault",
        metavar="KIND[@SECONDS]",
        help="Simulate one, such as gap, hat, blink, metal or camera. Repeatable.",
    ),
]


def rig_path(given: Path | None, simulate: bool) -> Path:
    return given or Path("simulated-rig.json" if simulate else "rig.json")


def asked_screen_size() -> list[float] | None:
    """Asks until the answer can be a screen's size. None if there is nobody to answer."""
    from calibration.settings import load_settings

    log.info("Measure the screen's picture with a ruler. display.size_mm saves this question.")
    while True:
        print("Its width and height in millimetres: ", end="", file=sys.stderr, flush=True)
        if not (sys.stdin and (answer := sys.stdin.readline())):
            print(file=sys.stderr)
            return None
        # A comma is a decimal one only where a single digit follows it.
        numbers = re.findall(r"\d+(?:\.\d+|,\d\b)?", answer)
        size_mm = [float(number.replace(",", ".")) for number in numbers]
        with suppress(GazelineError):
            return load_settings(None, display={"size_mm": size_mm}).display.size_mm
        log.info("Give two numbers in millimetres, such as 531 299.")


def stop_on_signals() -> None:
    """Make a kill or a closed terminal end a command as Ctrl-C does, leaving the unit at rest."""
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def prepared_lab(
    settings: "Settings",
    stations: tuple[int, ...],
    window: bool,
    simulate: bool,
    faults: Sequence[str] = (),
    subject: str = "",
) -> "Lab":
    """A lab whose devices are still to be opened, with the simulator behind it if wanted.

    A `subject` is to be shown the crosses.
    """
    import cv2

    from calibration.lab import Lab
    from calibration.simulator.virtual_lab import VirtualLab
    from realtime.ui.display import why_no_display

    cause = why_no_display() if window else "--no-window was given"
    if faults and not simulate:
        raise GazelineError("--fault needs --simulate.")
    if cause and subject and not simulate:
        raise GazelineError(f"The subject cannot be shown the crosses, as {cause}.")
    if cause and window:
        log.info("No windows, as %s.", cause)
    stop_on_signals()
    cv2.setNumThreads(1)  # its pool would compete with the threads that stamp arrivals
    virtual = VirtualLab(settings, faults, subject) if simulate else None
    return Lab(settings, stations, not cause, virtual, bool(subject))
