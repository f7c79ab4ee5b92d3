"""Looking times per trial, person and target."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from realtime.analysis.scoring import ScoredInput
from realtime.analysis.timeline import Spans, seconds_of, union, within
from realtime.analysis.trials import Trial
from realtime.attention.events import TargetKey
from realtime.attention.regions import Regions

# In a trial with more people, one who has no name is listed as a target only if looked at.
SMALL_GROUP = 12


class SummaryRow(NamedTuple):
    trial: str
    person: str
    target_kind: str
    target: str | None
    dwell_s: float | None
    looks: int | None
    first_look_s: float | None
    dwell_share: float | None
    frames: int
    observed_s: float
    missing_share: float | None
    seen_s: float
    unsure_share: float | None
    corrected_s: float


class PersonTimes(NamedTuple):
    """When one person did what."""

    looks: dict[TargetKey, Spans]
    observed: Spans  # in a look, or with a target that is not unsure
    seen: Spans
    corrected: Spans

    def within(self, trial: Trial) -> "PersonTimes":
        looks = {key: within(spans, *trial.span) for key, spans in self.looks.items()}
        rest = (within(spans, *trial.span) for spans in self[1:])
        return PersonTimes({key: spans for key, spans in looks.items() if len(spans)}, *rest)


def times_of(score: ScoredInput) -> dict[int, PersonTimes]:
    times = {}
    for number, timeline in score.final.timelines().items():
        looks: dict[TargetKey, list[list[float]]] = defaultdict(list)
        for start_s, end_s, key in timeline:
            looks[key].append([start_s, end_s])
        spans, totals = [[*stretch[:2]] for stretch in timeline], score.totals[number]
        times[number] = PersonTimes(
            {key: within(own, 0, float("inf")) for key, own in looks.items()},
            union(spans + totals.known),
            union(spans + totals.seen),
            union([stretch[:2] for stretch in score.corrections.get(number, ())]),
        )
    return times


def present_in(
    trial: Trial, score: ScoredInput, times: dict[int, PersonTimes], named: Collection[int]
) -> dict[int, PersonTimes]:
    """Those who have a name, or are seen in the trial."""
    numbers = {number for number, _ in score.frames[trial.name]} | set(named)
    numbers |= {n for n in score.corrections if len(within(times[n].seen, *trial.span))}
    return {number: times[number].within(trial) for number in sorted(numbers)}


def summarise(score: ScoredInput, regions: Regions, named: Collection[int]) -> Iterator[SummaryRow]:
    """A target that was not looked at gets zeros. A person with no data gets none."""
    times = times_of(score)
    for trial in score.trials:
        frames, present = score.frames[trial.name], present_in(trial, score, times, named)
        listed = present if len(present) <= SMALL_GROUP else sorted(named)
        keys: list[TargetKey] = [("region", name) for name in regions]
        keys += [("person", str(number)) for number in listed]
        keys += [("other", None), ("out_of_frame", None)]
        keys += [("camera", None)] * score.tells_eye_contact
        glanced_at = defaultdict(list)
        for number, key in frames:
            glanced_at[number].append(key)
        trial_s = trial.end_s - trial.start_s
        for number, own in present.items():
            observed_s, seen_s = seconds_of(own.observed), seconds_of(own.seen)
            for key in dict.fromkeys([*keys, *own.looks, *glanced_at[number]]):
                if key in (("person", str(number)), ("unsure", None)):
                    continue
                spans = own.looks.get(key, within([], 0, 0))
                yield SummaryRow(
                    trial.name,
                    score.final.labels[number],
                    key[0],
                    score.final.name_of(key),
                    dwell_s=seconds_of(spans) if observed_s else None,
                    looks=len(spans) if observed_s else None,
                    first_look_s=float(spans[0, 0] - trial.start_s) if len(spans) else None,
                    dwell_share=seconds_of(spans) / seen_s if observed_s else None,
                    frames=frames[number, key],
                    observed_s=observed_s,
                    missing_share=max(1 - observed_s / trial_s, 0.0) if trial_s else None,
                    seen_s=seen_s,
                    unsure_share=max(1 - observed_s / seen_s, 0.0) if seen_s else None,
                    corrected_s=seconds_of(own.corrected),
                )
