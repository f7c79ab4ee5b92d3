"""Labelled pictures, from recordings or from any table of images and angles."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from calibration.recording.events import Started
from calibration.recording.folder import HEADER, LABELS, Recording, runs_in
from calibration.recording.journal import read_journal
from calibration.rig import ReadyRig
from models.common.errors import GazelineError
from models.common.tables import blame, number_in, read_table, yes_or_no
from models.eyes.model import Gives, Truth

log = logging.getLogger(__name__)

T = TypeVar("T")
COLUMNS = ("image", "subject", "pose", "yaw_deg", "pitch_deg")
ALIASES = {"yaw": "yaw_deg", "pitch": "pitch_deg", "file": "image", "participant": "subject"}
MOST_PICTURES = 200_000
AXES = {"angles": ("yaw_deg", "pitch_deg"), "screen": ("screen_x", "screen_y")}


class LabelledImage(NamedTuple):
    image: Path
    origin: str  # the table and line
    subject: str
    pose: str
    sitting: str
    target: str  # empty where the table does not say
    label: tuple[float, float]  # yaw and pitch; from the crosses alone, the point on the screen
    truth: Truth
    gives: Gives = "angles"
    eye_z_mm: float | None = None
    rig: ReadyRig | None = None
    recorded_s: float = 0.0


def read_samples(inputs: Sequence[Path], frames: int) -> list[LabelledImage]:
    """At most `frames` evenly spaced valid ones of each subject in each pose; with 0, all."""
    blocks: dict[tuple[str, str], list[LabelledImage]] = defaultdict(list)
    subjects: dict[str, str] = {}
    poses: dict[str, str] = {}
    for table in dict.fromkeys(table for given in inputs for table in _tables(given)):
        for sample in _samples(table):
            # S01 must not be trained on while s01 is tested.
            subject = subjects.setdefault(sample.subject.casefold(), sample.subject)
            pose = poses.setdefault(sample.pose.casefold(), sample.pose)
            blocks[subject, pose].append(sample._replace(subject=subject, pose=pose))
    samples = [sample for block in blocks.values() for sample in evenly(block, frames)]
    _check(samples, ", ".join(map(str, inputs)))
    if len(samples) < (valid := sum(map(len, blocks.values()))):
        log.info("Taking %d of %d valid pictures; --frames 0 takes all.", len(samples), valid)
    return samples


def evenly(items: Sequence[T], most: int) -> list[T]:
    if not 0 < most < len(items):
        return list(items)
    return [items[index] for index in np.linspace(0, len(items) - 1, most).round().astype(int)]


def _check(samples: list[LabelledImage], inputs: str) -> None:
    if not samples:
        raise GazelineError(f"There is no valid row in {inputs}.")
    if len(samples) > MOST_PICTURES:
        raise GazelineError(
            f"That is {len(samples)} pictures, and the limit is {MOST_PICTURES}: lower --frames."
        )
    if missing := [sample for sample in samples if not os.path.isfile(sample.image)]:  # noqa: PTH113
        others = f" {len(missing) - 1} more are missing." if missing[1:] else ""
        raise GazelineError(f"{missing[0].origin}: there is no image {missing[0].image}.{others}")
    for kind, flags in (
        ("--no-tracker", [sample.gives == "screen" for sample in samples]),
        ("--simulate", [sample.truth == "simulator" for sample in samples]),
    ):
        if any(flags) and not all(flags):
            one, other = (samples[flags.index(x)].origin.rpartition(",")[0] for x in (True, False))
            raise GazelineError(
                f"{one} was made with {kind} and {other} was not. Name folders of one kind."
            )
    image, count = Counter(sample.image for sample in samples).most_common(1)[0]
    if count > 1:
        log.warning("%s is in %d rows. A picture in several can flatter the results.", image, count)


def _tables(given: Path) -> list[Path]:
    if not given.is_dir():
        return [given]
    if (given / LABELS).is_file():
        return [given / LABELS]
    if tables := sorted(given.glob(f"*/{LABELS}")):
        return tables
    raise GazelineError(
        f"Neither {given} nor a folder in it has a {LABELS}. Name recordings, or a table's file."
    )


def _samples(table: Path) -> Iterator[LabelledImage]:
    folder = table.resolve().parent
    truth: Truth = "table"
    gives: Gives = "angles"
    runs: dict[str, Started] = {}
    if (folder / HEADER).is_file():
        recording = Recording.open(folder)
        truth, gives = ("tracker", "angles") if recording.tracker else ("crosses", "screen")
        truth = "simulator" if recording.simulated else truth
        firsts = {run.name: next(read_journal(run), (None,))[0] for run in runs_in(folder)}
        runs = {name: first for name, first in firsts.items() if isinstance(first, Started)}
    needed = dict.fromkeys([*COLUMNS, *AXES[gives]])
    for origin, row in read_table(table, list(needed), ALIASES):
        with blame(origin):
            if "valid" not in row or yes_or_no(row, "valid"):
                yield _sample(row, origin, folder, truth, gives, runs)


def _sample(
    row: Mapping[str, str],
    origin: str,
    folder: Path,
    truth: Truth,
    gives: Gives,
    runs: Mapping[str, Started],
) -> LabelledImage:
    if blank := [name for name in COLUMNS[:3] if not row[name]]:
        raise ValueError(f"{blank[0]} is empty")
    parts = re.split(r"[/\\]", row["image"])
    image, run = folder / "/".join(parts), runs.get(parts[0])
    x, y = (number_in(row, name) for name in AXES[gives])
    if max(abs(x), abs(y)) >= 90:
        raise ValueError("yaw_deg and pitch_deg must lie between -90 and 90")
    rig = run.rig if run else None
    return LabelledImage(
        image=image,
        origin=origin,
        subject=row["subject"],
        pose=row["pose"],
        sitting=row.get("sitting") or str(image.parent),
        target=row.get("target", ""),
        label=(x, y),
        truth=truth,
        gives=gives,
        eye_z_mm=number_in(row, "eye_z_mm") if rig and row.get("eye_z_mm") else None,
        rig=rig,
        recorded_s=number_in(row, "time_s") if rig and row.get("time_s") else 0.0,
    )
