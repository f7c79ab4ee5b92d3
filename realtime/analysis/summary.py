"""Looking times per trial, person and target."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from realtime.analysis.scoring import ScoredInput
from realtime.attention.events import TargetKey
from realtime.attention.regions import Regions

Spans = NDArray[np.float64]  # [n, 2], each a start and an end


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


def summarise(score: ScoredInput, regions: Regions, named: Collection[int]) -> Iterator[SummaryRow]:
    """A target that was not looked at gets zeros. A person with no data gets none."""
    looks: dict[str, dict[TargetKey, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for look in score.looks:
        looks[look.person][look.target_kind, look.target].append([look.start_s, look.end_s])
    observed = {
        number: union(sum(looks[label].values(), score.totals[number].known))
        for number, label in score.labels.items()
    }
    for trial in score.trials:
        frames, window = score.frames[trial.name], trial[1:]
        present = sorted({number for number, _ in frames} | set(named))
        keys: list[TargetKey] = [("region", name) for name in regions]
        keys += [("person", str(number)) for number in present]
        keys += [("other", None), ("out_of_frame", None)]
        keys += [("camera", None)] * score.tells_eye_contact
        for number in present:
            label, trial_s = score.labels[number], trial.end_s - trial.start_s
            observed_s = float(np.diff(within(observed[number], *window)).sum())
            missing = max(1 - observed_s / trial_s, 0.0) if trial_s else None
            for key in keys:
                if key == ("person", str(number)):
                    continue
                shown = key[0], score.name_of(key)
                spans = within(looks[label].get(shown, []), *window)
                dwell_s = float(np.diff(spans).sum())
                yield SummaryRow(
                    trial.name,
                    label,
                    *shown,
                    dwell_s=dwell_s if observed_s else None,
                    looks=len(spans) if observed_s else None,
                    first_look_s=float(spans[0, 0] - trial.start_s) if len(spans) else None,
                    dwell_share=dwell_s / observed_s if observed_s else None,
                    frames=frames[number, key],
                    observed_s=observed_s,
                    missing_share=missing,
                )


def within(spans: Spans | Sequence[Sequence[float]], start_s: float, end_s: float) -> Spans:
    clipped = np.reshape(spans, (-1, 2)).clip(start_s, end_s)
    return np.asarray(clipped[clipped[:, 1] - clipped[:, 0] > 1e-6], np.float64)


def union(spans: Sequence[Sequence[float]]) -> Spans:
    """The same time, in spans that do not overlap."""
    starts, ends = np.sort(np.reshape(spans, (-1, 2)), axis=0).T
    apart = starts[1:] > ends[:-1]
    return np.column_stack(
        [np.r_[starts[:1], starts[1:][apart]], np.r_[ends[:-1][apart], ends[-1:]]]
    )
