"""Commands on the stream: `listen`, `mark`, `replay` and `keys`."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from models.common.errors import GazelineError
from realtime.address import DEFAULT_ADDRESS
from realtime.commands import options

log = logging.getLogger(__name__)

Address = Annotated[str | None, typer.Argument(help="By default tcp://127.0.0.1:5556.")]


def listen(
    address: Address = None,
    topic: Annotated[
        list[str] | None,
        typer.Option(help="Repeat for several; by default gaze, event and status."),
    ] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many messages.")] = None,
    timeout: Annotated[
        float | None,
        typer.Option(min=0, max=1e6, metavar="SECONDS", help="Fail after this long a silence."),
    ] = None,
    recording: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Print a recording instead, at once.")
    ] = None,
    keys: options.Keys = None,
) -> None:
    """Print the stream as JSON lines."""
    from realtime.client import messages
    from realtime.transport import wire
    from realtime.transport.recording import read_recording

    address, topics = address or DEFAULT_ADDRESS, topic or ("gaze", "event", "status")
    if unknown := set(topics) - set(wire.TOPICS):
        raise GazelineError(f"There is no topic {min(unknown)!r}: use {', '.join(wire.TOPICS)}.")
    if recording:
        stream = (message for _, message in read_recording(recording) if message.topic in topics)
    else:
        log.info("Listening to %s", address)
        stream = messages(address, topics, timeout_s=timeout, keys=keys)
    with _one_line_errors():
        for message in islice(stream, count):
            buffer = {"buffer": list(message.buffers[0])} if message.buffers else {}
            print(json.dumps({"topic": message.topic, **message.fields, **buffer}), flush=True)


def mark(label: str, address: Address = None, keys: options.Keys = None) -> None:
    """Send a trial marker to the running app."""
    now = time.time()
    from realtime.client import Control

    with _one_line_errors():
        Control(address or DEFAULT_ADDRESS, keys=keys).mark(label, now)


def replay(
    recording: Annotated[Path, typer.Argument(help="A file from `gazeline run --record`.")],
    bind: options.Bind = None,
    speed: Annotated[float, typer.Option(min=0.01, max=1000, help="2 is twice as fast.")] = 1.0,
    keys: options.Keys = None,
    open: options.Open = None,
) -> None:
    """Publish a recorded stream again, from when the first subscriber connects."""
    from realtime.live.replay import replay as play
    from realtime.transport.sockets import Access

    play(recording, bind or DEFAULT_ADDRESS, Access(keys, bool(open)), speed)


def keys(
    folder: Annotated[Path, typer.Argument(help="The app's keys, for `gazeline run --keys`.")],
    clients: Annotated[list[str], typer.Argument(help="A name for each new client.")],
) -> None:
    """Make keys for serving other machines, and print the folder to move to each client."""
    from realtime.transport.keys import make_client, make_server

    with _one_line_errors():
        make_server(folder)
        for name in clients:
            print(make_client(folder, name))


@contextmanager
def _one_line_errors() -> Iterator[None]:
    from realtime.transport.wire import StreamError

    try:
        yield
    except (StreamError, ValueError) as error:
        raise GazelineError(str(error)) from error
