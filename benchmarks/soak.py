"""The live app for a long time, with a worker killed or frozen in turn and a stalling subscriber.

python benchmarks/soak.py CLIP MINUTES
"""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from itertools import cycle

import numpy as np
import psutil
from clips import free_address, program, usage

from realtime.client import messages, subscribe

FAULT_EVERY_S, STALL_S = 65, 60
# Each worker is known by a library that only it loads.
FAULTS = [(w, f) for f in (signal.SIGKILL, signal.SIGSTOP) for w in ("onnxruntime", "/av/")]


def stall(address: str, ages_ms: list[float]) -> None:
    """How old the frame is that a reader gets after each stall."""
    for frame in subscribe(address):
        ages_ms.append(1000 * (time.time() - frame.time))
        time.sleep(STALL_S)


def soak(clip: str, minutes: float) -> dict[str, object]:
    address, faults = free_address(), cycle(FAULTS)
    options = ["--source", clip, "--loop", "--no-window", "--bind", address]
    times_s, latencies_ms, memory_mb = [], [], []
    ages_ms: list[float] = []
    injected, last_frame, fault_due_s = 0, -1, time.time() + FAULT_EVERY_S
    threading.Thread(target=stall, args=(address, ages_ms), daemon=True).start()
    command = program("realtime", "run", *options, "--duration", 60 * minutes)
    with (
        psutil.Popen(command, stdout=subprocess.DEVNULL) as app,
        closing(messages(address, ["gaze", "status"], timeout_s=60)) as stream,
    ):
        for topic, fields, _ in stream:
            if topic == "gaze":
                times_s.append(time.time())
                latencies_ms.append(1000 * (times_s[-1] - fields["time"]))
                last_frame = fields["frame"]
            elif fields["state"] == "stopped":
                break
            elif time.time() > fault_due_s:
                memory_mb.append(usage(app)[2] / 1e6)
                _inject(app, *next(faults))
                injected, fault_due_s = injected + 1, fault_due_s + FAULT_EVERY_S
    thirds = [np.array_split(values, 3)[::2] for values in (latencies_ms, memory_mb)]
    return {
        "exit_status": app.returncode,
        "faults": injected,
        "longest_silence_s": round(float(np.diff(times_s).max()), 2),
        "frames": {"last_number": last_frame, "received": len(times_s)}
        | {name: fields[name] for name in ("processed", "dropped")},
        "latency_95_ms_first_and_last_third": [round(np.percentile(v, 95)) for v in thirds[0]],
        "memory_mb_first_and_last_third": [round(max(v, default=0)) for v in thirds[1]],
        "frame_age_after_stall_median_ms": round(float(np.median(ages_ms))),
    }


def _inject(app: psutil.Process, library: str, fault: signal.Signals) -> None:
    for child in app.children():
        with suppress(psutil.NoSuchProcess):
            if any(library in item.path for item in child.memory_maps()):
                child.send_signal(fault)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(json.dumps(soak(sys.argv[1], float(sys.argv[2])), indent=1))
