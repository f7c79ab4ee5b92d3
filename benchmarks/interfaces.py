"""Every other interface, at a usual size and at ten times it. Needs an idle machine.

python benchmarks/interfaces.py CLIP GAZE_LABELS.json CAPTURE.raw

CAPTURE is a FASTRAK capture with the output list 0,2,0,0,11,1 in centimetres.
"""

import json
import os
import shutil
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from clips import frames_of, free_address, run
from speed import each_ms

from models import GazeFollower
from models.common.images import resize
from models.data.datasets import read_gaze
from models.data.native import write_labels
from realtime.analysis import store
from realtime.attention.attention import Attention
from realtime.client import subscribe
from realtime.people.watcher import Watcher
from realtime.transport.publisher import Publisher
from realtime.types import FrameResult, People


def one_photo_ms(clip: Path) -> dict[str, float]:
    follower, photo = GazeFollower(), frames_of(clip, 1)[0]
    follower(photo)
    photos = {"1 Mpx": photo, "10 Mpx": resize(photo, 4224, 2376)}
    return {name: each_ms(follower, [image] * 20) for name, image in photos.items()}


def client_ms(clip: Path, copies: int) -> float:
    """The reader's processor time per frame, with the clip's people that many times over."""
    people, _ = Attention().update(Watcher().update(frames_of(clip, 1)[0], 0))
    crowd = [replace(person, id=n) for n, person in enumerate(people * copies)]
    address, done = free_address(), threading.Event()

    def publish() -> None:
        with closing(Publisher(address, "file")) as publisher:
            while not done.wait(0.005):
                publisher.send_people(crowd, 0, time.perf_counter(), (1280, 720))

    threading.Thread(target=publish).start()
    start_s = time.thread_time()
    count = len(list(islice(subscribe(address, max_lag_s=None), 200)))
    done.set()
    return round(1000 * (time.thread_time() - start_s) / count, 2)


def rescoring(clip: Path, out: Path) -> dict[str, Any]:
    """The clip's stored results are repeated at 30 fps, as inference on an hour takes long."""
    run("realtime", "analyze", clip, "--out", out)
    path, report = out / clip.stem / store.NAME, {}
    info = store.read_info(path) or {}
    people = [
        People._make(column[rows] for column in chunk.people)
        for chunk in store.read_chunks(path)
        for _, _, rows in chunk.frames()
    ]
    for minutes in (1, 6, 60):
        frames = enumerate(islice(cycle(people), 1800 * minutes))
        results = (FrameResult(p, n / 30, info["size"], (n + 1) / 30) for n, p in frames)
        store.write_store(path, results, info)
        regions = out / "regions.toml"
        regions.write_text(f"[regions.r{minutes}]\nbox = [0.1, 0.3, 0.35, 0.8]")
        usage = run("realtime", "analyze", clip, "--out", out, "--regions", regions)
        report[f"{minutes} min"] = usage | {"store_mb": round(path.stat().st_size / 1e6, 1)}
    return report


def building(out: Path) -> dict[str, Any]:
    """A simulated subject of about 1,200 frames; then ten of them, as links to the same files."""
    run("calibration", "record", "--simulate", "--no-window", "--subject", "s0", "--out", out)
    one = run("calibration", "build", out)
    for number in range(1, 10):
        shutil.copytree(out / "s0", out / f"s{number}", copy_function=os.link)
    return {"1 subject": one, "10 subjects": run("calibration", "build", out)}


def main(clip: Path, labels: Path, capture: Path, scratch: Path) -> dict[str, Any]:
    report: dict[str, Any] = {
        "help": {name: run(name, "--help") for name in ("realtime", "models", "calibration")},
        "one_photo_ms": one_photo_ms(clip),
        "rescoring": rescoring(clip, scratch / "results"),
        "build": building(scratch / "recordings"),
    }
    cases = read_gaze(labels)
    for times in (1, 10):
        write_labels(few := scratch / "labels.json", islice(cycle(cases), 100 * times))
        (raw := scratch / "capture.raw").write_bytes(capture.read_bytes() * 50 * times)
        items = ["--items", "0,2,0,0,11,1", "--units", "cm"]
        report[f"x{times}"] = {
            "client_ms": client_ms(clip, times),
            f"evaluate {100 * times} cases": run("models", "evaluate", "gaze", few),
            f"decode {raw.stat().st_size // 57} records": run("calibration", "decode", raw, *items),
        }
    return report


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        clip, labels, capture = map(Path, sys.argv[1:])
        print(json.dumps(main(clip, labels, capture, Path(folder)), indent=1))
