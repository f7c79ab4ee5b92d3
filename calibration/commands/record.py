"""`record` and `build`: a subject's recording, and its labels."""

import logging
import sys
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from models.common.terminal import describe
from realtime.commands import options

if TYPE_CHECKING:
    from calibration.lab import Lab
    from calibration.recording.eye_check import EyeCheck
    from calibration.recording.folder import Recording
    from calibration.recording.progress import Progress
    from calibration.rig import ReadyRig

log = logging.getLogger(__name__)


def record(
    subject: Annotated[str, typer.Option(metavar="NAME", help="Also the name of the folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Holds a folder for each subject.")],
    rig_file: RigFile = None,
    config: Config = None,
    port: SerialPort = None,
    source: Source = None,
    bind: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="By default tcp://127.0.0.1:5558.")
    ] = None,
    keys: options.Keys = None,
    open: options.Open = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue where it stopped.")] = False,
    redo: Annotated[
        list[str] | None, typer.Option(metavar="POSE", help="With --resume: record it again.")
    ] = None,
    tracker: Annotated[
        bool | None, typer.Option(help="Without one, frames are labelled with the crosses alone.")
    ] = None,
    eye_model: options.EyeModel = None,
    simulate: Simulate = False,
    fault: Faults = None,
    window: Window = True,
) -> None:
    """Measure a subject, show the crosses, and label every frame as it is recorded."""
    from calibration.recording.folder import Recording, runs_in, subject_folder
    from calibration.recording.live import record_run
    from calibration.settings import HAT, STYLUS, default_settings, load_settings
    from calibration.simulator.score import save_truth
    from calibration.simulator.virtual_lab import exact_rig
    from realtime.transport.sockets import Access

    folder, redo = subject_folder(out, subject), sorted(set(redo or ()))
    if folder.exists() and not resume:
        raise GazelineError(f"{folder} exists. Continue it with --resume, or use another name.")
    if redo and not resume:
        raise GazelineError("--redo needs --resume.")
    stored = Recording.open(folder) if resume else None
    tracker = tracker if tracker is not None else not stored or stored.tracker
    if not tracker and (port or rig_file or fault):
        raise GazelineError("--port, --rig and --fault need a tracker.")
    base = stored.settings if stored else default_settings(tracker, simulate)
    settings = load_settings(config, base, source=source, bind=bind, tracker={"port": port})
    recording = Recording(subject=subject, simulated=simulate, tracker=tracker, settings=settings)
    earlier = _earlier(folder, stored, recording, redo) if stored else None
    if earlier and not redo and not earlier.next_pose():
        log.info("%s is complete. --redo POSE records a block again.", folder)
        return
    first_frame, runs = earlier.next_frame if earlier else 0, runs_in(folder)
    path, failure = rig_path(rig_file, simulate), None
    access = Access(keys, bool(open))
    eyes = _eye_check(Path(eye_model), tracker) if eye_model else None
    stations = (STYLUS, *HAT) if tracker else ()
    lab = prepared_lab(settings, stations, window, simulate, fault or (), subject)
    if not tracker:
        rig = None
    elif lab.virtual and not rig_file:
        rig = exact_rig(lab.virtual.camera)
    else:
        rig = _checked_rig(path, lab)
    try:
        with suppress(KeyboardInterrupt), closing(eyes) if eyes else nullcontext():
            record_run(lab, rig, folder, recording, earlier, redo, access, eyes)
    except (GazelineError, OSError) as error:
        if runs_in(folder) == runs:
            raise
        failure = describe(error).rstrip(".")
    if runs_in(folder) == runs:
        raise typer.Abort
    try:
        if lab.virtual:
            save_truth(runs_in(folder)[-1], first_frame, lab.virtual.camera.truths)
        _build(folder, stored or Recording.open(folder))
    except OSError as error:  # the disk may be full
        failure = failure or describe(error).rstrip(".")
    if eyes:
        print(eyes.summary())
    if failure:
        raise GazelineError(f"{failure}. What was recorded is kept: go on with --resume.")


def build(
    folders: Annotated[
        list[Path], typer.Argument(help="Subjects' folders, or a folder that holds them.")
    ],
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take its [validity], [eye] and screen size."),
    ] = None,
    delay_ms: Annotated[
        float | None, typer.Option(min=-50, max=1000, help="Another delay for the camera.")
    ] = None,
) -> None:
    """Make labels.csv and the report again, from the raw bytes, frames and stimulus times."""
    from calibration.recording.folder import HEADER, Recording
    from calibration.settings import load_settings

    for given in folders:
        for folder in [path.parent for path in sorted(given.glob(f"*/{HEADER}"))] or [given]:
            recording = Recording.open(folder)
            wanted = load_settings(config, recording.settings)
            display = recording.settings.display.model_copy(
                update={"size_mm": wanted.display.size_mm}
            )
            changes = {"validity": wanted.validity, "eye": wanted.eye, "display": display}
            settings = recording.settings.model_copy(update=changes)
            _build(folder, recording.model_copy(update={"settings": settings}), delay_ms)


def _checked_rig(path: Path, lab: "Lab") -> "ReadyRig":
    """Held against the screen's true size, which earlier releases did not store."""
    from calibration.rig import Rig
    from calibration.setup.screen import check_size

    rig = Rig.open(path, bool(lab.virtual)).ready(path)
    size_mm = lab.settings.display.size_mm or rig.screen.true_size_mm
    if not size_mm and sys.stdin and sys.stdin.isatty() and not lab.virtual:
        size_mm = asked_screen_size()
    if size_mm:
        check_size(rig.screen.corners_mm, size_mm)
    return rig.with_screen_size(size_mm)


def _eye_check(model: Path, tracker: bool) -> "EyeCheck":
    from calibration.recording.eye_check import EyeCheck

    eyes = EyeCheck(model)
    if not (tracker or eyes.reader.model.screen or eyes.reader.model.gives == "screen"):
        raise GazelineError(f"{model} gives only angles, and checking those needs a tracker.")
    return eyes


def _earlier(folder: Path, stored: "Recording", now: "Recording", redo: list[str]) -> "Progress":
    """Checks that this run can continue the stored ones, and brings their labels up to date."""
    from calibration.recording.build import build_outputs

    if stored.simulated != now.simulated:
        raise GazelineError(f"{folder} was begun with{'out' * now.simulated} --simulate.")
    if stored.tracker != now.tracker:
        raise GazelineError(f"{folder} was begun with{'out' * now.tracker} a tracker.")
    for section in ("protocol", "validity", "eye"):
        if getattr(stored.settings, section) != getattr(now.settings, section):
            raise GazelineError(f"[{section}] differs from the one that {folder} was begun with.")
    poses = [pose.name for pose in stored.settings.protocol.poses]
    if unknown := set(redo) - set(poses):
        raise GazelineError(f"There is no pose {min(unknown)!r}: use {', '.join(poses)}.")
    return build_outputs(folder, stored)[0].progress


def _build(folder: Path, recording: "Recording", delay_ms: float | None = None) -> None:
    from calibration.recording.build import build_outputs
    from calibration.recording.folder import REPORT
    from calibration.simulator.score import score

    print(*build_outputs(folder, recording, delay_ms)[1].lines(), sep="\n")
    if recording.simulated and recording.tracker and (found := score(folder)):
        print(
            f"Against the simulator's truth: gaze {found.gaze_rms_deg:.2f}° RMS, "
            f"eye centre {found.eye_rms_mm:.1f} mm RMS"
        )
    print(f"Report: {folder / REPORT}")
