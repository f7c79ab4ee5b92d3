"""A recording on the simulator at 1280 x 1024 and 30 fps: what is lost, and how true the rest is.

python benchmarks/recording.py [--exact-rig] [further options of `gazeline-calibrate record`]

The rig is first measured through the noisy tracker, unless --exact-rig is given.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
from clips import free_address, program

from calibration.recording.build import build_outputs
from calibration.recording.folder import SUMMARY, Recording
from calibration.report.summary import Summary
from calibration.simulator.score import score
from realtime.client import messages

CALIBRATE = program("calibration")
VIRTUAL = ["--simulate", "--no-window"]
SILENCE_S = 20
OFFSET_ERROR_MM = 3.0


def measure(out: Path, options: list[str]) -> dict[str, object]:
    if "--exact-rig" in options:
        options = [option for option in options if option != "--exact-rig"]
    else:
        rig = ["--rig", str(out / "rig.json")]
        subprocess.run([*CALIBRATE, "rig", *VIRTUAL, *rig], check=True, stdout=sys.stderr)
        options = [*rig, *options]
    live = _record(["--subject", "virtual", "--out", str(out), *VIRTUAL, *options])
    folder = out / "virtual"
    summary = Summary.load(folder / SUMMARY)
    counts = {"frames", "valid", "dropped_frames", "fps", "samples", "lost_samples", "error_deg"}
    report = summary.model_dump(include=counts) | live | {"against_truth": _score(folder)}
    recording = Recording.open(folder)
    for offset in ("ahead_mm", "above_mm"):
        eye = recording.settings.eye
        wrong = eye.model_copy(update={offset: getattr(eye, offset) + OFFSET_ERROR_MM})
        settings = recording.settings.model_copy(update={"eye": wrong})
        build_outputs(folder, recording.model_copy(update={"settings": settings}))
        report[f"with_{offset}_off_by_3"] = _score(folder)
    return report


def _record(options: list[str]) -> dict[str, float]:
    address = free_address()
    command = [*CALIBRATE, "record", "--bind", address, *options]
    latencies_ms, usage = [], []
    with (
        psutil.Popen(command, stdout=sys.stderr) as recorder,
        closing(messages(address, ["truth"], timeout_s=SILENCE_S)) as stream,
        suppress(TimeoutError),
    ):
        for _, fields, _ in stream:
            latencies_ms.append(1000 * (time.time() - fields["time"]))
            if len(latencies_ms) % 30 == 1:
                family = [recorder, *recorder.children()]
                usage.append((time.time(), sum(sum(each.cpu_times()[:2]) for each in family)))
    if recorder.returncode:
        sys.exit(recorder.returncode)
    wall_s, cpu_s = np.subtract(usage[-1], usage[0])
    return {
        "truth_messages": len(latencies_ms),
        "truth_latency_median_ms": round(float(np.median(latencies_ms))),
        "cores_with_simulator": round(cpu_s / wall_s, 2),
    }


def _score(folder: Path) -> dict[str, float] | None:
    found = score(folder)
    return found._asdict() if found else None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(Path(scratch), sys.argv[1:]), indent=1))
