"""A person's own coding of looks: an ELAN file, a table, or an export from BORIS."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from models.common.errors import GazelineError
from models.common.files import check_size
from models.common.tables import WORKBOOKS, blame, read_table
from realtime.analysis import store
from realtime.analysis.export.elan import Annotation, ElanFile, read_elan
from realtime.analysis.names import folded
from realtime.analysis.spans import (
    SPAN_ALIASES,
    seconds_in,
    span_of,
    with_decimal_points,
    wrong_unit,
)
from realtime.analysis.timeline import ROUNDING_S, Timeline
from realtime.analysis.trials import INPUT_ALIASES, InputNames

log = logging.getLogger(__name__)

SUFFIXES = {".eaf", ".csv", ".tsv", ".txt", *WORKBOOKS}
MOST_MB = 100
ALIASES = {
    **SPAN_ALIASES,
    **INPUT_ALIASES,
    **dict.fromkeys(("subject", "tier"), "person"),
    **dict.fromkeys(("code", "behavior", "behaviour"), "target"),
    **dict.fromkeys(("modifier_1", "modifier"), "modifiers"),
    "behavior_type": "status",
}
EPISODE_TIER = re.compile(r"(mutual_gaze|joint_attention|gaze_follow): ")
Renames = Mapping[str, str]
Tiers = dict[str, Timeline[str]]  # looks by person, with all names folded
Line = tuple[str, dict[str, str]]


class Coding(NamedTuple):
    """Of one video."""

    path: Path
    annotations: list[Annotation]
    input: str = ""  # the video, if a column names it
    elan: ElanFile | None = None
    is_looks_table: bool = False  # whether it is a copy of Gazeline's `looks.csv`

    @property
    def hints(self) -> list[str]:
        """What may name its video, the surest first."""
        if self.input:
            return [self.input]
        media = [self.elan.media] if self.elan and self.elan.media else []
        folder = self.path.resolve().parent
        is_in_results = (folder / store.NAME).exists()
        return [*[folder.name] * is_in_results, *media, self.path.stem, folder.name]

    def tiers(self, renames: Renames) -> Tiers:
        return tiers_of(self.annotations, renames)

    def check(self, people: Iterable[str], renames: Renames, duration_s: float | None) -> None:
        """Refuse looks of these people that overlap, or whose times cannot be seconds."""
        ends_s, spans = dict.fromkeys(people, 0.0), []
        for tier, _, start_s, end_s in sorted(self.annotations, key=lambda item: item.start_s):
            if (person := renamed(tier, renames)) in ends_s:
                if start_s < ends_s[person] - ROUNDING_S:
                    raise GazelineError(f"{self.path}: looks of {tier} overlap at {start_s:g} s.")
                ends_s[person] = end_s
                spans.append((start_s, end_s))
        if duration_s and (cause := wrong_unit(spans, duration_s)):
            raise GazelineError(f"{self.path}: {cause}.")


def renamed(name: str, renames: Renames) -> str:
    return next((folded(b) for a, b in renames.items() if folded(a) == folded(name)), folded(name))


def tiers_of(annotations: Iterable[Annotation], renames: Renames) -> Tiers:
    tiers: Tiers = defaultdict(Timeline)
    for tier, value, start_s, end_s in sorted(annotations, key=lambda item: item.start_s):
        if end_s > start_s and not EPISODE_TIER.match(tier):
            tiers[renamed(tier, renames)].set(start_s, end_s, renamed(value, renames))
    return dict(tiers)


def unknown_target(name: str, known: Iterable[str]) -> str:
    near = get_close_matches(name, known := sorted(known), 1)
    advice = f"did you mean {near[0]}?" if near else f"there are {', '.join(known)}."
    return f"No target is called {name}; {advice} --rename {name}=NAME maps it."


def read_codings(paths: Sequence[Path], inputs: InputNames) -> Iterator[Coding]:
    """Those in these files and folders. A table may hold several."""
    for given in paths:
        found = sorted(p for p in given.rglob("[!.~]*") if p.suffix.lower() in SUFFIXES)
        if given.is_dir() and not found:
            raise GazelineError(f"There is no ELAN file or table in {given}.")
        for path in found or [given]:
            check_size(path, MOST_MB)
            if path.suffix.lower() == ".eaf":
                elan = read_elan(path)
                yield Coding(path, elan.annotations, elan=elan)
            else:
                yield from _from_table(path, inputs)


def by_input(codings: Iterable[Coding], inputs: InputNames, only: str | None) -> dict[str, Coding]:
    """Each input's coding. With `only`, that input's: also a coding that names no other video."""
    found: dict[str, Coding] = {}
    others = []
    for coding in codings:
        named = next(filter(None, map(inputs.candidates, coding.hints)), [])
        if not named and not coding.input:
            named = [only] if only else inputs.all * (len(inputs.all) == 1)
        if only and only not in named:
            others += named or [coding.input]
            continue
        if not only and len(named) != 1:
            raise GazelineError(
                f"{coding.path}: {'several inputs are' if named else 'no input is'} called "
                f"{coding.hints[0]}. Name the file as the input's folder, or give the table a "
                "column input."
            )
        name = only or named[0]
        if name in found:
            raise GazelineError(f"{found[name].path} and {coding.path} both code {name}: give one.")
        found[name] = coding
    if not found:
        raise GazelineError(f"The coding is of {', '.join(others) or 'nothing'}, not of {only}.")
    return found


def _from_table(path: Path, inputs: InputNames) -> Iterator[Coding]:
    lines = list(read_table(path, ("person", "target"), ALIASES))
    if not lines:
        raise GazelineError(f"{path} has no looks.")
    columns = lines[0][1].keys()
    if not {"start_s", "end_s"} <= columns:
        if not {"time", "status"} <= columns:
            raise GazelineError(f"{path} has no columns start_s and end_s.")
        lines = list(_paired(lines))
    rows = [row for _, row in lines]
    ours = ("person", "target", "target_kind", "modifiers", "start_s", "end_s", "observation_id")
    inputs.check_columns(path, rows, ours)
    with_decimal_points(rows)
    is_named, videos = any(row.get("input") for row in rows), defaultdict(list)
    for origin, row in lines:
        if row.get("status", "").upper() == "POINT":
            log.info("%s is a point event, and is left out.", origin)
            continue
        with blame(origin):
            if is_named and not row["input"]:
                raise ValueError("the column input is empty: repeat the video's name")
            if not (row["person"] and (value := _target_in(row))):
                raise ValueError("the row lacks its person or its target")
            videos[folded(row.get("input", ""))].append(
                Annotation(row["person"], value, *span_of(row))
            )
    for name, annotations in videos.items():
        yield Coding(path, annotations, name, is_looks_table="ended_by" in columns)


def _target_in(row: Mapping[str, str]) -> str:
    """In BORIS, a behaviour such as "looks at" has the target as its modifier."""
    modifier = row.get("modifiers", "").removeprefix("None")
    is_verb = re.fullmatch(r"(look|gaz)\w*( at)?", row["target"], re.IGNORECASE)
    return modifier if modifier and is_verb else row["target"] or row.get("target_kind", "")


def _paired(lines: Iterable[Line]) -> Iterator[Line]:
    """BORIS's tabular export has one row for a start, and another for its stop."""
    started: dict[tuple[str, ...], Line] = {}
    for origin, row in lines:
        key, status = (row.get("input", ""), row["person"], _target_in(row)), row["status"].upper()
        with blame(origin):
            seconds_in(row["time"].replace(",", "."))
            if status == "START" and key not in started:
                started[key] = origin, row
            elif status == "STOP" and key in started:
                yield origin, row | {"start_s": started.pop(key)[1]["time"], "end_s": row["time"]}
            elif status != "POINT":
                raise ValueError(f"{status} of {row['target']} has no partner")
    for origin, row in started.values():
        raise GazelineError(f"{origin}: START of {row['target']} has no STOP.")
