"""From stored frame results to targets, looks and episodes, a chunk at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from models.common.boxes import Floats, centres
from models.common.tables import csv_cell, table_file
from realtime.analysis import store
from realtime.analysis.adapter import Adapter
from realtime.analysis.corrections import Timelines
from realtime.analysis.looks import Looks
from realtime.analysis.names import Names
from realtime.analysis.store import ResultChunk
from realtime.analysis.tracks import Tracks
from realtime.analysis.trials import Trial
from realtime.attention.events import Events, TargetKey
from realtime.attention.regions import Regions
from realtime.attention.targets import choose_targets
from realtime.settings import Settings
from realtime.types import Target

FRAME_COLUMNS = (
    *("frame", "time_s", "person", "head_x1", "head_y1", "head_x2", "head_y2"),
    *("gaze_x", "gaze_y", "in_frame", "target_kind", "target", "probability"),
    *("direction_x", "direction_y", "direction_z", "at_camera", "corrected"),
)
STEPS = 10_000  # fractions are written with four decimals


class ScoredChunk(NamedTuple):
    chunk: ResultChunk  # with people's ids in place of the store's
    model_targets: list[Target]  # one per row
    targets: list[Target]  # with corrections
    corrected: list[int]  # 1 or 0


@dataclass
class Totals:
    """One person over a whole input."""

    seen: list[list[float]] = field(default_factory=list)  # spans of frames
    known: list[list[float]] = field(default_factory=list)  # spans with a target that is not unsure
    heat: Floats | float = 0.0  # heatmaps, each weighted by its `in_frame`
    places: Floats | float = 0.0  # head centres
    frames: int = 0


@dataclass
class ScoredInput:
    model: Looks  # before corrections
    final: Looks  # after them
    corrections: Timelines
    trials: Sequence[Trial]
    tells_eye_contact: bool = True  # not from a store of version 1
    totals: dict[int, Totals] = field(default_factory=lambda: defaultdict(Totals))
    # By trial, how many frames each person spent on each target.
    frames: dict[str, Counter[tuple[int, TargetKey]]] = field(
        default_factory=lambda: defaultdict(Counter)
    )


@dataclass(frozen=True)
class Scorer:
    """One input's store, with all that decides its targets."""

    path: Path
    info: dict[str, Any]
    names: Names
    regions: Regions
    settings: Settings
    corrections: Timelines = field(default_factory=dict)
    adapter: Adapter | None = None

    @cached_property
    def tracks(self) -> Tracks:
        return Tracks(self.path.parent, self.info, self.regions)

    def chunks(self, start_s: float = 0, end_s: float = np.inf) -> Iterator[ScoredChunk]:
        """Those that hold the frames of this time."""
        for chunk in self.names.applied(store.read_chunks(self.path, start_s, end_s)):
            people = chunk.people
            boxes = self.tracks.at(chunk.start_s[chunk.frame_of_row])
            attention, (width, height) = self.settings.attention, self.info["size"]
            found = choose_targets(
                people, self.regions, attention, chunk.counts, boxes, width / height
            )
            if self.adapter:
                found = self.adapter(people, found)
            targets, corrected, times_s = list(found), [0] * len(found), chunk.middle_s
            for number, timeline in self.corrections.items():
                own = people.ids == number
                for from_s, until_s, key in timeline.during(chunk.start_s[0], chunk.end_s[-1]):
                    target = Target._make([*key, float(key[0] != "unsure")])
                    for row in np.flatnonzero(own & (times_s >= from_s) & (times_s < until_s)):
                        targets[row], corrected[row] = target, 1
            yield ScoredChunk(chunk, found, targets, corrected)

    def score(self, trials: Sequence[Trial] = (), frames_csv: Path | None = None) -> ScoredInput:
        """Go through the whole input, and write `frames_csv` on the way."""
        looks, attention = Looks(self.names.labels), self.settings.attention
        result = ScoredInput(looks, looks, self.corrections, trials)
        events, first_frame = Events(attention, self.settings.people.memory_s), 0
        with table_file(frames_csv, FRAME_COLUMNS) if frames_csv else nullcontext() as file:
            for scored in self.chunks():
                chunk, ids = scored.chunk, scored.chunk.people.ids.tolist()
                result.tells_eye_contact &= chunk.people.has_choice
                for start_s, end_s, rows in chunk.frames():
                    seen = dict(zip(ids[rows], scored.model_targets[rows], strict=True))
                    looks.add(events.update(start_s, end_s, seen))
                _add_up(result, chunk, scored.targets)
                if file:
                    file.write("".join(_frame_lines(looks, scored, first_frame)))
                first_frame += len(chunk.counts)
        looks.add(events.finish())
        looks.sort()
        result.final = looks.corrected(self.corrections, attention, self.info["duration_s"])
        return result


