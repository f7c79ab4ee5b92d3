"""From stored frame results to targets, looks and episodes, a chunk at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.common.boxes import Floats, centres
from models.common.tables import as_text, table_writer
from realtime.analysis.store import ResultChunk
from realtime.analysis.trials import Trial
from realtime.attention.events import Event, Events, TargetKey
from realtime.attention.regions import Regions
from realtime.attention.targets import choose_targets
from realtime.settings import Settings
from realtime.types import Target

FRAME_COLUMNS = (
    *("frame", "time_s", "person", "head_x1", "head_y1", "head_x2", "head_y2"),
    *("gaze_x", "gaze_y", "in_frame", "target_kind", "target", "probability"),
    *("direction_x", "direction_y", "direction_z", "at_camera"),
)
EPISODES = ("mutual_gaze_end", "joint_attention_end", "gaze_follow")


class LookRow(NamedTuple):
    person: str
    target_kind: str
    target: str | None
    start_s: float
    end_s: float
    ended_by: str | None


class EpisodeRow(NamedTuple):
    kind: str
    person: str
    partner: str
    target_kind: str | None
    target: str | None
    start_s: float
    end_s: float


@dataclass
class Totals:
    """One person over a whole input."""

    known: list[list[float]] = field(default_factory=list)  # spans with a target that is not unsure
    heat: Floats | float = 0.0  # heatmaps, each weighted by its `in_frame`
    places: Floats | float = 0.0  # head centres
    frames: int = 0


@dataclass
class ScoredInput:
    labels: Mapping[int, str]
    trials: Sequence[Trial]
    tells_eye_contact: bool = True  # not from a store of version 1
    looks: list[LookRow] = field(default_factory=list)
    episodes: list[EpisodeRow] = field(default_factory=list)
    totals: dict[int, Totals] = field(default_factory=lambda: defaultdict(Totals))
    # By trial, how many frames each person spent on each target.
    frames: dict[str, Counter[tuple[int, TargetKey]]] = field(
        default_factory=lambda: defaultdict(Counter)
    )

    def name_of(self, key: TargetKey) -> str | None:
        return self.labels[int(key[1] or 0)] if key[0] == "person" else key[1]


def score(
    chunks: Iterator[ResultChunk],
    labels: Mapping[int, str],
    regions: Regions,
    trials: Sequence[Trial],
    settings: Settings,
    frames_csv: Path,
) -> ScoredInput:
    """Score one input, and write its `frames_csv` on the way. `labels` names each id."""
    result, events = (
        ScoredInput(labels, trials),
        Events(settings.attention, settings.people.memory_s),
    )
    first_frame = 0
    with table_writer(frames_csv, FRAME_COLUMNS) as writer:
        for chunk in chunks:
            targets = choose_targets(chunk.people, regions, settings.attention, chunk.counts)
            result.tells_eye_contact &= chunk.people.has_choice
            ids = chunk.people.ids.tolist()
            for start_s, end_s, rows in chunk.frames():
                seen = dict(zip(ids[rows], targets[rows], strict=True))
                _keep(result, events.update(start_s, end_s, seen))
            _add_up(result, chunk, targets)
            writer.writerows(_frame_rows(result, chunk, targets, first_frame))
            first_frame += len(chunk.counts)
    _keep(result, events.finish())
    result.looks.sort(key=lambda look: look.start_s)
    result.episodes.sort(key=lambda episode: episode.start_s)
    return result


def _keep(result: ScoredInput, events: list[Event]) -> None:
    for kind, people, target, start_s, duration_s, reason in events:
        names, span = [result.labels[number] for number in people], (start_s, start_s + duration_s)
        if kind == "look_end" and target:
            name = result.name_of(target[:2])
            result.looks.append(LookRow(names[0], target.kind, name, *span, reason))
        elif kind in EPISODES:
            key = (target.kind, result.name_of(target[:2])) if target else (None, None)
            result.episodes.append(
                EpisodeRow._make([kind.removesuffix("_end"), *names, *key, *span])
            )


def _add_up(result: ScoredInput, chunk: ResultChunk, targets: list[Target]) -> None:
    people, frame_of_row = chunk.people, chunk.frame_of_row
    starts, ends = chunk.start_s[frame_of_row], chunk.end_s[frame_of_row]
    keys = list(zip(people.ids.tolist(), (target[:2] for target in targets), strict=True))
    for trial in result.trials:
        # A photo's trial is as short as its frame, and still holds it.
        first, last = starts.searchsorted([trial.start_s, trial.end_s or np.inf])
        if last > first:
            result.frames[trial.name].update(keys[first:last])
    for (number, key), start_s, end_s in zip(keys, starts.tolist(), ends.tolist(), strict=True):
        if key[0] == "unsure":
            continue
        known = result.totals[number].known
        if known and known[-1][1] == start_s:
            known[-1][1] = end_s
        else:
            known.append([start_s, end_s])
    for number in np.unique(people.ids).tolist():
        own, totals = people.ids == number, result.totals[number]
        totals.heat += np.einsum("n,nyx->yx", people.in_frame[own], people.heatmaps[own])
        totals.places += centres(people.heads[own]).sum(0)
        totals.frames += int(own.sum())


def _frame_rows(
    result: ScoredInput, chunk: ResultChunk, targets: list[Target], first_frame: int
) -> Iterator[Sequence[object]]:
    people = chunk.people
    places = _rounded(people.heads, people.points, people.in_frame)
    sights = _rounded(people.directions, people.at_camera)
    if not people.has_choice:
        sights = [[""] * len(sight) for sight in sights]
    rows_of = zip(people.ids.tolist(), places, targets, sights, strict=True)
    cells = [
        (
            as_text(result.labels[number]),
            *place,
            target.kind,
            as_text(result.name_of(target[:2]) or ""),
            round(target.probability, 3),
            *sight,
        )
        for number, place, target, sight in rows_of
    ]
    nobody = [("",) * (len(FRAME_COLUMNS) - 2)]
    for frame, (start_s, _, rows) in enumerate(chunk.frames(), first_frame):
        for row in cells[rows] or nobody:
            yield frame, round(start_s, 6), *row


def _rounded(*columns: Floats) -> list[list[object]]:
    return list(np.column_stack(columns).astype(float).round(4).tolist())
