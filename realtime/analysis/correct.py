"""`gazeline correct`: turning a user's coding, or their edits of ours, into corrections."""

import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from models.common.errors import GazelineError
from models.common.files import sha256_of
from realtime.analysis import store
from realtime.analysis.coding import (
    EPISODE_TIER,
    Coding,
    Renames,
    Tiers,
    by_input,
    read_codings,
    tiers_of,
    unknown_target,
)
from realtime.analysis.corrections import UNNAMED_KINDS, Correction
from realtime.analysis.job import Job
from realtime.analysis.names import Names, folded
from realtime.analysis.outputs import Outputs
from realtime.analysis.runner import annotations_of
from realtime.analysis.study import Study
from realtime.analysis.timeline import ROUNDING_S, Timeline, side_by_side

log = logging.getLogger(__name__)


def correct(
    folder: Path, files: Sequence[Path], renames: Renames | None = None
) -> tuple[int, dict[str, str]]:
    """Take corrections from `files`, and score again. Returns how many, and each failure's cause.

    `folder` is one input's, or a whole study. `renames` maps the files' names to the study's.
    """
    study, only = Study.around(folder)
    with study.writing():
        codings = by_input(read_codings(files, study.input_names), study.input_names, only)
        found = {n: corrections_in(c, study.job(n), renames or {}) for n, c in codings.items()}
        for name, corrections in found.items():
            study.correct(name, corrections)
            outputs = Outputs(study.folder / name)
            taken = {*outputs.record.get("taken", []), sha256_of(codings[name].path)}
            outputs.save(taken=sorted(taken))
        return sum(map(len, found.values())), study.score()


def corrections_in(coding: Coding, job: Job, renames: Renames) -> list[Correction]:
    """Of a file that Gazeline wrote, the edits. Of any other, every look."""
    names, tiers = job.names(), coding.tiers(renames)
    duration_s, regions = (job.info or {})["duration_s"], {folded(n): n for n in job.regions()}
    if len(regions) < len(job.regions()):
        raise GazelineError("Two regions' names differ only in letter case or spaces: rename one.")
    if job.input.is_photo:
        raise GazelineError(f"{job.input.name} is a photo, which has no looks to correct.")
    coding.check(filter(names.called, tiers), renames, duration_s)
    if (before := _before_edits(coding, job, renames)) is not None:
        # A table may be filtered, or cut to trials, so what it lacks says nothing.
        deleted = "unsure" if coding.elan else None
        before, tiers = (_by_present_name(own, names, regions) for own in (before, tiers))
        tiers = {tier: edits for tier, edits in _edits(before, tiers, deleted) if edits}
    strangers = [tier for tier in tiers if not names.called(tier)]
    # An ELAN file may have tiers for other things, unless they are all that it has or were ours.
    are_other_tiers = coding.elan and (before is not None or len(strangers) < len(tiers))
    if strangers and (not are_other_tiers or set(strangers) & set(before or ())):
        raise GazelineError(
            f"{coding.path} codes {', '.join(strangers)}, but the people in {job.input.name} are "
            f"{', '.join(names.labels.values()) or 'none'}. Name them in people.toml, or use "
            "--rename."
        )
    if strangers:
        log.warning("Left out, as nobody has the name: %s", "; ".join(strangers))
    corrections = []
    for tier in (tier for tier in tiers if tier not in strangers):
        person = names.labels[names.called(tier) or 0]
        for start_s, end_s, value in tiers[tier]:
            where = f"{coding.path}, {person} at {start_s:g} s"
            if start_s >= duration_s:
                raise GazelineError(f"{where}: the video has only {duration_s:.2f} s.")
            kind, target = _target(value, names, regions, where)
            if (kind, target) == ("person", person):
                raise GazelineError(f"{where}: nobody can look at themselves.")
            corrections.append(Correction(person, kind, target, start_s, min(end_s, duration_s)))
    return corrections


def _before_edits(coding: Coding, job: Job, renames: Renames) -> Tiers | None:
    """What the file held when Gazeline wrote it, if it did."""
    made_by = coding.elan.made_by if coding.elan else None
    if not (made_by or coding.is_looks_table):
        return None
    if not (made_by and coding.elan and coding.elan.original is not None):
        log.info("Whatever in %s differs from the present looks is taken.", coding.path)
        return tiers_of(annotations_of(job.scorer().score().final), renames)
    if made_by["input"] != job.input.fingerprint:
        raise GazelineError(f"{coding.path} is of another video than {job.input.name}.")
    if made_by["numbering"] != store.numbering_of(job.info or {}):
        raise GazelineError(
            f"{coding.path} is from before the models ran again, and its ids may now be other "
            "people's. Export its tiers as a table, with the present ids or names."
        )
    changed = set(coding.annotations) ^ set(coding.elan.original)
    if any(EPISODE_TIER.match(item.tier) for item in changed):
        log.warning("Events follow from the looks, so edits of their tiers are left out.")
    return tiers_of(coding.elan.original, renames)


def _by_present_name(tiers: Tiers, names: Names, regions: Collection[str]) -> Tiers:
    """So that it is no edit to write a person's name for their id."""

    def present(label: str) -> str:
        return folded(names.labels.get(names.called(label) or 0, label))

    merged: Tiers = {}
    for tier, looks in tiers.items():
        for start_s, end_s, value in looks:
            target = value if value in regions else present(value)
            merged.setdefault(present(tier), Timeline()).set(start_s, end_s, target)
    return merged


def _edits(before: Tiers, after: Tiers, deleted: str | None) -> Iterator[tuple[str, Timeline[str]]]:
    """Where a look is gone, the target is `deleted`. Where a whole tier is, nothing changes."""
    if gone := [tier for tier in before if tier not in after]:
        log.warning("Left as they are, as the file has no look of theirs: %s", "; ".join(gone))
    for tier, looks in after.items():
        both = side_by_side(before.get(tier, Timeline()), looks)
        edits = Timeline(
            (start_s, end_s, target)
            for start_s, end_s, (old, new) in both
            if new != old and (target := new or deleted)
        )
        yield tier, Timeline(s for s in edits.joined() if s.end_s - s.start_s > ROUNDING_S)


def _target(
    value: str, names: Names, regions: dict[str, str], where: str
) -> tuple[str, str | None]:
    person = names.called(value)
    if person and value in regions:
        raise GazelineError(f"{where}: {value} is both a person and a region. Rename one.")
    if person:
        return "person", names.labels[person]
    if value in regions:
        return "region", regions[value]
    if value in UNNAMED_KINDS:
        return value, None
    known = [*regions, *map(folded, names.labels.values()), *UNNAMED_KINDS]
    raise GazelineError(f"{where}: {unknown_target(value, known)}")