def _add_up(result: ScoredInput, chunk: ResultChunk, targets: list[Target]) -> None:
    people, frame_of_row = chunk.people, chunk.frame_of_row
    starts, ends = chunk.start_s[frame_of_row], chunk.end_s[frame_of_row]
    keys = list(zip(people.ids.tolist(), (target[:2] for target in targets), strict=True))
    for trial in result.trials:
        # A photo's trial is as short as its frame, and still holds it.
        first, last = starts.searchsorted([trial.start_s, trial.end_s or np.inf])
        if last > first:
            result.frames[trial.name].update(keys[first:last])
    is_sure = np.array([target.kind != "unsure" for target in targets], bool)
    for number in np.unique(people.ids).tolist():
        own, totals = people.ids == number, result.totals[number]
        totals.seen += _runs(starts[own], ends[own])
        totals.known += _runs(starts[own & is_sure], ends[own & is_sure])
        totals.heat += np.tensordot(people.in_frame[own], people.heatmaps[own], 1)
        totals.places += centres(people.heads[own]).sum(0)
        totals.frames += int(own.sum())


def _runs(starts: np.ndarray, ends: np.ndarray) -> list[list[float]]:
    """Frames that follow each other, as one span."""
    if not len(starts):
        return []
    apart = starts[1:] != ends[:-1]
    return list(np.column_stack([starts[np.r_[True, apart]], ends[np.r_[apart, True]]]).tolist())


def _frame_lines(looks: Looks, scored: ScoredChunk, first_frame: int) -> Iterator[str]:
    """Joined by hand, as the csv module would take a third of all scoring time over these."""
    people = scored.chunk.people
    places = _decimals(people.heads, people.points, people.in_frame)
    sights = _decimals(people.directions, people.at_camera) if people.has_choice else repeat(",,,")
    ids, keys = people.ids.tolist(), {target[:2] for target in scored.targets}
    labels = {number: csv_cell(looks.labels[number]) for number in set(ids)}
    names = {key: csv_cell(looks.name_of(key) or "") for key in keys}
    chances = _decimals(np.round([target.probability for target in scored.targets], 3))
    rows_of = zip(ids, places, scored.targets, chances, sights, scored.corrected, strict=False)
    cells = [
        f"{labels[number]},{place},{kind},{names[kind, name]},{chance},{sight},{corrected}"
        for number, place, (kind, name, _), chance, sight, corrected in rows_of
    ]
    nobody = ["," * (len(FRAME_COLUMNS) - 3)]
    for frame, (start_s, _, rows) in enumerate(scored.chunk.frames(), first_frame):
        start = f"{frame},{round(start_s, 6)}"
        for row in cells[rows] or nobody:
            yield f"{start},{row}\n"


def _decimals(*columns: np.ndarray) -> Iterator[str]:
    steps = np.rint(np.column_stack(columns).astype(float) * STEPS).tolist()
    return (",".join(map(_decimal, row)) for row in steps)


@lru_cache(4 * STEPS)
def _decimal(steps: float) -> str:
    return str(steps / STEPS + 0.0)
