"""`camera` and `rig`: what is measured once for a lab."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from calibration.commands.shared import (
    Config,
    RigFile,
    SerialPort,
    Simulate,
    Source,
    Window,
    prepared_lab,
    rig_path,
)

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
    window: Window = True,
) -> None:
    """Measure what the rig file still lacks, step by step, and print each step's error."""
    from calibration.rig import STEPS, Rig, describe_step
    from calibration.settings import STYLUS, load_settings
    from calibration.setup.rig import measure_rig

    settings = load_settings(config, source=source, tracker={"port": port})
    path = rig_path(rig_file, simulate)
    known = Rig.open(path, simulate)
    steps = known.steps_to_do(redo or ())
    for step in STEPS:
        if step not in steps:
            print(describe_step(getattr(known, step)), flush=True)
    if steps:
        with prepared_lab(settings, (STYLUS,), window, simulate) as lab:
            for result in measure_rig(lab, known, path, steps):
                print(describe_step(result), flush=True)
    log.info("The rig in %s is complete.", path)
