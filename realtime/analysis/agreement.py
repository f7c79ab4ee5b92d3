"""How well two codings of the same looks agree. All of the first one's coded time counts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from realtime.analysis.coding import Tiers
from realtime.analysis.looks import episodes_of
from realtime.analysis.timeline import Stretch, Timeline, side_by_side
from realtime.attention.events import TargetKey
from realtime.settings import AttentionSettings

BLOCK_S, LEAST_UNITS, RESAMPLES = 10.0, 5, 2000
LEAST_OVERLAP = 0.5  # two events are the same if they share this much of their time together
Interval = tuple[float, float]


class Pair(NamedTuple):
    """Two codings of one video, for the same people."""

    input: str
    coded: Tiers
    found: Tiers  # only within the coded time
    objects: Collection[str]  # the targets that two people can attend to jointly, beside people

    @classmethod
    def of(
        cls, name: str, coded: Tiers, found: Tiers, objects: Collection[str], blank: str | None
    ) -> "Pair":
        """`blank` is what uncoded time stands for, between a person's first look and their last."""
        first, second = {}, {}
        for person, looks in coded.items():
            if blank and (own := list(looks)):
                looks = Timeline([(own[0].start_s, own[-1].end_s, blank), *own])
            first[person] = _looks(stretch for stretch in looks if stretch.value != "unsure")
            both = side_by_side(first[person], found.get(person, Timeline()))
            second[person] = _looks(
                Stretch(start_s, end_s, theirs)
                for start_s, end_s, (ours, theirs) in both
                if ours and theirs and theirs != "unsure"
            )
        return cls(name, first, second, objects)

    def only(self, person: str) -> "Pair":
        return self._replace(coded={person: self.coded[person]}, found={person: self.found[person]})


class Bias(NamedTuple):
    """Of one person's dwell on one target, per input."""

    person: str
    target: str
    coded_s: float  # the mean
    bias_s: float  # the mean of found less coded
    interval_s: Interval | None


class EventCount(NamedTuple):
    coded: int
    found: int
    matched: int

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.coded + self.found)


