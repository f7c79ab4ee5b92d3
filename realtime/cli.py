"""The `gazeline` command. Commands import what they need when they run, so help comes at once."""

import json
import logging
import os
import signal
from itertools import islice
from typing import Annotated

import typer

from models.catalogue import Device
from models.errors import GazelineError
from models.terminal import command_line, run_command

log = logging.getLogger(__name__)

app = command_line("Follow people's gaze in video, and stream it over ZeroMQ.")

Config = Annotated[
    str | None, typer.Option(metavar="FILE|PRESET", help="Settings; options override them.")
]


@app.command()
def run(
    source: Annotated[
        str | None,
        typer.Option(metavar="0|PATH|URL|demo", help="A camera, by default 0; a file; a stream."),
    ] = None,
    config: Config = None,
    model: Annotated[str | None, typer.Option(metavar="NAME|PATH", help="The gaze model.")] = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="The head detector.")
    ] = None,
    device: Annotated[Device | None, typer.Option(help="Where the models run.")] = None,
    bind: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="By default tcp://127.0.0.1:5556.")
    ] = None,
    window: Annotated[bool | None, typer.Option(help="Show the picture and overlay.")] = None,
    loop: Annotated[bool | None, typer.Option(help="Play a file again and again.")] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop this long after the first result.")
    ] = None,
) -> None:
    """Watch a camera, a file or a stream, and publish where each person looks."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, lambda received, _: signals.append(received))
    # The matrices here are tiny, and the BLAS library's threads would spin in every process.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from realtime.live.pipeline import Pipeline
    from realtime.settings import load_settings

    models = {"model": model, "detector": detector, "device": device}
    playing = {"source": source, "loop": loop, "duration": duration}
    pipeline = Pipeline(load_settings(config, bind=bind, window=window, **models, **playing))
    pipeline.run(lambda: bool(signals))
    log.info("Stopped: %d frames, %d skipped.", pipeline.meter.processed, pipeline.meter.dropped)


@app.command()
def listen(
    address: Annotated[str | None, typer.Argument(help="By default tcp://127.0.0.1:5556.")] = None,
    topic: Annotated[
        list[str] | None, typer.Option(help="Repeat for several; by default gaze and status.")
    ] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many messages.")] = None,
    timeout: Annotated[
        float | None,
        typer.Option(min=0, max=1e6, metavar="SECONDS", help="Fail after this long a silence."),
    ] = None,
) -> None:
    """Print the stream as JSON lines."""
    from realtime import wire
    from realtime.client import messages

    address = address or wire.DEFAULT_ADDRESS
    if unknown := set(topic or ()) - set(wire.TOPICS):
        raise GazelineError(f"There is no topic {min(unknown)!r}: use {', '.join(wire.TOPICS)}.")
    log.info("Listening to %s", address)
    try:
        for message in islice(
            messages(address, topic or ("gaze", "status"), timeout_s=timeout), count
        ):
            buffer = {"buffer": list(message.buffers[0])} if message.buffers else {}
            print(json.dumps({"topic": message.topic, **message.fields, **buffer}), flush=True)
    except wire.StreamError as error:
        raise GazelineError(str(error)) from error


@app.command()
def doctor(config: Config = None) -> None:
    """Check cameras, models, the device really in use, shared memory and the port."""
    from realtime.doctor import examine
    from realtime.settings import load_settings

    verdicts = []
    for finding in examine(load_settings(config)):
        print(f"{finding.verdict:8}{finding.subject:15}{finding.text}", flush=True)
        verdicts.append(finding.verdict)
    raise typer.Exit("problem" in verdicts)


def main() -> None:
    run_command(app)


def run_alone() -> None:
    alone = command_line("")
    alone.command()(run)
    run_command(alone)
