"""How well Gazeline's looks agree with a person's own coding."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from models.common.errors import GazelineError
from models.common.tables import blame, read_table
from realtime.analysis.elan import Annotation, read_elan
from realtime.analysis.outputs import Outputs
from realtime.analysis.spans import SPAN_ALIASES, span_of

ALIASES = SPAN_ALIASES | {"subject": "person", "tier": "person", "code": "target"}
OVERLAP_S = 0.0015  # what rounding to milliseconds can leave
Tiers = dict[str, list[Annotation]]


class Agreement(NamedTuple):
    labels: list[str]
    seconds: np.ndarray  # [coded, found]; one further column for where Gazeline has no look

    @property
    def observed(self) -> float | None:
        both = self.seconds[:, :-1]
        return float(both.trace() / both.sum()) if both.any() else None

    @property
    def kappa(self) -> float | None:
        """Cohen's, by time. None if chance alone explains everything, as with a single label."""
        both = self.seconds[:, :-1]
        if (observed := self.observed) is None:
            return None
        chance = float(both.sum(0) @ both.sum(1) / both.sum() ** 2)
        return (observed - chance) / (1 - chance) if chance < 1 - 1e-9 else None

    def as_fields(self) -> dict[str, Any]:
        rows = zip(self.labels, self.seconds.round(3).tolist(), strict=True)
        return {
            "kappa": self.kappa,
            "agreement": self.observed,
            "compared_s": round(float(self.seconds[:, :-1].sum()), 3),
            "missing_s": round(float(self.seconds[:, -1].sum()), 3),
            "confusion_s": {name: dict(zip(self.labels, row, strict=False)) for name, row in rows},
        }


def agree(
    folder: Path, coding: Path, renames: Mapping[str, str], blank: str | None = None
) -> tuple[dict[str, Agreement], Agreement, list[str]]:
    """Agreement per person and for everyone, and the coding's tiers that name nobody.

    `folder` is one input's results, and `coding` an ELAN file or a table. `renames` maps names of
    people or targets on both sides. `blank` is the target that uncoded time stands for, if any.
    """
    record = Outputs(folder).record
    if not record.get("key"):
        raise GazelineError(f"{folder} is not one input's finished folder from `gazeline analyze`.")
    found = _tiers(read_coding(folder / "looks.csv"), renames)
    coded = _tiers(read_coding(coding), renames)
    people = [
        person for person in coded if person in {_plain(n, renames) for n in record["people"]}
    ]
    if not people:
        raise GazelineError(
            f"{coding} codes {', '.join(coded) or 'nobody'}, but the people in {folder} are "
            f"{', '.join(record['people']) or 'none'}. Name them in people.toml, or use --rename."
        )
    for person in people:
        for first, second in pairwise(coded[person]):
            if second.start_s < first.end_s - OVERLAP_S:
                raise GazelineError(f"{coding}: looks of {person} overlap at {second.start_s:g} s.")
    filler = [_plain(blank, renames)] if blank else []
    labels = sorted({item.value for p in people for item in coded[p] + found[p]}.union(filler))
    each = {p: Agreement(labels, _confusion(coded[p], found[p], labels, filler)) for p in people}
    together = Agreement(labels, np.sum([item.seconds for item in each.values()], axis=0))
    return each, together, [tier for tier in coded if tier not in people]


def read_coding(path: Path) -> Iterator[Annotation]:
    if path.suffix.lower() == ".eaf":
        yield from read_elan(path)
        return
    for origin, row in read_table(path, ("person", "target", "start_s", "end_s"), ALIASES):
        with blame(origin):
            if not (row["person"] and (value := row["target"] or row.get("target_kind"))):
                raise ValueError("the row lacks its person or its target")
            annotation = Annotation(row["person"], value, *span_of(row))
        yield annotation


def _plain(name: str, renames: Mapping[str, str]) -> str:
    def folded(text: str) -> str:
        return "_".join(text.casefold().split())

    return {folded(a): folded(b) for a, b in renames.items()}.get(folded(name), folded(name))


def _tiers(annotations: Iterable[Annotation], renames: Mapping[str, str]) -> Tiers:
    tiers: Tiers = defaultdict(list)
    for item in sorted(annotations, key=lambda item: item.start_s):
        tiers[_plain(item.tier, renames)].append(item._replace(value=_plain(item.value, renames)))
    return tiers


def _confusion(
    coded: Sequence[Annotation], found: Sequence[Annotation], labels: list[str], filler: list[str]
) -> np.ndarray:
    """Exact, with no sampling: time is cut wherever either side changes."""
    edges = np.unique([item[2:] for item in (*coded, *found)])
    edges = edges[(edges >= coded[0].start_s) & (edges <= coded[-1].end_s)]
    unlabelled = len(labels)
    sides = np.full((2, max(len(edges) - 1, 0)), unlabelled)
    sides[0] = labels.index(filler[0]) if filler else unlabelled
    for side, annotations in zip(sides, (coded, found), strict=True):
        for item in annotations:
            side[slice(*edges.searchsorted(item[2:]))] = labels.index(item.value)
    seconds = np.zeros((unlabelled + 1, unlabelled + 1))
    np.add.at(seconds, tuple(sides), np.diff(edges))
    return seconds[:-1]