@dataclass(frozen=True)
class Agreement:
    pairs: Sequence[Pair]
    settings: AttentionSettings

    @cached_property
    def labels(self) -> list[str]:
        sides = [tiers for pair in self.pairs for tiers in (pair.coded, pair.found)]
        return sorted({look.value for tiers in sides for own in tiers.values() for look in own})

    @cached_property
    def seconds(self) -> np.ndarray:
        """[coded, found], with one further column for where the second side has no look."""
        return np.asarray(self._units.sum(0)[:-1])

    @property
    def observed(self) -> float | None:
        return float(self.seconds.trace() / self.seconds.sum()) if self.seconds.any() else None

    @property
    def kappa(self) -> float | None:
        """Cohen's, by time. None if chance alone explains everything, as with a single label."""
        kappa = float(_kappa(self._units.sum(0)))
        return None if np.isnan(kappa) else kappa

    @cached_property
    def interval(self) -> Interval | None:
        """Kappa's at 95%, by resampling inputs, or blocks of time if there are few inputs."""
        count = len(self._units)
        if count < LEAST_UNITS or self.kappa is None:
            return None
        draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
        kappas = _kappa(np.tensordot(draws, self._units, 1))
        low, high = np.nanpercentile(kappas, [2.5, 97.5])
        return float(low), float(high)

    def biases(self) -> Iterator[Bias]:
        for person in dict.fromkeys(person for pair in self.pairs for person in pair.coded):
            own = [(p.coded[person], p.found[person]) for p in self.pairs if person in p.coded]
            for target in sorted({look.value for sides in own for side in sides for look in side}):
                coded, found = np.array([[_dwell_s(s, target) for s in sides] for sides in own]).T
                errors, interval = found - coded, None
                if len(own) > 1:
                    reach = stats.t.ppf(0.975, len(own) - 1) * stats.sem(errors)
                    interval = float(errors.mean() - reach), float(errors.mean() + reach)
                yield Bias(person, target, float(coded.mean()), float(errors.mean()), interval)

    def events(self) -> dict[str, EventCount]:
        """Looks, and the episodes that follow from each side's looks by the same rules."""
        counts: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
        for pair in self.pairs:
            coded, found = (self._events(t, pair.objects) for t in (pair.coded, pair.found))
            for key in sorted(coded.keys() | found.keys(), key=str):
                own = len(coded[key]), len(found[key]), _matches(coded[key], found[key])
                counts[key[0]] = [a + b for a, b in zip(counts[key[0]], own, strict=True)]
        return {kind: EventCount(*own) for kind, own in counts.items()}

    def split(self, parts: Callable[[Pair], Iterable[tuple[str, Pair]]]) -> dict[str, "Agreement"]:
        groups = defaultdict(list)
        for name, part in (named for pair in self.pairs for named in parts(pair)):
            groups[name].append(part)
        return {name: Agreement(pairs, self.settings) for name, pairs in groups.items()}

    def by_person(self) -> dict[str, "Agreement"]:
        return self.split(lambda pair: ((person, pair.only(person)) for person in pair.coded))

    def by_input(self) -> dict[str, "Agreement"]:
        return self.split(lambda pair: [(pair.input, pair)])

    def as_fields(self) -> dict[str, Any]:
        rows = zip(self.labels, self.seconds.round(3).tolist(), strict=True)
        return {
            "kappa": self.kappa,
            "kappa_interval": self.interval,
            "agreement": self.observed,
            "coded_s": round(float(self.seconds.sum()), 3),
            "compared_s": round(float(self.seconds[:, :-1].sum()), 3),
            "missing_s": round(float(self.seconds[:, -1].sum()), 3),
            "confusion_s": {name: dict(zip(self.labels, row, strict=False)) for name, row in rows},
            "dwell": [bias._asdict() for bias in self.biases()],
            "events": {kind: n._asdict() | {"f1": n.f1} for kind, n in self.events().items()},
        }

    @cached_property
    def _units(self) -> np.ndarray:
        """A square table of exact seconds for each unit of resampling."""
        index: Mapping[str | None, int] = {n: i for i, n in enumerate([*self.labels, None])}
        block_s = np.inf if len(self.pairs) >= LEAST_UNITS else BLOCK_S
        units: dict[tuple[str, float], np.ndarray] = defaultdict(lambda: np.zeros([len(index)] * 2))
        for pair in self.pairs:
            for person, coded in pair.coded.items():
                for start_s, end_s, (ours, theirs) in side_by_side(coded, pair.found[person]):
                    while ours and start_s < end_s:
                        until_s = min(end_s, (start_s // block_s + 1) * block_s)
                        table = units[pair.input, start_s // block_s]
                        table[index[ours], index[theirs]] += until_s - start_s
                        start_s = until_s
        return np.reshape(list(units.values()), (-1, len(index), len(index)))

    def _events(self, tiers: Tiers, objects: Collection[str]) -> dict[tuple, Timeline[None]]:
        events: dict[tuple, Timeline[None]] = defaultdict(Timeline)
        numbers, timelines = {person: n for n, person in enumerate(sorted(tiers), 1)}, {}

        def key_of(label: str) -> TargetKey:
            if label in numbers:
                return "person", str(numbers[label])
            return ("region", label) if label in objects else (label, None)

        for person, looks in tiers.items():
            timelines[numbers[person]] = Timeline((a, b, key_of(label)) for a, b, label in looks)
            for start_s, end_s, label in looks:
                events["look", person, label].set(start_s, end_s, None)
        labels = {number: person for person, number in numbers.items()}
        for episode in episodes_of(timelines, labels, self.settings):
            events[episode[:5]].set(episode.start_s, episode.end_s, None)
        return events


def _looks(stretches: Iterable[Stretch[str]]) -> Timeline[str]:
    return Timeline(Timeline(stretches).joined())


def _dwell_s(looks: Timeline[str], target: str) -> float:
    return sum(end_s - start_s for start_s, end_s, value in looks if value == target)


def _kappa(tables: np.ndarray) -> np.ndarray:
    """Of square tables in the last two axes. NaN where it is undefined."""
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = tables / tables.sum((-2, -1), keepdims=True)
        chance = (shares.sum(-1) * shares.sum(-2)).sum(-1)
        kappa = (shares.trace(axis1=-2, axis2=-1) - chance) / (1 - chance)
        return np.where(chance < 1 - 1e-9, kappa, np.nan)


def _matches(coded: Timeline[None], found: Timeline[None]) -> int:
    pairs = [
        (ours, theirs)
        for ours in coded
        for theirs in found.during(ours.start_s, ours.end_s)
        if min(ours.end_s, theirs.end_s) - max(ours.start_s, theirs.start_s)
        >= LEAST_OVERLAP * (max(ours.end_s, theirs.end_s) - min(ours.start_s, theirs.start_s))
    ]
    return min(len({pair[side] for pair in pairs}) for side in (0, 1))
