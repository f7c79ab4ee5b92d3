"""`camera` and `rig`: what is measured once for a lab."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from calibration.commands.shared import (
    Config,
    Faults,
    RigFile,
    SerialPort,
    Simulate,
    Source,
    Window,
    asked_screen_size,
    prepared_lab,
    rig_path,
)
from models.common.errors import GazelineError

log = logging.getLogger(__name__)


def camera(
    photos: Annotated[
        list[Path] | None,
        typer.Argument(help="Photos of the chessboard, or folders; with none, the live camera."),
    ] = None,
    rig_file: RigFile = None,
    config: Config = None,
    source: Source = None,
    columns: Annotated[int | None, typer.Option(help="Inner corners across; by default 9.")] = None,
    rows: Annotated[int | None, typer.Option(help="Inner corners down; by default 6.")] = None,
    simulate: Simulate = False,
    window: Window = True,
) -> None:
    """Measure the lens from a chessboard, and save it in the rig file."""
    from calibration.rig import Rig, describe_step
    from calibration.settings import load_settings
    from calibration.setup.lens import lens_from_photos
    from calibration.setup.rig import measure_rig

    settings = load_settings(config, source=source, board={"columns": columns, "rows": rows})
    path = rig_path(rig_file, simulate)
    known = Rig.open(path, simulate)
    if photos:
        lens = lens_from_photos(photos, settings.board)
        known.changed(path, "lens", lens)
        print(describe_step(lens))
    else:
        with prepared_lab(settings, (), window, simulate) as lab:
            print(*map(describe_step, measure_rig(lab, known, path, ["lens"])))
    log.info("Saved in %s. `gazeline-calibrate rig` goes on from here.", path)


def rig(
    rig_file: RigFile = None,
    config: Config = None,
    port: SerialPort = None,
    source: Source = None,
    redo: Annotated[
        list[str] | None,
        typer.Option(metavar="STEP", help="Measure lens, stylus, camera, screen or delay again."),
    ] = None,
    simulate: Simulate = False,
    fault: Faults = None,
    window: Window = True,
) -> None:
    """Measure what the rig file still lacks, step by step, and print each step's error."""
    from calibration.rig import STEPS, Rig, describe_step
    from calibration.settings import STYLUS, load_settings
    from calibration.setup.rig import measure_rig
    from calibration.setup.screen import check_size

    settings = load_settings(config, source=source, tracker={"port": port})
    path = rig_path(rig_file, simulate)
    known = Rig.open(path, simulate)
    steps = known.steps_to_do(redo or ())
    lab = prepared_lab(settings, (STYLUS,), window and bool(steps), simulate, fault or ())
    size_mm: Sequence[float] | None = settings.display.size_mm
    if not size_mm and ("screen" in steps or not (known.screen and known.screen.true_size_mm)):
        size_mm = lab.virtual.screen_mm if lab.virtual else asked_screen_size()
    if "screen" in steps and not size_mm:
        raise GazelineError(
            "The screen's size is needed to check the tracker. In the file of --config, set "
            "size_mm = [width, height] under [display]."
        )
    if "screen" not in steps and (screen := known.screen):
        if size_mm:
            check_size(screen.corners_mm, size_mm)
            if screen.of_size(size_mm) != screen:
                known = known.changed(path, "screen", screen.of_size(size_mm))
        elif not screen.true_size_mm:
            log.warning("Without display.size_mm, this rig is not checked for metal.")
    for step in STEPS:
        if step not in steps:
            print(describe_step(getattr(known, step)), flush=True)
    if steps:
        with lab:
            for result in measure_rig(lab, known, path, steps, size_mm):
                print(describe_step(result), flush=True)
    log.info("The rig in %s is complete.", path)
