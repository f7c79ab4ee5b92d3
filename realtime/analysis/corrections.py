"""`corrections.csv`: the stretches whose target a user has set, apart from the model's output.

A row holds people by their ids in the store, so it stays with the same head when they are renamed,
merged or split. Of two rows for one time, the later holds.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, get_args

from models.common.errors import GazelineError
from models.common.files import written
from models.common.tables import append_rows, blame, read_table, write_table
from realtime.analysis.names import Names
from realtime.analysis.spans import span_of, with_decimal_points
from realtime.analysis.timeline import Timeline
from realtime.attention.events import TargetKey
from realtime.types import TargetKind

CORRECTIONS = "corrections.csv"
KINDS = get_args(TargetKind)
NAMED_KINDS = ("region", "person")
UNNAMED_KINDS = [kind for kind in KINDS if kind not in NAMED_KINDS]
STORED_ID = re.compile(r"id ?(\d+)", re.IGNORECASE)
UNSURE: TargetKey = ("unsure", None)
Timelines = dict[int, Timeline[TargetKey]]  # by person; one who is a target is named by their id


class Correction(NamedTuple):
    person: str  # a name, or "id 3" for whoever has that id of the store
    target_kind: str
    target: str | None  # a region's name, or a person as above
    start_s: float
    end_s: float


def _check_target(kind: str, target: str | None) -> None:
    if kind not in KINDS:
        raise GazelineError(f"target_kind is {kind!r}, not one of {', '.join(KINDS)}")
    if (kind in NAMED_KINDS) != bool(target):
        raise GazelineError(f"the kind {kind} {'takes no' if target else 'needs a'} target")


def read_corrections(path: Path) -> list[Correction]:
    corrections = []
    lines = list(read_table(path, Correction._fields, {})) if path.exists() else []
    with_decimal_points([row for _, row in lines])
    for origin, row in lines:
        with blame(origin):
            kind, target = row["target_kind"].lower(), row["target"] or None
            _check_target(kind, target)
            corrections.append(Correction(row["person"], kind, target, *span_of(row)))
    return corrections


def append_corrections(path: Path, corrections: Sequence[Correction]) -> None:
    """Whatever else a user has put in the file stays, such as a column of notes."""
    if path.exists():
        append_rows(path, [correction._asdict() for correction in corrections])
    else:
        with written(path) as partial:
            write_table(partial, Correction._fields, corrections)


def stored_ids_in(corrections: Iterable[Correction]) -> list[int]:
    labels = {label or "" for row in corrections for label in (row.person, row.target)}
    return sorted(int(found[1]) for found in map(STORED_ID.fullmatch, labels) if found)


def anchored(correction: Correction, names: Names) -> Iterator[Correction]:
    """One that names people, as rows that hold their ids in the store."""
    _check_target(correction.target_kind, correction.target)
    if not 0 <= correction.start_s < correction.end_s < math.inf:
        raise GazelineError("A correction's end_s must be after its start_s, which is from 0.")
    is_at_person = correction.target_kind == "person"
    labels = [correction.person, *([correction.target or ""] if is_at_person else [])]
    people = [_person(label, correction.start_s, names) for label in labels]
    edges = [edge for person in people for track in names.tracks_of(person) for edge in track[1:]]
    rows: Timeline[tuple[str, ...]] = Timeline(
        (*span, tuple(_anchor(person, sum(span) / 2, names) for person in people))
        for span in _cut(correction, [*edges, *(split.at_s for split in names.splits)])
    )
    for start_s, end_s, (person, *other) in rows.joined():
        target = other[0] if other else correction.target
        if (span := (round(start_s, 4), round(end_s, 4)))[1] > span[0]:  # as the file holds them
            yield Correction(person, correction.target_kind, target, *span)


def timelines_of(corrections: Iterable[Correction], names: Names) -> Timelines:
    """What holds for each person. A look at someone who has been removed is `other`."""
    timelines: Timelines = defaultdict(Timeline)
    for correction in corrections:
        for start_s, end_s in _cut(correction, [split.at_s for split in names.splits]):
            person = _person(correction.person, start_s, names)
            key: TargetKey = correction.target_kind, correction.target
            if correction.target_kind == "person":
                other = _person(correction.target or "", start_s, names)
                key = ("other", None) if other in (0, person) else ("person", str(other))
            if person:
                timelines[person].set(start_s, end_s, key)
    return dict(timelines)


def _cut(correction: Correction, edges: Iterable[float]) -> Iterator[tuple[float, float]]:
    inside = {edge for edge in edges if correction.start_s < edge < correction.end_s}
    return pairwise([correction.start_s, *sorted(inside), correction.end_s])


def _anchor(person: int, time_s: float, names: Names) -> str:
    """The id under which they are seen nearest to that time; their name if others have them all."""
    own = [t for t in names.tracks_of(person) if names.person_at(t.stored_id, time_s) == person]
    if not own:
        return names.labels[person]
    return f"id {min(own, key=lambda t: max(t.first_s - time_s, time_s - t.last_s)).stored_id}"


def _person(label: str, time_s: float, names: Names) -> int:
    if person := names.called(label):
        return person
    stored = STORED_ID.fullmatch(label)
    if stored and int(stored[1]) in names.stored_ids:
        return names.person_at(int(stored[1]), time_s)
    raise GazelineError(f"nobody is called {label!r}, whom the row at {time_s:g} s names")
