"""`people.toml`, in which a user names, merges, splits and removes the ids of one input."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self
from unicodedata import normalize

import numpy as np
import tomlkit
from pydantic import Field

from models.common.errors import GazelineError
from models.common.files import replace_text
from models.common.text import text_of
from realtime.analysis.store import ResultChunk
from realtime.attention.regions import Name
from realtime.settings import Section, read_toml, validated

PEOPLE = "people.toml"
LONGEST_DOUBLE_S = 1.0  # one head can be detected twice for a moment, but not for longer
LARGEST_ID = 1_000_000
TEMPLATE = """\
# Name and merge ids here, then run `gazeline analyze` again.
{ids}

ignore = []  # ids that are nobody, such as a poster
split = []   # where an id passes to someone else: {{ id = 2, at_s = 31.5, new_id = 102 }}

[people]
# parent = [1, 3]
# child = 2
"""


def folded(name: str) -> str:
    """What is left of a name whichever way it was typed."""
    return "_".join(normalize("NFKC", name).casefold().split())


class Split(Section):
    """From `at_s` on, `id` is someone else, who gets `new_id`."""

    id: int
    at_s: float = Field(ge=0)
    new_id: int = Field(gt=0, le=LARGEST_ID)


class PeopleFile(Section):
    """The content of `people.toml`. Each change gives a new one."""

    ignore: list[int] = Field([])
    split: list[Split] = Field([])
    people: dict[Name, int | list[int]] = Field({})

    @classmethod
    def read(cls, path: Path) -> Self:
        return validated(cls, read_toml(path) if path.exists() else {}, f"{path}: ")

    @property
    def groups(self) -> dict[str, list[int]]:
        return {name: np.ravel(ids).tolist() for name, ids in self.people.items() if ids != []}

    def with_name(self, name: str, *ids: int) -> Self:
        """These ids are that person, beside any that have the name already."""
        rest = self._without(ids)
        return self._changed(rest | {"people": rest["people"] | {name: self._joined(name, ids)}})

    def with_ignored(self, *ids: int) -> Self:
        rest = self._without(ids)
        return self._changed(rest | {"ignore": [*rest["ignore"], *ids]})

    def with_split(self, number: int, at_s: float, new_id: int) -> Self:
        added = {"id": number, "at_s": at_s, "new_id": new_id}
        return self._changed({"split": [*self.model_dump()["split"], added]})

    def write(self, path: Path) -> None:
        """Comments in the file stay."""
        document = tomlkit.parse(text_of(path) if path.exists() else template([]))
        document["ignore"] = self.ignore
        document["split"] = splits = tomlkit.array()
        splits.extend(self.model_dump()["split"])
        people = document.setdefault("people", tomlkit.table())
        for name in set(people) - set(self.people):
            del people[name]
        people.update(self.people)
        replace_text(path, tomlkit.dumps(document))

    def _joined(self, name: str, ids: Sequence[int]) -> list[int]:
        return sorted({*self.groups.get(name, []), *ids})

    def _without(self, ids: Sequence[int]) -> dict[str, Any]:
        groups = {name: [n for n in own if n not in ids] for name, own in self.groups.items()}
        people = {name: own for name, own in groups.items() if own}
        return {"ignore": [n for n in self.ignore if n not in ids], "people": people}

    def _changed(self, fields: dict[str, Any]) -> Self:
        return validated(type(self), self.model_dump() | fields, "")


class Track(NamedTuple):
    """A stretch in which an id of the store is one person."""

    stored_id: int
    first_s: float
    last_s: float


def template(people: Sequence[dict[str, Any]]) -> str:
    lines = []
    for person in people:
        x1, y1, x2, y2 = person["first_head"]
        lines.append(
            f"#   id {person['id']}: from {person['first_s']:.1f} s to {person['last_s']:.1f} s, "
            f"first at {(x1 + x2) / 2:.0%} from the left and {(y1 + y2) / 2:.0%} from the top"
        )
    return TEMPLATE.format(ids="\n".join(lines) or "#   Nobody was seen.")


class Names:
    """Who each id is, by a `PeopleFile` and a store's `info`. Messages name `path`.

    Merged ids become the least of them. `labels` has the name, or else the id, of each that is
    left, and `named` only the names.
    """

    def __init__(self, file: PeopleFile, info: Mapping[str, Any], path: Path) -> None:
        self._path, self.splits = path, sorted(file.split, key=lambda split: split.at_s)
        self._tracks = {p["id"]: Track(p["id"], p["first_s"], p["last_s"]) for p in info["people"]}
        # An earlier run of the models saw these, so the user's files may name them.
        retired = set(info.get("retired_ids", []))
        self.stored_ids = set(self._tracks) | retired
        known = set(self.stored_ids)
        for split in self.splits:
            self._split(split, known, is_recomputed="retired_ids" in info)
        groups = file.groups
        listed = Counter([*file.ignore, *(number for ids in groups.values() for number in ids)])
        for number, times in listed.items():
            if number not in known or times > 1:
                problem = "is listed twice" if number in known else "is not in this input"
                raise GazelineError(f"{path}: id {number} {problem}.")
        self.named = {min(ids): name for name, ids in groups.items()}
        # Someone whom a user has coded stays, also if the models no longer find them.
        shown = [*self._tracks, *info.get("corrected_ids", [])]
        self.labels = {n: str(n) for n in shown if n in known and n not in listed} | self.named
        self._by_label = {folded(label): number for number, label in self.labels.items()}
        if len(self._by_label) < len(self.labels):
            raise GazelineError(f"{path}: a name is the same as another person's id or name.")
        self.unseen = [
            label
            for number, label in self.labels.items()
            if not self._tracks.keys() & groups.get(label, [number])
        ]
        self.unused_id = max(known, default=0) + 1
        self._becomes = np.arange(self.unused_id)
        self._becomes[file.ignore] = 0
        for ids in groups.values():
            self._becomes[ids] = min(ids)

    def called(self, label: str) -> int | None:
        """The person who has that name, or that id."""
        if folded(label) in self._by_label:
            return self._by_label[folded(label)]
        is_id = label.isdecimal() and int(label) in self._tracks
        return int(self._becomes[int(label)]) or None if is_id else None

    def person_at(self, stored_id: int, time_s: float) -> int:
        """Who an id of the store is at that time. 0 is nobody."""
        for split in self.splits:
            if split.id == stored_id and time_s >= split.at_s:
                stored_id = split.new_id
        person = int(self._becomes[stored_id])
        return person if person in self.labels else 0

    def tracks_of(self, person: int) -> list[Track]:
        return [track for number, track in self._tracks.items() if self._becomes[number] == person]

    def applied(self, chunks: Iterable[ResultChunk]) -> Iterator[ResultChunk]:
        """Of two merged heads in one frame, the surer is kept."""
        doubled_s = dict.fromkeys(self.named, 0.0)
        for chunk in chunks:
            ids, times_s, frame_of_row = chunk.people.ids.copy(), chunk.middle_s, chunk.frame_of_row
            for split in self.splits:
                ids[(ids == split.id) & (times_s >= split.at_s)] = split.new_id
            ids = self._becomes[ids]
            order = np.lexsort((-chunk.people.scores, ids, frame_of_row))
            order = order[ids[order] > 0]
            again = np.zeros(len(order), bool)
            again[1:] = (np.diff(ids[order]) == 0) & (np.diff(frame_of_row[order]) == 0)
            for number, frame in zip(ids[order[again]], frame_of_row[order[again]], strict=True):
                doubled_s[number] += chunk.end_s[frame] - chunk.start_s[frame] or np.inf
                if doubled_s[number] > LONGEST_DOUBLE_S:
                    raise GazelineError(
                        f"{self._path}: the ids of {self.named[number]} are seen together, as at "
                        f"{chunk.start_s[frame]:.1f} s, so they are not one person."
                    )
            yield chunk.with_ids(ids).with_rows(order[~again])

    def _split(self, split: Split, known: set[int], is_recomputed: bool) -> None:
        if split.id not in known:
            raise GazelineError(f"{self._path}: id {split.id} is not in this input.")
        if split.new_id in known:
            raise GazelineError(f"{self._path}: new_id {split.new_id} is in use: take another.")
        known.add(split.new_id)
        if not (track := self._tracks.pop(split.id, None)):
            return
        if not (is_recomputed or track.first_s < split.at_s < track.last_s):
            raise GazelineError(
                f"{self._path}: id {split.id} cannot be split at {split.at_s:g} s, as it is seen "
                f"from {track.first_s:.2f} s to {track.last_s:.2f} s."
            )
        parts = {
            split.id: track._replace(last_s=min(split.at_s, track.last_s)),
            split.new_id: track._replace(first_s=max(split.at_s, track.first_s)),
        }
        self._tracks |= {n: part for n, part in parts.items() if part.first_s < part.last_s}
