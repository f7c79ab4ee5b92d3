"""Studies whose stores are written by hand, so that every right answer is known."""

import csv

import numpy as np
from helpers import blob

from realtime.analysis import store
from realtime.analysis.batch import analyze
from realtime.analysis.inputs import Input, fingerprint_of
from realtime.analysis.options import inference_settings
from realtime.analysis.study import Study
from realtime.settings import load_settings
from realtime.types import FrameResult, People

REGIONS = "[regions.toy]\nbox = [0.4, 0.7, 0.6, 0.9]\n[regions.door]\nbox = [0, 0.6, 0.1, 1]\n"
LEFT, RIGHT = [0.1, 0.1, 0.2, 0.3], [0.8, 0.1, 0.9, 0.3]
POINTS = {"toy": (0.5, 0.8), "door": (0.04, 0.8)}
HEATMAPS = {name: blob(point) / blob(point).sum() for name, point in POINTS.items()}
ELSEWHERE = blob((0.5, 0.2)) / blob((0.5, 0.2)).sum()
FPS = 10


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def person(number, head, target, direction=(1, 0, 0)):
    """`target` is a region, another id, "other", "camera", "out_of_frame" or "unsure"."""
    watched = target if isinstance(target, int) else 0
    in_frame = {"camera": 0.05, "out_of_frame": 0.05, "unsure": 0.4}.get(target, 0.9)
    at_camera = {"camera": 0.9, "unsure": 0.3}.get(target, 0.02)
    place = POINTS.get(target, (0.5, 0.2)), in_frame, HEATMAPS.get(target, ELSEWHERE)
    values = head, 1, *place, direction, at_camera, 0.1 if watched else in_frame
    columns = (np.array([value], np.float32) for value in values)
    choice = np.array([[watched, 0]]), np.array([[0.8 * bool(watched), 0]], np.float32)
    return People(np.array([number]), *columns, *choice)


def frames(seconds, people_at):
    for n in range(round(seconds * FPS)):
        people = People.joined(people_at((n + 0.5) / FPS))
        yield FrameResult(people, n / FPS, (640, 360), (n + 1) / FPS)


def dyad(time_s):
    """60 s. The left one looks at the toy, is hidden from 20 to 30 s, and comes back as id 3."""
    left = [person(1, LEFT, "toy")] if time_s < 20 else []
    left += [person(3, LEFT, 2)] if time_s > 30 else []
    return [*left, person(2, RIGHT, "toy" if time_s < 40 else 3)]


def make_study(folder, inputs, seconds=60, people=""):
    """In `folder`/study, from a function of time for each input, as `dyad` is."""
    (folder / "regions.toml").write_text(REGIONS)
    with (study := Study(folder / "study")).writing():
        for name, people_at in inputs.items():
            (video := folder.resolve() / f"{name}.mp4").write_text(name)
            study.inputs[name] = Input(video, name, fingerprint_of(video))
            info = {part: {"name": "builtin", "sha256": "0" * 64} for part in store.PARTS}
            info |= {"settings": inference_settings({}), "provider": "cpu", "notes": []}
            info |= {"size": (640, 360), "key": store.key_for(info, fingerprint_of(video))}
            store.write_store(study.folder / name / store.NAME, frames(seconds, people_at), info)
            if people:
                (study.folder / name / "people.toml").write_text(people)
        study.save()
    assert not analyze([], study.folder, load_settings(regions=str(folder / "regions.toml")))
    return study.folder


def looks_in(folder, *columns):
    columns = columns or ("person", "target", "start_s", "end_s")
    return [
        " ".join(
            (row["target"] or row["target_kind"]) if c == "target" else row[c] for c in columns
        )
        for row in rows(folder / "looks.csv")
    ]


def summary_of(folder, column):
    return {
        (row["trial"], row["person"], row["target"] or row["target_kind"]): (
            float(row[column]) if row[column] else None
        )
        for row in rows(folder / "summary.csv")
    }


def notes_of(folder):
    return {row["input"]: row["note"] for row in rows(folder / "inputs.csv")}


def states_of(folder):
    return {row["input"]: row["state"] for row in rows(folder / "inputs.csv")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.csv") if path.name != "inputs.csv"}
