"""Seeded virtual labs with random metal, delay, noise and touch errors: is the report's error true?

python benchmarks/labs.py [FIRST_SEED [COUNT]]

Each lab measures its rig and records a subject by the real procedures, in virtual time. A JSON line
per lab goes to standard error. The exit status is 1 if a clean lab is refused, or if the true error
is within 1.5 times the estimate in under 95% of those that are accepted.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from calibration.settings import Settings
from calibration.simulator.conditions import MAKERS_ACCURACY_MM, random_conditions
from calibration.simulator.score import score
from calibration.simulator.virtual_lab import VirtualLab
from calibration.stepped import stepped_recording, stepped_rig
from models.common.errors import GazelineError

FIRST_SEED, LABS = 1000, 50
MOST_RATIO, LEAST_SHARE = 1.5, 0.95
SETTINGS = Settings.model_validate(
    {"camera": {"width": 640, "height": 512, "fps": 15}, "protocol": {"seconds": 0.8, "loops": 1}}
)


def run_lab(seed: int, folder: Path) -> dict[str, Any]:
    conditions = random_conditions(seed)
    virtual = VirtualLab(SETTINGS, conditions=conditions)
    shown = ("seed", "metal_mm", "noise_mm", "touch_mm", "delay_s", "wave_pace", "screen_mm")
    result = {name: np.round(getattr(conditions, name), 3).tolist() for name in shown}
    try:
        rig = stepped_rig(SETTINGS, virtual, folder / "rig.json")
        summary = stepped_recording(SETTINGS, virtual, rig, folder / "s01", draws_subject=False)
    except GazelineError as error:
        return result | {"refused": str(error)}
    truth = score(folder / "s01")
    if not (truth and summary.error_deg):
        return result | {"refused": "No frame is valid."}
    return result | {
        "true_deg": truth.gaze_rms_deg,
        "estimate_deg": round(summary.error_deg, 3),
        "delay_error_ms": round(1000 * (rig.delay_s - conditions.delay_s), 1),
        "budget_deg": {name: round(deg, 3) for name, deg in summary.error_budget_deg.items()},
    }


def summarise(labs: list[dict[str, Any]]) -> dict[str, Any]:
    accepted = [lab for lab in labs if "refused" not in lab]
    clean = [lab for lab in labs if lab["metal_mm"] <= MAKERS_ACCURACY_MM]
    true, estimate = np.transpose([[lab["true_deg"], lab["estimate_deg"]] for lab in accepted])
    ratios = true / estimate
    return {
        "labs": len(labs),
        "clean": len(clean),
        "clean_refused": sum("refused" in lab for lab in clean),
        "accepted": len(accepted),
        "share_within_1.5": round(float(np.mean(ratios <= MOST_RATIO)), 3),
        "median_and_worst": {
            name: np.round([np.median(values), np.max(values)], 2).tolist()
            for name, values in {
                "true_deg": true,
                "estimate_deg": estimate,
                "true_over_estimate": ratios,
                "delay_error_ms": np.abs([lab["delay_error_ms"] for lab in accepted]),
                "accepted_metal_mm": np.array([lab["metal_mm"] for lab in accepted]),
            }.items()
        },
    }


def main(first_seed: int = FIRST_SEED, count: int = LABS) -> None:
    cv2.setNumThreads(1)
    labs = []
    for seed in range(first_seed, first_seed + count):
        with tempfile.TemporaryDirectory() as scratch:
            labs.append(run_lab(seed, Path(scratch)))
        print(json.dumps(labs[-1]), file=sys.stderr, flush=True)
    summary = summarise(labs)
    print(json.dumps(summary, indent=1))
    sys.exit(int(summary["clean_refused"] > 0 or summary["share_within_1.5"] < LEAST_SHARE))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
