"""Speed beside the baseline, by stage, and as people and pixels grow. Needs an idle machine.

python benchmarks/speed.py CLIP BASELINE.onnx

CLIP is 720p with two or three people. The baseline decodes each frame and runs BASELINE, a YOLO
"wholebody25" head detector, in a plain loop with ONNX Runtime's defaults.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from clips import frames_of, repeat_clip, run, write_clip
from live import measure

from models.common.boxes import as_boxes
from models.inference.runtime import onnxruntime
from realtime.attention.attention import Attention
from realtime.people.watcher import Watcher, warm_up
from realtime.settings import load_settings
from realtime.video.sources import open_source

FRAMES, TURNS = 300, 6


def each_ms(work: Callable[[Any], object], items: Iterable[Any]) -> float:
    start_s, count = time.perf_counter(), 0
    for item in items:
        work(item)
        count += 1
    return round(1000 * (time.perf_counter() - start_s) / count, 2)


def baseline_fps(clip: Path, detector: Path) -> float:
    session = onnxruntime.InferenceSession(detector, providers=["CPUExecutionProvider"])

    def detect(picture: Any) -> None:
        session.run(None, {"input_bgr": picture.image.transpose(2, 0, 1)[None].astype(np.float32)})

    return round(1000 / each_ms(detect, open_source(str(clip))), 1)


def analyze_fps(clip: Path, frames: int) -> dict[str, float]:
    """From the command to its last file, so with starting, scoring and the report."""
    usage = run("realtime", "analyze", clip, "--out", clip.with_suffix(""))
    return {"fps": round(frames / usage["seconds"], 1), "memory_mb": usage["memory_mb"]}


def stages_ms(clip: Path) -> dict[str, Any]:
    """On one core."""
    cv2.setNumThreads(1)
    watcher, attention = Watcher(load_settings(threads=1)), Attention()
    warm_up(watcher.follower)
    frames = [(image, index / 30) for index, image in enumerate(frames_of(clip, 90))]
    tracked: list[Any] = []
    results: list[Any] = []
    start_s = time.process_time()
    count = sum(1 for _ in open_source(str(clip)))
    report: dict[str, Any] = {
        "decode": round(1000 * (time.process_time() - start_s) / count, 2),
        "photo_detection": each_ms(lambda f: watcher.follower.detector(f[0]), frames[:20]),
        "heads_and_tracking": each_ms(lambda f: tracked.append(watcher.track(*f)), frames),
        "gaze": each_ms(lambda t: results.append(watcher.estimate(t)), tracked),
        "attention": each_ms(attention.update, results),
    }
    corners = np.random.default_rng(0).uniform(0, 0.9, (50, 2))
    heads = as_boxes(np.hstack([corners, corners + 0.1]))
    report["gaze_by_people"] = {
        n: each_ms(lambda boxes: watcher.follower.model(frames[0][0], boxes), [heads[:n]] * 10)
        for n in (1, 3, 10, 50)
    }
    return report


def main(clip: Path, detector: Path, scratch: Path) -> dict[str, Any]:
    usual = write_clip(clip, scratch / "720.mp4", FRAMES)
    minute = repeat_clip(usual, scratch / "minute.mp4", TURNS)
    baseline, ours = baseline_fps(usual, detector), analyze_fps(minute, FRAMES * TURNS)
    by_height = {}
    for height in (480, 1080, 2160):
        short = write_clip(clip, scratch / f"short{height}.mp4", 60, height)
        by_height[height] = analyze_fps(repeat_clip(short, scratch / f"{height}.mp4", 10), 600)
    return {
        "baseline_fps": baseline,
        "analyze": ours | {"times_baseline": round(ours["fps"] / baseline, 1)},
        "analyze_by_height": by_height,
        "live": measure(str(minute), ["--duration", "20"]),
        "stages_ms": stages_ms(usual),
    }


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(main(Path(sys.argv[1]), Path(sys.argv[2]), Path(folder)), indent=1))
