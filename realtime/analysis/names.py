"""`people.toml`, in which a user names and merges the ids of one input."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from models.common.errors import GazelineError
from realtime.analysis.store import ResultChunk
from realtime.attention.regions import Name
from realtime.settings import Section, read_toml, validated
from realtime.types import People

NAME = "people.toml"
LONGEST_DOUBLE_S = 1.0  # one head can be detected twice for a moment, but not for longer
TEMPLATE = """\
# Name and merge ids here, then run the same `gazeline analyze` command again.
{ids}

ignore = []  # ids that are nobody, such as a poster

[people]
# parent = [1, 3]
# child = 2
"""


class _NamesFile(Section):
    ignore: list[int] = Field([])
    people: dict[Name, int | list[int]] = Field({})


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
    """Merged ids become the least of them. `labels` has the name, or else the id, of each left."""

    def __init__(self, path: Path, people: Sequence[dict[str, Any]]) -> None:
        self._path = path
        file = validated(_NamesFile, read_toml(path) if path.exists() else {}, f"{path}: ")
        groups = {name: np.ravel(ids).tolist() for name, ids in file.people.items() if ids != []}
        known = [person["id"] for person in people]
        listed = [*file.ignore, *(number for ids in groups.values() for number in ids)]
        for number in listed:
            if number not in known or listed.count(number) > 1:
                problem = "is listed twice" if number in known else "is not in this input"
                raise GazelineError(f"{path}: id {number} {problem}.")
        self.named = {min(ids): name for name, ids in groups.items()}
        self.labels = {n: str(n) for n in known if n not in listed} | self.named
        if len(set(self.labels.values())) < len(self.labels):
            raise GazelineError(f"{path}: a name is the same as another person's id.")
        self._becomes = np.arange(max(known, default=0) + 1)
        self._becomes[file.ignore] = 0
        for ids in groups.values():
            self._becomes[ids] = min(ids)

    def applied(self, chunks: Iterator[ResultChunk]) -> Iterator[ResultChunk]:
        """Of two merged heads in one frame, the surer is kept."""
        doubled_s = dict.fromkeys(self.named, 0.0)
        for chunk in chunks:
            people = chunk.people.renumbered(self._becomes)
            ids, frame_of_row = people.ids, chunk.frame_of_row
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
            kept = order[~again]
            people = People._make(column[kept] for column in people)
            counts = np.bincount(frame_of_row[kept], minlength=len(chunk.counts))
            yield chunk._replace(counts=counts, people=people)
