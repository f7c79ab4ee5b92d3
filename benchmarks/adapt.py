"""What two corrected minutes do for the other videos of one room: python benchmarks/adapt.py DIR

DIR is a study of the clips that one-room/coding.csv names, analysed with one-room/regions.toml. It
is left as it is. The coding is model-labelled from two frames a second, where it was clear.
"""

import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from realtime.analysis.adapt import fit_study
from realtime.analysis.adapter import Adapter
from realtime.analysis.coding import Coding, by_input, read_codings, tiers_of
from realtime.analysis.correct import corrections_in
from realtime.analysis.corrections import CORRECTIONS
from realtime.analysis.names import PeopleFile
from realtime.analysis.runner import annotations_of
from realtime.analysis.study import Study
from realtime.analysis.timeline import Timeline, side_by_side

CODING = Path(__file__).with_name("one-room") / "coding.csv"
CORRECTED_S, SPLITS = 120, 10


def name_people(study: Study) -> None:
    """Of the two who are seen longest, the lower sits in front."""
    for job in study.jobs():
        longest = sorted((job.info or {})["people"], key=lambda p: p["first_s"] - p["last_s"])[:2]
        back, front = sorted(longest, key=lambda person: person["first_head"][3])
        people = PeopleFile().with_name("back", back["id"]).with_name("front", front["id"])
        study.set_people(job.input.name, people)


def seconds(study: Study, name: str, coding: Coding, adapter: Adapter | None) -> Counter[str]:
    """The coded time, by target and by what the looks say."""
    looks = replace(study.job(name).scorer(model_only=True), adapter=adapter).score().final
    found, total = tiers_of(annotations_of(looks), {}), Counter[str]()
    for person, coded in coding.tiers({}).items():
        for start_s, end_s, (ours, theirs) in side_by_side(coded, found.get(person, Timeline())):
            if ours:
                outcome = "right" if ours == theirs else "wrong" if theirs else "unsure"
                milliseconds = round(1000 * (end_s - start_s))
                total.update(dict.fromkeys(("all", outcome, f"at {ours}"), milliseconds))
                total[f"right at {ours}"] += milliseconds * (ours == theirs)
    return total


def main(folder: Path) -> dict[str, Any]:
    name_people(study := Study.open(folder))
    codings = by_input(read_codings([CODING], study.input_names), study.input_names, None)
    plain = {name: seconds(study, name, coding, None) for name, coding in codings.items()}
    before, after, left, fit_s = Counter[str](), Counter[str](), [], []
    for seed in range(SPLITS):
        for path in folder.glob(f"*/{CORRECTIONS}"):
            path.unlink()
        held_out, corrected_s = np.random.default_rng(seed).permutation(list(codings)).tolist(), 0
        while corrected_s + max(s[3] for s in codings[held_out[-1]].annotations) <= CORRECTED_S:
            job = study.job(name := held_out.pop())
            study.correct(name, corrections_in(codings[name], job, {}))
            corrected_s += (job.info or {})["duration_s"]
        start_s = time.process_time()
        result = fit_study(study)
        fit_s.append(time.process_time() - start_s)
        adapter = result.adapter if result.helps else None
        old = sum((plain[name] for name in held_out), Counter[str]())
        new = sum((seconds(study, n, codings[n], adapter) for n in held_out), Counter[str]())
        before, after = before + old, after + new
        left.append(round((new["all"] - new["right"]) / (old["all"] - old["right"]), 2))
    targets = sorted({item.value for coding in codings.values() for item in coding.annotations})
    return {
        when: {key: round(total[key] / total["all"], 3) for key in ("right", "wrong", "unsure")}
        | {f"right at {t}": round(total[f"right at {t}"] / total[f"at {t}"], 2) for t in targets}
        for when, total in {"before": before, "after": after}.items()
    } | {"wrong_and_unsure_left": sorted(left), "fit_cpu_s": round(max(fit_s), 1)}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        print(
            json.dumps(main(shutil.copytree(Path(sys.argv[1]), Path(scratch) / "study")), indent=1)
        )
