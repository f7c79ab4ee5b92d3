"""Looks and the events between people, from each frame's targets. docs/attention.md defines them.

A frame stands for the time from its start to its end. Everything here is in seconds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from realtime.settings import AttentionSettings
from realtime.types import Target

SLACK_S = 1e-4  # so that five frames of 40 ms make 0.2 s, whatever the rounding
TargetKey = tuple[str, str | None]  # a target's kind and name


class Event(NamedTuple):
    kind: str
    people: tuple[int, ...]
    target: Target | None
    start_s: float  # when what it reports began
    duration_s: float  # for how long it had lasted; of `gaze_follow`, the delay
    reason: str | None = None  # why a look ended


@dataclass(eq=False, slots=True)
class Look:
    key: TargetKey
    start_s: float
    end_s: float  # of the last frame that was on the target
    held_s: float = 0.0  # without its gaps
    frames: int = 0
    probabilities: float = 0.0  # their sum
    elsewhere_s: float = 0.0  # time on other targets since `end_s`

    @property
    def target(self) -> Target:
        return Target(*self.key, self.probabilities / self.frames)  # type: ignore[arg-type]


@dataclass(slots=True)
class _Person:
    first_s: float
    last_s: float
    present_s: float = 0.0
    appeared: bool = False
    look: Look | None = None
    candidates: dict[TargetKey, Look] = field(default_factory=dict)  # too short so far to be looks
    cues: dict[TargetKey, tuple[int, float, float]] = field(
        default_factory=dict
    )  # leader, from, until


class Events:
    """Call `update` with each frame in order, and `finish` after the last.

    Someone who is unseen for `memory_s` is lost.
    """

    def __init__(self, settings: AttentionSettings, memory_s: float) -> None:
        self._least_s = settings.min_look_s - SLACK_S
        self._gap_s = settings.max_gap_s + SLACK_S
        self._follow_s, self._memory_s = settings.follow_s, max(memory_s, self._gap_s)
        self._people: dict[int, _Person] = {}
        # Pairs whose looks match, and whether that has lasted long enough to be announced.
        self._pairs: dict[tuple[int, int], bool] = {}

    def look_of(self, person: int) -> Look | None:
        return self._people[person].look

    def update(self, start_s: float, end_s: float, targets: Mapping[int, Target]) -> list[Event]:
        """`targets` has everyone who is seen in this frame."""
        events = list(self._expire(start_s))
        for number, target in targets.items():
            person = self._people.get(number) or _Person(start_s, end_s)
            self._people[number], person.last_s = person, end_s
            person.present_s += end_s - start_s
            if not person.appeared and person.present_s >= self._least_s:
                person.appeared = True
                span_s = end_s - person.first_s
                events.append(Event("person_appeared", (number,), None, person.first_s, span_s))
            if target.kind != "unsure":
                events += self._observe(number, person, target, start_s, end_s)
        for number in targets:
            self._note_cue(self._people[number])
        for pair in [pair for pair, announced in self._pairs.items() if not announced]:
            if (event := self._pair_event(pair, "start")).duration_s >= self._least_s:
                self._pairs[pair] = True
                events.append(event)
        return events

    def finish(self) -> list[Event]:
        """End what is still going on."""
        return [event for number in self._people for event in self._end_look(number, "stopped")]

    def _expire(self, now_s: float) -> Iterator[Event]:
        for number, person in list(self._people.items()):
            if (look := person.look) and now_s - look.end_s > self._gap_s:
                mostly_elsewhere = 2 * look.elsewhere_s > self._gap_s
                yield from self._end_look(number, "shifted" if mostly_elsewhere else "missing")
            if now_s - person.last_s > self._memory_s:
                del self._people[number]
                if person.appeared:
                    span_s = person.last_s - person.first_s
                    yield Event("person_lost", (number,), None, person.first_s, span_s)

    def _observe(
        self, number: int, person: _Person, target: Target, start_s: float, end_s: float
    ) -> Iterator[Event]:
        key, look = target[:2], person.look
        if look and look.key == key:
            person.candidates.clear()  # so that one person's looks never overlap
        else:
            if look:
                look.elsewhere_s += end_s - start_s
            look = person.candidates.get(key)
            if not look or start_s - look.end_s > self._gap_s:
                look = person.candidates[key] = Look(key, start_s, end_s)
        look.end_s, look.elsewhere_s = end_s, 0.0
        look.held_s += end_s - start_s
        look.frames += 1
        look.probabilities += target.probability
        if look is not person.look and look.held_s >= self._least_s and look.held_s > 0:
            yield from self._end_look(number, "shifted")
            yield from self._start_look(number, person, look)

    def _start_look(self, number: int, person: _Person, look: Look) -> Iterator[Event]:
        person.look = look
        person.candidates.clear()
        yield Event("look_start", (number,), look.target, look.start_s, look.end_s - look.start_s)
        if look.key[1] is None:
            return
        if cue := person.cues.get(look.key):
            leader, from_s, until_s = cue
            if look.start_s - until_s <= self._follow_s:
                delay_s = look.start_s - from_s
                yield Event("gaze_follow", (number, leader), look.target, from_s, delay_s)
        person.cues.clear()
        for other, them in self._people.items():
            if other != number and them.look:
                mutual = (look.key, them.look.key) == (_at(other), _at(number))
                if mutual or look.key == them.look.key:
                    self._pairs[min(number, other), max(number, other)] = False

    def _end_look(self, number: int, reason: str) -> Iterator[Event]:
        if not (look := self._people[number].look):
            return
        for pair in [pair for pair in self._pairs if number in pair]:
            if self._pairs.pop(pair):
                yield self._pair_event(pair, "end")._replace(reason=reason)
        self._people[number].look = None
        span_s = look.end_s - look.start_s
        yield Event("look_end", (number,), look.target, look.start_s, span_s, reason)

    def _pair_event(self, pair: tuple[int, int], edge: str) -> Event:
        first, second = (self._people[number].look for number in pair)
        assert first and second
        start_s = max(first.start_s, second.start_s)
        span_s = min(first.end_s, second.end_s) - start_s
        if first.key != second.key:
            return Event(f"mutual_gaze_{edge}", pair, None, start_s, span_s)
        target = min(first.target, second.target)  # the less probable
        return Event(f"joint_attention_{edge}", pair, target, start_s, span_s)

    def _note_cue(self, person: _Person) -> None:
        """If this person looks at another, remember that one's target, for `gaze_follow`."""
        if not (look := person.look) or look.key[0] != "person":
            return
        leader = int(look.key[1] or 0)
        if (them := self._people.get(leader)) and (theirs := them.look):
            from_s, until_s = max(look.start_s, theirs.start_s), min(look.end_s, theirs.end_s)
            if until_s > from_s:
                person.cues[theirs.key] = leader, from_s, until_s


def _at(person: int) -> TargetKey:
    return "person", str(person)
