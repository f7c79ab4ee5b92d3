"""`gazeline agree`: pairing a person's coding with the model's looks, or with another coder's."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from models.common.errors import GazelineError
from realtime.analysis.agreement import Agreement, Pair
from realtime.analysis.coding import (
    Coding,
    Renames,
    Tiers,
    by_input,
    read_codings,
    renamed,
    tiers_of,
    unknown_target,
)
from realtime.analysis.corrections import UNNAMED_KINDS
from realtime.analysis.inputs import bare_name
from realtime.analysis.names import folded
from realtime.analysis.runner import annotations_of
from realtime.analysis.study import Study
from realtime.analysis.timeline import Timeline
from realtime.analysis.trials import InputNames
from realtime.settings import AttentionSettings

log = logging.getLogger(__name__)


def agree(
    folder: Path, files: Sequence[Path], renames: Renames | None = None, blank: str | None = None
) -> Agreement:
    """Between the codings in `files` and the gaze model, with no corrections and no adapter.

    `folder` is a study, or one input's. `renames` maps names of people or targets on both sides.
    `blank` is the target that uncoded time stands for, if any.
    """
    (study, only), renames, pairs = Study.around(folder), renames or {}, []
    filler = blank and renamed(blank, renames)
    codings = by_input(read_codings(files, study.input_names), study.input_names, only)
    for name, coding in codings.items():
        scorer = study.job(name).scorer(model_only=True)
        people = {renamed(label, renames) for label in scorer.names.labels.values()}
        regions = {renamed(region, renames) for region in scorer.regions}
        coded = _tiers_for(coding, people, name, renames, scorer.info["duration_s"])
        known = people | regions | {renamed(kind, renames) for kind in UNNAMED_KINDS}
        for target in sorted(_targets(coded) - known):
            log.warning("%s: %s", coding.path, unknown_target(target, known))
        found = tiers_of(annotations_of(scorer.score().model), renames)
        pairs.append(Pair.of(name, coded, found, regions, filler))
    if len({study.job(name).weights for name in codings}) > 1:
        log.warning("These inputs were analysed with different weights: compare them one by one.")
    return Agreement(pairs, study.options.for_scoring().attention)


def agree_between(
    first: Path, second: Sequence[Path], renames: Renames | None = None, blank: str | None = None
) -> Agreement:
    """Between two coders, each with a file or a folder, over the time that the first has coded."""
    renames, pairs = renames or {}, []
    filler = blank and renamed(blank, renames)
    for name, ours, theirs in _same_videos([first], second):
        found = theirs.tiers(renames)
        coded = _tiers_for(ours, set(found), str(theirs.path), renames, None)
        ends_s = [look.end_s for person in coded for look in coded[person]]
        theirs.check(coded, renames, max(ends_s))
        ours.check(coded, renames, max(look.end_s for person in coded for look in found[person]))
        if filler:
            found = {p: _filled(found[p], max(ends_s), filler) for p in coded}
        objects = (_targets(coded) | _targets(found)) - {*UNNAMED_KINDS, "away", filler}
        pairs.append(Pair.of(name, coded, found, objects, filler))
    return Agreement(pairs, AttentionSettings())


def _filled(looks: Timeline[str], end_s: float, filler: str) -> Timeline[str]:
    return Timeline([(0, end_s, filler), *looks])


def _same_videos(*sides: Sequence[Path]) -> Iterator[tuple[str, Coding, Coding]]:
    first, second = (list(read_codings(paths, InputNames({}))) for paths in sides)
    if len(first) == len(second) == 1 and not (first[0].input and second[0].input):
        yield first[0].path.stem, first[0], second[0]
        return
    ours, theirs = map(_by_video, (first, second))
    if not (shared := [name for name in ours if name in theirs]):
        raise GazelineError(
            f"One coder has {', '.join(ours)}, and the other {', '.join(theirs)}: none is in both."
        )
    if alone := sorted(ours.keys() ^ theirs.keys()):
        log.warning("Left out, as only one coder has them: %s", ", ".join(alone))
    yield from ((name, ours[name], theirs[name]) for name in shared)


def _by_video(codings: Sequence[Coding]) -> dict[str, Coding]:
    found: dict[str, Coding] = {}
    for coding in codings:
        name = folded(bare_name(coding.hints[0]))
        if found.setdefault(name, coding) is not coding:
            raise GazelineError(f"{found[name].path} and {coding.path} both code {name}: give one.")
    return found


def _tiers_for(
    coding: Coding, people: set[str], where: str, renames: Renames, duration_s: float | None
) -> Tiers:
    tiers = coding.tiers(renames)
    coding.check(people, renames, duration_s)
    if not people & tiers.keys():
        raise GazelineError(
            f"{coding.path} codes {', '.join(tiers) or 'nobody'}, but the people in {where} are "
            f"{', '.join(sorted(people)) or 'none'}. Name them in people.toml, or use --rename."
        )
    if others := [tier for tier in tiers if tier not in people]:
        log.warning("Left out, as nobody in %s has the name: %s", where, "; ".join(others))
    return {tier: looks for tier, looks in tiers.items() if tier in people}


def _targets(tiers: Tiers) -> set[str]:
    return {look.value for looks in tiers.values() for look in looks}
