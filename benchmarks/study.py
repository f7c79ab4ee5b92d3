"""How a study scales: python benchmarks/study.py CLIP

The clip's stored results are repeated at 30 fps, as inference on that much video takes long.
"""

import json
import resource
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from clips import run

from realtime.analysis import store
from realtime.analysis.corrections import Correction
from realtime.analysis.inputs import Input, fingerprint_of
from realtime.analysis.study import Study
from realtime.types import FrameResult, People

REGIONS = "[regions.left]\nbox = [0.1, 0.3, 0.35, 0.8]\n[regions.low]\nbox = [0.4, 0.7, 0.9, 1]\n"


def repeated(source: Path, out: Path, inputs: int, seconds: int) -> Study:
    """A study whose inputs each have the results of the store at `source`, over and over."""
    info = store.read_info(source) or {}
    people = [
        People._make(column[rows] for column in chunk.people)
        for chunk in store.read_chunks(source)
        for _, _, rows in chunk.frames()
    ]
    with (study := Study(out)).writing():
        for name in map(str, range(inputs)):
            (video := study.folder / f"{name}.mp4").write_text(name)
            study.inputs[name] = Input(video, name, fingerprint_of(video))
            frames = enumerate(islice(cycle(people), 30 * seconds))
            results = (FrameResult(p, n / 30, info["size"], (n + 1) / 30) for n, p in frames)
            own = info | {"key": store.key_for(info, fingerprint_of(video))}
            store.write_store(study.folder / name / store.NAME, results, own)
        study.save()
    return study


def timed(*arguments: object) -> dict[str, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    usage, after = run("realtime", *arguments), resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage | {"cpu_s": round(sum(after[:2]) - sum(before[:2]), 2)}


def hour(source: Path, out: Path, regions: Path) -> dict[str, Any]:
    study, rng = repeated(source, out, 1, 3600), np.random.default_rng(0)
    people = list(study.job("0").names().labels.values())
    targets = [("region", "left"), ("region", "low"), ("camera", None)]
    timed("analyze", "--out", out, "--regions", regions)
    spans = [(3.6 * n, 3.6 * n + rng.uniform(0.5, 3)) for n in range(1000)]
    study.correct(
        "0", [Correction(rng.choice(people), *targets[rng.integers(3)], *s) for s in spans]
    )
    report: dict[str, Any] = {"people": len(people), "score": timed("analyze", "--out", out)}
    scorer, start_s = study.job("0").scorer(), time.process_time()
    next(scorer.chunks(3000, 3001))
    report["seek_cpu_ms"] = round(1000 * (time.process_time() - start_s))
    return report | {"adapt": timed("adapt", out)}


def main(clip: Path, scratch: Path) -> dict[str, Any]:
    (regions := scratch / "regions.toml").write_text(REGIONS)
    run("realtime", "analyze", clip, "--out", scratch / "one")
    source = scratch / "one" / clip.stem / store.NAME
    report = {"an hour with 1,000 corrections": hour(source, scratch / "hour", regions)}
    for inputs in (5, 50, 500):
        out = repeated(source, scratch / str(inputs), inputs, 10).folder
        report[f"{inputs} inputs of 10 s"] = {
            "score": timed("analyze", "--out", out, "--regions", regions),
            "nothing to do": timed("analyze", "--out", out),
        }
    return report


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(main(Path(sys.argv[1]), Path(folder)), indent=1))
