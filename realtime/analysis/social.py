"""Sequences of looks, and totals of what happens between people. docs/study-results.md has both."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise, permutations
from typing import NamedTuple

from realtime.analysis.looks import EpisodeRow, LookRow
from realtime.analysis.scoring import ScoredInput
from realtime.analysis.summary import SMALL_GROUP, present_in, times_of
from realtime.analysis.timeline import seconds_of, union, within
from realtime.attention.events import SLACK_S

LONGEST_SHIFT_S = 1.0  # from the end of one look to the start of the next
LONGEST_REFERENCE_S = 5.0  # a longer look at someone is no longer about the object
LASTING = ("mutual_gaze", "joint_attention")
COUNTED = ("gaze_follow", "gaze_alternation", "social_referencing")


class TotalRow(NamedTuple):
    trial: str
    kind: str
    person: str
    partner: str | None
    occurrences: int | None
    duration_s: float | None
    observed_s: float


def sequences(looks: Sequence[LookRow]) -> list[EpisodeRow]:
    """Each gaze alternation and social referencing in `looks`, which are in order of time."""
    by_person = defaultdict(list)
    for look in looks:
        # A look at nothing named on the way from one target to the next is part of the shift.
        if look.target:
            by_person[look.person].append(look)
    found = []
    for own in by_person.values():
        for first, second in pairwise(own):
            if _alternates(first, second):
                found.append(_sequence("gaze_alternation", first, second))
        for first, second, third in zip(own, own[1:], own[2:], strict=False):
            returns = first.target_kind == "region" and first[1:3] == third[1:3]
            is_brief = second.end_s - second.start_s <= LONGEST_REFERENCE_S + SLACK_S
            if returns and is_brief and _alternates(first, second) and _alternates(second, third):
                found.append(_sequence("social_referencing", first, second, third))
    return sorted(found, key=lambda episode: episode.start_s)


def _alternates(first: LookRow, second: LookRow) -> bool:
    is_direct = second.start_s - first.end_s <= LONGEST_SHIFT_S + SLACK_S
    return is_direct and first.target_kind != second.target_kind


def _sequence(kind: str, *looks: LookRow) -> EpisodeRow:
    """It lasts from the end of the first look to the start of the last."""
    targets = {look.target_kind: look.target or "" for look in looks}
    people = looks[0].person, targets["person"]
    span, corrected = (looks[0].end_s, looks[-1].start_s), max(look.corrected for look in looks)
    return EpisodeRow(kind, *people, "region", targets["region"], *span, corrected)


def totals(
    score: ScoredInput, episodes: Sequence[EpisodeRow], named: Collection[int]
) -> Iterator[TotalRow]:
    """Per trial and pair. What did not happen gets zeros, unless they were never observed."""
    times, labels = times_of(score), score.final.labels
    numbers = {label: number for number, label in labels.items()}
    spans = defaultdict(list)
    for episode in episodes:
        pair = [numbers[episode.person], numbers[episode.partner]]
        if episode.kind in LASTING:
            pair.sort(key=labels.__getitem__)
        spans[episode.kind, pair[0], pair[1]].append([episode.start_s, episode.end_s])
    for trial in (trial for trial in score.trials if trial.end_s):
        present = present_in(trial, score, times, named)
        listed = sorted(present if len(present) <= SMALL_GROUP else named, key=labels.__getitem__)
        keys = [(kind, *pair) for kind in LASTING for pair in combinations(listed, 2)]
        keys += [(kind, *pair) for kind in COUNTED for pair in permutations(listed, 2)]
        for key in dict.fromkeys([*keys, *spans]):
            kind, person, partner = key
            cut = within(spans.get(key, []), *trial.span)
            begun = sum(trial.start_s <= start_s < trial.end_s for start_s, _ in spans.get(key, []))
            count = len(cut) if kind in LASTING else begun
            if not count and not (person in listed and partner in listed):
                continue
            own, theirs = (within(times[n].observed, *trial.span) for n in (person, partner))
            observed_s = seconds_of(own)
            if kind in LASTING:  # the time in which both were
                observed_s += seconds_of(theirs) - seconds_of(union([*own, *theirs]))
            has_data = observed_s > SLACK_S
            duration_s = seconds_of(cut) if has_data and kind in LASTING else None
            names = labels[person], labels[partner]
            yield TotalRow(
                trial.name, kind, *names, count if has_data else None, duration_s, observed_s
            )
        for number, own_times in present.items() if score.tells_eye_contact else ():
            looks = own_times.looks.get(("camera", None), within([], 0, 0))
            observed_s = seconds_of(own_times.observed)
            measures = (len(looks), seconds_of(looks)) if observed_s else (None, None)
            yield TotalRow._make(
                [trial.name, "eye_contact", labels[number], None, *measures, observed_s]
            )
