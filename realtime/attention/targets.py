"""Saying what each person looks at. See docs/attention.md."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from models.common.boxes import Floats, areas
from models.defaults import LEAST_PROBABILITY
from models.looks import company_of
from models.targets import CALLS, likeliest
from realtime.attention.beyond import pointed_at
from realtime.attention.masses import is_in_view, leaders, on_heads, on_regions
from realtime.attention.regions import Region, Regions
from realtime.settings import AttentionSettings
from realtime.types import People, Target

UNSURE = Target("unsure", None, 0.0)
HAND_HEADS = 0.5  # the length of a hand, in sizes of the head of whoever looks
# For a region that moves. Such a thing draws the eye, and the chooser knows nothing of it.
LEAST_IN_FRAME = 0.3
# The thresholds by which stores of version 1 were scored, and still are.
V1_OUT_OF_FRAME, V1_IN_FRAME, V1_OTHER = 0.35, 0.5, 0.8


def choose_targets(
    people: People,
    regions: Regions,
    settings: AttentionSettings,
    counts: Sequence[int] | NDArray[np.integer] | None = None,
    boxes: Mapping[str, Floats] | None = None,
    aspect: float = 16 / 9,
) -> list[Target]:
    """One target per row. If the rows are of several frames, `counts` says how many each has.

    `boxes` has, for each region that moves, its box in each row's frame, or NaN while it is not
    visible. `aspect` is the picture's width over its height.
    """
    if not len(people.ids):
        return []
    boxes = boxes or {}
    masses, names, on_any_region = _on_regions(people, regions, settings.margin, boxes, aspect)
    if not people.has_choice:
        frames = np.array([len(people.ids)] if counts is None else counts)
        return _by_heatmap_alone(people, masses, names, on_any_region, settings, frames)
    region, share = leaders(masses, settings.least_lead)
    free = people.elsewhere * (1 - on_any_region)
    calls, chances = likeliest(people.at_camera, people.in_frame, free, people.on_watched[:, 0])
    beyond = pointed_at(people, [_corners(n, r, boxes) for n, r in regions.items()], aspect)
    columns = calls, chances, people.watched[:, 0], people.in_frame, region, share, beyond
    targets = []
    for call, chance, watched, inside, index, mass, outside in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        kind = CALLS[call]
        least = LEAST_IN_FRAME if index >= 0 and names[index] in boxes else LEAST_PROBABILITY
        if kind in ("other", "unsure") and index >= 0 and inside >= least:
            targets.append(Target("region", names[index], inside * mass))
        elif kind == "out_of_frame" and outside >= 0:
            targets.append(Target("region", names[outside], chance))
        else:
            targets.append(Target(kind, str(watched) if kind == "person" else None, chance))
    return targets


def _on_regions(
    people: People, regions: Regions, margin: float, boxes: Mapping[str, Floats], aspect: float
) -> tuple[Floats, list[str], Floats]:
    """As `on_regions`, with the name of each column. A region that moves has a second column.

    That one takes in a hand's length around it, as a look at a held thing often falls on the hand.
    """
    masses, on_any_region = on_regions(people.heatmaps, regions, margin, boxes)
    if not boxes:
        return masses, list(regions), on_any_region
    hand = HAND_HEADS * np.sqrt(areas(people.heads) * aspect)[:, None] / (aspect, 1)
    reach = np.hstack([-hand, hand]).astype(np.float32)
    held = {name: np.where(is_in_view(box), box + reach, np.nan) for name, box in boxes.items()}
    wider, _ = on_regions(people.heatmaps, {name: regions[name] for name in held}, margin, held)
    return np.concatenate([masses, wider], 2), [*regions, *held], on_any_region


def _corners(name: str, region: Region, boxes: Mapping[str, Floats]) -> Floats:
    if name in boxes:
        return boxes[name][:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    return np.array([region.corners], np.float32) * (np.nan if region.track else 1)


def _by_heatmap_alone(
    people: People,
    masses: Floats,
    names: list[str],
    on_any_region: Floats,
    settings: AttentionSettings,
    counts: NDArray[np.integer],
) -> list[Target]:
    """For a study whose store holds no choice, so that an upgrade leaves its looks as they were."""
    company = company_of(counts)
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
