"""`gazeline doctor`: trying each part as the app would, and naming the remedy for what fails."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import metadata
from typing import Literal, NamedTuple

from models.common.errors import GazelineError
from models.common.terminal import describe
from realtime.address import kind_of, printable
from realtime.live.feed import OPEN_S
from realtime.live.messages import Ended
from realtime.live.ring import FrameRef, Ring
from realtime.live.worker import Died, Failed, Worker
from realtime.settings import Settings
from realtime.transport.publisher import Publisher
from realtime.transport.sockets import Access
from realtime.ui.display import why_no_display
from realtime.video.camera import cameras
from realtime.video.sources import open_source

SAMPLED_FRAMES = 20


class Diagnosis(NamedTuple):
    verdict: Literal["ok", "note", "problem"]  # a note is a lack that Gazeline can run with
    subject: str
    text: str


def examine(settings: Settings) -> Iterator[Diagnosis]:
    yield _tried("runtime", _runtime)
    yield _tried("models", lambda: _models(settings))
    if settings.eye_model:
        yield _tried("eye model", partial(_eye_model, settings.eye_model))
    yield from _gpu()
    yield _tried("stream", lambda: _port(settings))
    yield (memory := _tried("shared memory", _shared_memory))
    if memory.verdict == "ok":
        yield from _sources(settings)
    if cause := why_no_display():
        yield Diagnosis("note", "window", f"None, as {cause}. The stream needs none.")


def _tried(subject: str, check: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis("ok", subject, check())
    except (GazelineError, OSError) as error:
        return Diagnosis("problem", subject, describe(error))


def _runtime() -> str:
    found = []
    for package in ("onnxruntime", "onnxruntime-gpu"):
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{package} {metadata.version(package)}")
    if len(found) > 1:
        raise GazelineError(
            f"{' and '.join(found)} overwrite each other. Run "
            "`pip uninstall onnxruntime onnxruntime-gpu`, then install Gazeline again."
        )
    return f"{''.join(found)}, with telemetry off"


def _models(settings: Settings) -> str:
    from realtime.people.watcher import load_follower, warm_up

    warm_up(follower := load_follower(settings))
    return f"{settings.model} and detector {settings.detector} run on {follower.provider}"


def _eye_model(path: str) -> str:
    from models.eyes.reader import EyeReader

    return "it loads, and is for pictures of {} x {}".format(*EyeReader(path).model.size)


def _gpu() -> Iterator[Diagnosis]:
    from models.inference.gpu.driver import GPU_REMEDY, why_no_gpu

    if cause := why_no_gpu():
        yield Diagnosis("note", "GPU", f"Not used: {cause}. {GPU_REMEDY}")


def _port(settings: Settings) -> str:
    Publisher(settings.bind, "doctor", Access(settings.keys, settings.open)).close()
    return f"{settings.bind} is free"


def _shared_memory() -> str:
    Ring().destroy()
    return "there is room for the frames"


def _sources(settings: Settings) -> Iterator[Diagnosis]:
    others = [source for source in settings.source if kind_of(source) != "camera"]
    yield from (_tried("source", partial(_sample, source, settings)) for source in others)
    if len(others) == len(settings.source):
        return
    findings = [_camera(source, name, settings) for source, name in cameras().items()]
    # One camera shows as several devices, most of which give no picture.
    working = [finding for finding in findings if finding.verdict == "ok"]
    yield from working or findings
    if not findings:
        yield Diagnosis(
            "note", "camera", "None found. Plug one in, or use --source demo or a file."
        )


def _camera(source: str, name: str, settings: Settings) -> Diagnosis:
    finding = _tried("camera", partial(_sample, source, settings))
    return finding._replace(text=f"{name}: {finding.text}")


def _sample(source: str, settings: Settings) -> str:
    """Measure a source from a process of its own, as a camera can hang."""
    if kind_of(source) == "pushed":
        open_source(source, keys=settings.keys).close()
        return f"{source} is free for pushed frames"
    name, ring = printable(source), Ring(settings.most_pixels)
    refs: list[FrameRef] = []
    worker = Worker("capture", source, settings, ring, None)
    worker.send("play")
    deadline_s = time.monotonic() + OPEN_S
    try:
        while len(refs) < SAMPLED_FRAMES and worker.pipe.poll(deadline_s - time.monotonic()):
            message = worker.receive()
            if isinstance(message, FrameRef):
                refs.append(message)
            elif isinstance(message, Ended):
                break
            elif isinstance(message, Failed | Died):
                raise GazelineError(message.cause)
    finally:
        worker.stop()
        ring.destroy()
    if not refs:
        raise GazelineError(f"No picture comes from {name}. Close any other program that uses it.")
    span_s = refs[-1].time_s - refs[0].time_s
    rate = f" at {(len(refs) - 1) / span_s:.0f} fps" if span_s else ""
    black = ", all black: is the lens covered?" * refs[-1].is_black
    return f"{name} gives {refs[0].size[0]} x {refs[0].size[1]}{rate}{black}"
