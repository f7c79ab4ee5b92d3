"""Trial windows, from a CSV file."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from models.common.errors import GazelineError
from models.common.tables import blame, read_table
from realtime.analysis.spans import SPAN_ALIASES, span_of

log = logging.getLogger(__name__)

ALIASES = SPAN_ALIASES | dict.fromkeys(("video", "file", "filename"), "input")


class Trial(NamedTuple):
    name: str
    start_s: float
    end_s: float


def read_trials(path: Path | None, inputs: Mapping[str, Path]) -> dict[str, list[Trial]]:
    """The trials of each input, by name. A row that names no input is for all."""
    if not path:
        return {}
    trials: dict[str, list[Trial]] = {name: [] for name in inputs}
    by_file: dict[str, list[str]] = {}
    for name, file in inputs.items():
        for spelling in {_plain(file.name), _plain(file.stem)}:
            by_file.setdefault(spelling, []).append(name)
    frame_of_row = by_file | {_plain(name): [name] for name in inputs}
    unknown = {}
    for origin, row in read_table(path, ("trial", "start_s", "end_s"), ALIASES):
        with blame(origin):
            trial, wanted = Trial(row["trial"], *span_of(row)), row.get("input")
            names = frame_of_row.get(_plain(wanted), []) if wanted else list(inputs)
            if not trial.name:
                raise ValueError("the trial has no name")
            if wanted and len(names) > 1:
                raise ValueError(f"{wanted} could be any of {', '.join(names)}: write one of these")
        for name in names:
            if any(trial.name == other.name for other in trials[name]):
                raise GazelineError(f"{origin}: {name} has the trial {trial.name} already.")
            trials[name].append(trial)
        if not names:
            unknown[wanted] = origin
    for wanted, origin in unknown.items():
        log.warning("%s: no input is called %s.", origin, wanted)
    return trials


def _plain(name: str) -> str:
    return normalize("NFC", name).casefold()
