"""Looks and episodes as rows, and what corrections make of them. No frames are needed for that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from realtime.analysis.corrections import UNSURE, Timelines
from realtime.analysis.timeline import ROUNDING_S, Timeline, side_by_side
from realtime.attention.events import SLACK_S, Event, Events, TargetKey
from realtime.settings import AttentionSettings
from realtime.types import Target

EPISODES = ("mutual_gaze_end", "joint_attention_end", "gaze_follow")


class LookRow(NamedTuple):
    person: str
    target_kind: str
    target: str | None
    start_s: float
    end_s: float
    ended_by: str | None
    corrected: int = 0  # 1 if a user set any part of it


class EpisodeRow(NamedTuple):
    kind: str
    person: str
    partner: str
    target_kind: str | None
    target: str | None
    start_s: float
    end_s: float
    corrected: int = 0  # 1 if it touches a correction of either person


@dataclass
class Looks:
    """Of one input, in order of their start. `labels` names each id."""

    labels: Mapping[int, str]
    looks: list[LookRow] = field(default_factory=list)
    episodes: list[EpisodeRow] = field(default_factory=list)

    def name_of(self, key: TargetKey) -> str | None:
        return self.labels[int(key[1] or 0)] if key[0] == "person" else key[1]

    def add(self, events: Iterable[Event]) -> None:
        """Keep the looks and episodes that these events end. Call `sort` after the last."""
        for kind, people, target, start_s, duration_s, reason in events:
            names = [self.labels[number] for number in people]
            key = (target.kind, self.name_of(target[:2])) if target else (None, None)
            span = start_s, start_s + duration_s
            if kind == "look_end":
                self.looks.append(LookRow._make([*names, *key, *span, reason, 0]))
            elif kind in EPISODES:
                name = kind.removesuffix("_end")
                self.episodes.append(EpisodeRow._make([name, *names, *key, *span, 0]))

    def sort(self) -> None:
        self.looks.sort(key=lambda look: look.start_s)
        self.episodes.sort(key=lambda episode: episode.start_s)

    def timelines(self) -> Timelines:
        numbers = {label: number for number, label in self.labels.items()}
        timelines: Timelines = {number: Timeline() for number in self.labels}
        for person, kind, name, start_s, end_s, *_ in self.looks:
            key = kind, str(numbers[name or ""]) if kind == "person" else name
            timelines[numbers[person]].set(start_s, end_s, key)
        return timelines

    def corrected(
        self, corrections: Timelines, settings: AttentionSettings, duration_s: float
    ) -> "Looks":
        """A corrected stretch is taken exactly as it is set, however short, seen or not."""
        if not corrections:
            return self
        result, timelines = Looks(self.labels), self.timelines()
        result.looks = [
            look for look in self.looks if look.person not in map(self.labels.get, corrections)
        ]
        for number, own in corrections.items():
            for stretch in own:
                if stretch.start_s < duration_s:
                    timelines[number].set(
                        stretch.start_s, min(stretch.end_s, duration_s), stretch[2]
                    )
            timelines[number] = Timeline(s for s in timelines[number].joined() if s.value != UNSURE)
            result.looks += self._rows(number, timelines[number], own, settings, duration_s)
        result.episodes = self._episodes(timelines, corrections, settings)
        result.sort()
        return result

    def _rows(
        self,
        number: int,
        timeline: Timeline[TargetKey],
        corrections: Timeline[TargetKey],
        settings: AttentionSettings,
        duration_s: float,
    ) -> Iterator[LookRow]:
        label = self.labels[number]
        reasons = {look.end_s: look.ended_by for look in self.looks if look.person == label}
        for start_s, end_s, key in timeline:
            is_set = bool(corrections.during(start_s + ROUNDING_S / 2, end_s - ROUNDING_S / 2))
            reason = reasons.get(end_s)
            if not reason or corrections.during(end_s - ROUNDING_S, end_s + settings.max_gap_s):
                goes_on = timeline.during(end_s, end_s + settings.max_gap_s + ROUNDING_S)
                is_last = end_s > duration_s - ROUNDING_S
                reason = "shifted" if goes_on else "stopped" if is_last else "missing"
            yield LookRow(label, key[0], self.name_of(key), start_s, end_s, reason, int(is_set))

    def _episodes(
        self, timelines: Timelines, corrections: Timelines, settings: AttentionSettings
    ) -> list[EpisodeRow]:
        """Those that touch a correction are found again from the looks. The rest stay."""
        by_label = {self.labels[number]: own for number, own in corrections.items()}

        def is_touched(episode: EpisodeRow) -> bool:
            span = episode.start_s - ROUNDING_S, episode.end_s + ROUNDING_S
            return any(by_label[p].during(*span) for p in episode[1:3] if p in by_label)

        def by_key(episodes: Iterable[EpisodeRow]) -> dict[tuple, Timeline[None]]:
            spans: dict[tuple, Timeline[None]] = defaultdict(Timeline)
            for episode in episodes:
                spans[episode[:5]].set(episode.start_s, episode.end_s, None)
            return spans

        # The looks that a gaze_follow rests on can reach past its own span.
        dropped = by_key(filter(is_touched, self.episodes))
        found = [
            episode._replace(corrected=1)
            for episode in episodes_of(timelines, self.labels, settings)
            if is_touched(episode) or dropped[episode[:5]].during(*episode[5:7])
        ]
        taken = by_key(found)
        kept = [e for e in self.episodes if not (is_touched(e) or taken[e[:5]].during(*e[5:7]))]
        return kept + found


def episodes_of(
    timelines: Timelines, labels: Mapping[int, str], settings: AttentionSettings
) -> list[EpisodeRow]:
    """The episodes of finished looks, by the same rules as for frames, with no debouncing."""
    events = Events(settings.model_copy(update={"min_look_s": 0, "max_gap_s": 0}), float("inf"))
    replay, looking = Looks(labels), {n: own for n, own in timelines.items() if own}
    for start_s, end_s, keys in side_by_side(*looking.values()):
        pairs = zip(looking, keys, strict=True)
        targets = {number: Target._make([*key, 1.0]) for number, key in pairs if key}
        replay.add(events.update(start_s, end_s, targets))
    replay.add(events.finish())
    least_s = max(settings.min_look_s - SLACK_S, SLACK_S)
    return [e for e in replay.episodes if e.kind == "gaze_follow" or e.end_s - e.start_s >= least_s]
