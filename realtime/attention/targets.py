"""Saying what each person looks at. See docs/attention.md."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.defaults import LEAST_PROBABILITY
from models.looks import company_of
from models.targets import CALLS, likeliest
from realtime.attention.masses import leaders, on_heads, on_regions
from realtime.attention.regions import Regions
from realtime.settings import AttentionSettings
from realtime.types import People, Target

UNSURE = Target("unsure", None, 0.0)
# The thresholds by which stores of version 1 were scored, and still are.
V1_OUT_OF_FRAME, V1_IN_FRAME, V1_OTHER = 0.35, 0.5, 0.8


def choose_targets(
    people: People,
    regions: Regions,
    settings: AttentionSettings,
    counts: Sequence[int] | NDArray[np.integer] | None = None,
) -> list[Target]:
    """One target per row. If the rows are of several frames, `counts` says how many each has."""
    if not len(people.ids):
        return []
    if not people.has_choice:
        frames = np.array([len(people.ids)] if counts is None else counts)
        return _by_heatmap_alone(people, regions, settings, frames)
    masses, on_any_region = on_regions(people.heatmaps, regions, settings.margin)
    region, share = leaders(masses, settings.least_lead)
    free = people.elsewhere * (1 - on_any_region)
    calls, chances = likeliest(people.at_camera, people.in_frame, free, people.on_watched[:, 0])
    columns = calls, chances, people.watched[:, 0], people.in_frame, region, share
    names, targets = list(regions), []
    for call, chance, watched, inside, index, mass in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        kind = CALLS[call]
        if kind in ("other", "unsure") and index >= 0 and inside >= LEAST_PROBABILITY:
            targets.append(Target("region", names[index], inside * mass))
        else:
            targets.append(Target(kind, str(watched) if kind == "person" else None, chance))
    return targets


def _by_heatmap_alone(
    people: People, regions: Regions, settings: AttentionSettings, counts: NDArray[np.integer]
) -> list[Target]:
    """For a study whose store holds no choice, so that an upgrade leaves its looks as they were."""
    company, names = company_of(counts), list(regions)
    masses, on_any_region = on_regions(people.heatmaps, regions, settings.margin)
    heads = on_heads(people, company, settings.margin)
    best, shares = leaders(np.concatenate([masses, heads], 2), settings.least_lead)
    looked_at = people.ids[company[np.arange(len(best)), np.maximum(best - len(names), 0)]]
    columns = people.in_frame, best, looked_at, shares, 1 - on_any_region - heads[0].sum(1)
    targets = []
    for inside, index, person, share, free in zip(*(c.tolist() for c in columns), strict=True):
        if inside < V1_OUT_OF_FRAME:
            targets.append(Target("out_of_frame", None, 1 - inside))
        elif inside < V1_IN_FRAME:
            targets.append(UNSURE)
        elif index >= len(names):
            targets.append(Target("person", str(person), inside * share))
        elif index >= 0:
            targets.append(Target("region", names[index], inside * share))
        else:
            targets.append(Target("other", None, inside * free) if free >= V1_OTHER else UNSURE)
    return targets
