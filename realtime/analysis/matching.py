"""Finding the same people in two runs of the models over one video, by where their heads are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from models.common.boxes import Floats, iou
from realtime.analysis.store import Ids, ResultChunk

LEAST_IOU = 0.3
LEAST_MATCH_S = 0.5  # a shorter overlap is two heads that cross, unless a track is that short


def matched(heads: Floats, other_ids: Ids, other_heads: Floats) -> Ids:
    """For each head, the id of the other run's head in the same place, or 0."""
    found, shared = np.zeros(len(heads), np.int64), iou(heads, other_heads)
    rows, columns = linear_sum_assignment(shared, maximize=True)
    found[rows] = other_ids[columns] * (shared[rows, columns] >= LEAST_IOU)
    return found


class Overlaps:
    """Counts the frames in which an id of one run has the head of an id of the other."""

    def __init__(self) -> None:
        self._frames: Counter[tuple[int, int]] = Counter()

    def add(self, ids: Ids, heads: Floats, other_ids: Ids, other_heads: Floats) -> None:
        others = matched(heads, other_ids, other_heads).tolist()
        self._frames.update(pair for pair in zip(ids.tolist(), others, strict=True) if pair[1])

    def pairs(self) -> dict[int, int]:
        """One other id for each id, the longest overlaps first."""
        pairs: dict[int, int] = {}
        for (number, other), _ in self._frames.most_common():
            if number not in pairs and other not in pairs.values():
                pairs[number] = other
        return pairs


@dataclass
class _Run:
    """A stretch in which a new track lies on one old track."""

    old: int
    start_s: float
    end_s: float
    held_s: float = 0.0


def with_earlier_ids(
    new: Callable[[], Iterable[ResultChunk]], old: Callable[[], Iterable[ResultChunk]], unused: int
) -> Iterator[ResultChunk]:
    """The `new` results with the ids of the `old`, so that names and corrections still hold.

    Both are read twice. Someone whom only the new run saw gets an id from `unused` up.
    """
    runs, fresh = _runs(new(), old()), count(unused)
    own: dict[int, int] = defaultdict(lambda: next(fresh))
    for chunk, found in _side_by_side(new(), old()):
        tracks, ids = chunk.people.ids.tolist(), np.zeros(len(found), np.int64)
        for time_s, _, rows in chunk.frames():
            wishes = {r: _nearest(runs[tracks[r]], time_s) for r in range(rows.start, rows.stop)}
            # Of two heads that claim one id, the one that lies on its old head has it.
            for row in sorted(wishes, key=lambda row: wishes[row] != found[row]):
                is_free = wishes[row] and wishes[row] not in ids[rows]
                ids[row] = wishes[row] if is_free else own[tracks[row]]
        yield chunk.with_ids(ids)


def _nearest(runs: list[_Run], time_s: float) -> int:
    if not runs:
        return 0
    return min(runs, key=lambda run: max(run.start_s - time_s, time_s - run.end_s + 1e-9)).old


def _runs(new: Iterable[ResultChunk], old: Iterable[ResultChunk]) -> dict[int, list[_Run]]:
    runs: dict[int, list[_Run]] = defaultdict(list)
    new_s: dict[int, float] = defaultdict(float)
    old_s: dict[int, float] = defaultdict(float)

    def timed(chunks: Iterable[ResultChunk], seconds: dict[int, float]) -> Iterator[ResultChunk]:
        for chunk in chunks:
            lengths = np.repeat(chunk.end_s - chunk.start_s, chunk.counts)
            for number in np.unique(chunk.people.ids).tolist():
                seconds[number] += lengths[chunk.people.ids == number].sum()
            yield chunk

    for chunk, found in _side_by_side(timed(new, new_s), timed(old, old_s)):
        pairs = list(zip(chunk.people.ids.tolist(), found.tolist(), strict=True))
        for start_s, end_s, rows in chunk.frames():
            for track, number in (pair for pair in pairs[rows] if pair[1]):
                if not runs[track] or runs[track][-1].old != number:
                    runs[track].append(_Run(number, start_s, end_s))
                runs[track][-1].end_s = end_s
                runs[track][-1].held_s += end_s - start_s
    for track, own in runs.items():
        own[:] = [
            run
            for run in own
            if run.held_s >= min(LEAST_MATCH_S, new_s[track] / 2, old_s[run.old] / 2)
        ]
    return runs


def _side_by_side(
    new: Iterable[ResultChunk], old: Iterable[ResultChunk]
) -> Iterator[tuple[ResultChunk, Ids]]:
    """Each new chunk, and for each of its rows the old id in that place at that time, or 0."""
    earlier = ((*frame, chunk.people) for chunk in old for frame in chunk.frames())
    current = next(earlier, None)
    for chunk in new:
        found = np.zeros(len(chunk.people.ids), np.int64)
        for start_s, end_s, rows in chunk.frames():
            while current and current[1] < (start_s + end_s) / 2:
                current = next(earlier, None)
            if current:
                _, _, theirs, people = current
                heads = chunk.people.heads[rows]
                found[rows] = matched(heads, people.ids[theirs], people.heads[theirs])
        yield chunk, found
