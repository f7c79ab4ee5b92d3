"""`corrections.csv`: the stretches whose target a user has set, apart from the model's output.

A row holds people by their ids in the store, so it stays with the same head when they are renamed,
merged or split. Of two rows for one time, the later holds.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, get_args

from models.common.errors import GazelineError
from models.common.files import written
from models.common.tables import blame, read_table, write_table
from realtime.analysis.names import Names
from realtime.analysis.spans import SPAN_ALIASES, span_of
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


def read_corrections(path: Path) -> list[Correction]:
    corrections = []
    for origin, row in read_table(path, Correction._fields, SPAN_ALIASES) if path.exists() else ():
        with blame(origin):
            kind, target = row["target_kind"].lower(), row["target"] or None
            if kind not in KINDS:
                raise ValueError(f"target_kind is {kind!r}, not one of {', '.join(KINDS)}")
            if (kind in NAMED_KINDS) != bool(target):
                raise ValueError(
                    f"a row of kind {kind} {'takes no' if target else 'needs a'} target"
                )
            corrections.append(Correction(row["person"], kind, target, *span_of(row)))
    return corrections


def write_corrections(path: Path, corrections: Sequence[Correction]) -> None:
    """A row that is repeated is kept only in its last place."""
    rounded = [
        c._replace(start_s=round(c.start_s, 4), end_s=round(c.end_s, 4)) for c in corrections
    ]
    with written(path) as partial:
        write_table(partial, Correction._fields, reversed(dict.fromkeys(reversed(rounded))))


def stored_ids_in(corrections: Iterable[Correction]) -> list[int]:
    labels = {label or "" for row in corrections for label in (row.person, row.target)}
    return sorted(int(found[1]) for found in map(STORED_ID.fullmatch, labels) if found)


def anchored(correction: Correction, names: Names) -> Iterator[Correction]:
    """One that names people, as rows that hold their ids in the store."""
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
        yield Correction(person, correction.target_kind, target, start_s, end_s)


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
