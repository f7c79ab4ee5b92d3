"""Stretches of time that each have a value, such as one person's looks."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Spans = NDArray[np.float64]  # [n, 2], each a start and an end
ROUNDING_S = 0.0015  # what rounding to milliseconds can leave


class Stretch(NamedTuple, Generic[T]):
    start_s: float
    end_s: float
    value: T


class Timeline(Generic[T]):
    """Stretches in order of time. They never overlap: a later one replaces what it covers."""

    def __init__(self, stretches: Iterable[tuple[float, float, T]] = ()) -> None:
        self._stretches: list[Stretch[T]] = []
        for stretch in stretches:
            self.set(*stretch)

    def __iter__(self) -> Iterator[Stretch[T]]:
        return iter(self._stretches)

    def __len__(self) -> int:
        return len(self._stretches)

    def set(self, start_s: float, end_s: float, value: T) -> None:
        """What is left of a stretch that it cuts is dropped if it is only rounding."""
        covered = self._covering(start_s, end_s)
        old = self._stretches[covered]
        before = [s._replace(end_s=start_s) for s in old[:1] if start_s - s.start_s > ROUNDING_S]
        after = [s._replace(start_s=end_s) for s in old[-1:] if s.end_s - end_s > ROUNDING_S]
        self._stretches[covered] = [*before, Stretch(start_s, end_s, value), *after]

    def at(self, time_s: float) -> T | None:
        index = bisect_right(self._stretches, time_s, key=lambda stretch: stretch.start_s) - 1
        is_inside = index >= 0 and time_s < self._stretches[index].end_s
        return self._stretches[index].value if is_inside else None

    def during(self, start_s: float, end_s: float) -> list[Stretch[T]]:
        """Those that overlap this time, whole."""
        return self._stretches[self._covering(start_s, end_s)]

    def joined(self) -> Iterator[Stretch[T]]:
        """With neighbours of one value as one stretch."""
        last: Stretch[T] | None = None
        for stretch in self:
            if last and last.value == stretch.value and stretch.start_s - last.end_s <= ROUNDING_S:
                stretch = stretch._replace(start_s=last.start_s)
            elif last:
                yield last
            last = stretch
        if last:
            yield last

    def _covering(self, start_s: float, end_s: float) -> slice:
        first = bisect_right(self._stretches, start_s, key=lambda stretch: stretch.end_s)
        return slice(first, bisect_left(self._stretches, end_s, first, key=lambda s: s.start_s))


def side_by_side(*timelines: Timeline[Any]) -> Iterator[Stretch[tuple[Any, ...]]]:
    """Time cut wherever any of them changes, with the value of each, or None."""
    edges = sorted({edge for timeline in timelines for item in timeline for edge in item[:2]})
    for start_s, end_s in pairwise(edges):
        yield Stretch(start_s, end_s, tuple(timeline.at(start_s) for timeline in timelines))


def within(spans: Spans | Sequence[Sequence[float]], start_s: float, end_s: float) -> Spans:
    clipped = np.reshape(spans, (-1, 2)).clip(start_s, end_s)
    return np.asarray(clipped[clipped[:, 1] - clipped[:, 0] > 1e-6], np.float64)


def seconds_of(spans: Spans) -> float:
    return float(np.diff(spans).sum())


def union(spans: Sequence[Sequence[float]]) -> Spans:
    """The same time, in spans that do not overlap."""
    starts, ends = np.sort(np.reshape(spans, (-1, 2)), axis=0).T
    apart = starts[1:] > ends[:-1]
    return np.column_stack(
        [np.r_[starts[:1], starts[1:][apart]], np.r_[ends[:-1][apart], ends[-1:]]]
    )
