"""What the benchmarks share: clips made from a given one, and commands run under a meter."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import psutil

from models.common.images import Image
from realtime.video.sources import open_source


def frames_of(clip: Path, count: int) -> list[Image]:
    return [picture.image for picture in islice(open_source(str(clip)), count)]


def write_clip(clip: Path, path: Path, frames: int, height: int = 720, fps: int = 30) -> Path:
    """The clip's start, played forth and back, at a size and rate of our choice."""
    images = frames_of(clip, min(frames, 150))
    with av.open(str(path), "w") as file:
        stream: Any = file.add_stream("libx264", rate=fps, options={"preset": "veryfast"})
        stream.cctx.height, stream.cctx.width = height, round(height * 8 / 9) * 2
        for image in islice(cycle(images + images[-2:0:-1]), frames):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        file.mux(stream.encode())
    return path


def repeat_clip(clip: Path, path: Path, times: int) -> Path:
    """With no encoding, so that an hour is made in seconds."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as file:
        video = source.streams.video[0]
        stream = file.add_stream_from_template(video)
        for turn in range(times):
            for packet in _packets(clip):
                shift = turn * (video.duration or 0)
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                packet.stream = stream
                file.mux(packet)
    return path


def _packets(clip: Path) -> Iterator[Any]:
    with av.open(str(clip)) as source:
        yield from (packet for packet in source.demux(video=0) if packet.size)


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def usage(app: psutil.Process) -> tuple[float, float, int]:
    """The time, and all processes' processor time and resident memory."""
    family = [app, *app.children()]
    cpu_s = sum(sum(process.cpu_times()[:2]) for process in family)
    return time.time(), cpu_s, sum(process.memory_info().rss for process in family)


def program(package: str, *arguments: object) -> list[str]:
    return [sys.executable, "-c", f"from {package}.cli import main; main()", *map(str, arguments)]


def run(package: str, *arguments: object) -> dict[str, float]:
    """From the command to its end, and its greatest resident memory."""
    start_s, peak = time.perf_counter(), 0
    with psutil.Popen(program(package, *arguments), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        sys.exit(process.returncode)
    return {"seconds": round(time.perf_counter() - start_s, 2), "memory_mb": round(peak / 1e6)}
