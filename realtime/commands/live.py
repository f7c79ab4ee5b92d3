"""`gazeline run` and `gazeline doctor`."""

import logging
import signal
from typing import Annotated

import typer

from models.common.errors import GazelineError
from realtime.commands import options

log = logging.getLogger(__name__)


def run(
    source: options.Source = None,
    rotate: options.Rotate = None,
    mirror: options.Mirror = None,
    crop: options.Crop = None,
    config: options.Config = None,
    model: options.Model = None,
    detector: options.Detector = None,
    eye_model: options.EyeModel = None,
    device: options.OnDevice = None,
    bind: options.Bind = None,
    keys: options.Keys = None,
    open: options.Open = None,
    regions: options.RegionsFile = None,
    control: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="For markers and regions; by default a free port."),
    ] = None,
    record: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write the stream to a new file.")
    ] = None,
    publish_frames: Annotated[
        bool | None, typer.Option(help="Also publish the picture, as the topic frame.")
    ] = None,
    lsl: Annotated[bool | None, typer.Option(help="Also offer Lab Streaming Layer.")] = None,
    window: Annotated[bool | None, typer.Option(help="Show the picture and overlay.")] = None,
    loop: Annotated[bool | None, typer.Option(help="Play a file again and again.")] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop this long after the first result.")
    ] = None,
    stray: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
) -> None:
    """Watch a camera, a file or a stream, and publish where each person looks."""
    given = dict(locals())
    if given.pop("stray"):  # the usual message would repeat it, with any password in it
        raise GazelineError("Every value needs its option: a source goes after --source.")
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, lambda received, _: signals.append(received))
    from realtime.live.pipeline import Pipeline
    from realtime.settings import load_settings

    pipeline = Pipeline(load_settings(**given))
    pipeline.run(lambda: bool(signals))
    for name, feed in pipeline.feeds.items():
        log.info(
            "Stopped %s: %d frames, %d skipped.", name, feed.meter.processed, feed.meter.dropped
        )


def doctor(config: options.Config = None) -> None:
    """Check cameras, models, the device really in use, shared memory and the port."""
    from realtime.doctor import examine
    from realtime.settings import load_settings

    verdicts = []
    for finding in examine(load_settings(config)):
        print(f"{finding.verdict:8}{finding.subject:15}{finding.text}", flush=True)
        verdicts.append(finding.verdict)
    raise typer.Exit("problem" in verdicts)
