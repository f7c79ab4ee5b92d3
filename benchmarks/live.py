"""The live app as a subscriber sees it: frames, latency, start-up, processor time and memory.

python benchmarks/live.py CLIP [further options of `gazeline run`]
"""

import json
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import psutil
from clips import free_address, usage

from realtime.client import messages

SILENCE_S = 60


def measure(source: str, options: list[str]) -> dict[str, object]:
    address = free_address()
    command = ["-m", "realtime.app", "--source", source, "--bind", address, "--no-window"]
    latencies_ms, people, samples = [], [], []
    started_s, first_s = time.time(), 0.0
    with (
        psutil.Popen([sys.executable, *command, *options], stdout=subprocess.DEVNULL) as app,
        closing(messages(address, ["gaze", "status"], timeout_s=SILENCE_S)) as stream,
    ):
        for topic, fields, _ in stream:
            if topic == "gaze":
                latencies_ms.append(1000 * (time.time() - fields["time"]))
                people.append(len(fields["people"]))
                first_s = first_s or time.time()
            elif fields["state"] == "stopped":
                break
            elif first_s:
                with suppress(psutil.NoSuchProcess):
                    samples.append(usage(app))
    captured = fields["processed"] + fields["dropped"]
    report = {
        "model": fields["model"],
        "provider": fields["provider"],
        "people": round(float(np.mean(people)), 1),
        "frames": captured,
        "arrived_percent": round(100 * len(latencies_ms) / captured, 1),
        "latency_median_ms": round(float(np.median(latencies_ms)), 1),
        "latency_95_ms": round(float(np.percentile(latencies_ms, 95)), 1),
        "first_message_s": round(first_s - started_s, 2),
    }
    if len(samples) > 1:
        wall_s, cpu_s, _ = np.subtract(samples[-1], samples[0])
        report |= {"cores": round(cpu_s / wall_s, 2), "memory_mb": round(samples[-1][2] / 1e6)}
    return report


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(json.dumps(measure(sys.argv[1], sys.argv[2:])))
