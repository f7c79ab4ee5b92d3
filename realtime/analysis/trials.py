"""Trial windows and their conditions, from a user's table."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from models.common.errors import GazelineError
from models.common.files import check_size
from models.common.tables import blame, read_table
from realtime.analysis.inputs import bare_name
from realtime.analysis.names import folded
from realtime.analysis.spans import SPAN_ALIASES, span_of, with_decimal_points, wrong_unit

log = logging.getLogger(__name__)

_INPUTS = ("video", "file", "filename", "file_name", "video_name", "video_file", "media_file")
INPUT_ALIASES = dict.fromkeys((*_INPUTS, "media_file_name", "input_name"), "input")
COLUMNS = ("input", "trial", "start_s", "end_s")
EVERY_INPUT = "*"
MOST_MB, MOST_TRIALS = 20, 10_000  # of the file; of one input
# A column of one of these names tells videos apart, whatever it holds.
WHOSE = {"dyad", "participant", "subject", "session", "child", "infant", "family", "recording", ""}


class Trial(NamedTuple):
    name: str
    start_s: float
    end_s: float
    columns: Mapping[str, str] = {}  # further ones of the user's table, such as `condition`
    input: str = EVERY_INPUT  # as the user calls it

    @property
    def span(self) -> tuple[float, float]:
        return self.start_s, self.end_s


class InputNames:
    """Finds an input by the name of its folder or of its file, in any letter case."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self.all = list(files)
        self._names: dict[str, list[str]] = defaultdict(list)
        for name, file in files.items():
            for spelling in {folded(file.name), folded(file.stem)}:
                self._names[spelling].append(name)
        self._names = self._names | {folded(name): [name] for name in files}

    def candidates(self, text: str) -> list[str]:
        spellings = map(folded, (text, PureWindowsPath(text).name, bare_name(text)))
        return next((self._names[s] for s in spellings if s in self._names), [])

    def find(self, text: str) -> str | None:
        if len(names := self.candidates(text)) > 1:
            raise GazelineError(f"{text} could be any of {', '.join(names)}: write one of these")
        return names[0] if names else None

    def check_columns(
        self, path: Path, rows: Sequence[Mapping[str, str]], ours: Iterable[str]
    ) -> None:
        """Refuse a table that has no `input`, and tells videos apart by another column."""
        for column in rows[0].keys() - set(ours) if rows and "input" not in rows[0] else ():
            values = {row[column] for row in rows} - {""}
            is_id = len(values) > 1 and column.removesuffix("id").strip("_") in WHOSE
            if is_id or any(self.candidates(v) for v in values if not v.isdecimal()):
                raise GazelineError(
                    f"{path}: the column {column} seems to say which video a row is for. Call it "
                    f"input; or, if the rows are for every video, add a column input that holds *."
                )


def read_trials(path: Path, inputs: InputNames) -> list[Trial]:
    """A row that names no input is for all."""
    check_size(path, MOST_MB)
    lines = list(read_table(path, COLUMNS[1:], SPAN_ALIASES | INPUT_ALIASES))
    rows = [row for _, row in lines]
    inputs.check_columns(path, rows, COLUMNS)
    with_decimal_points(rows)
    named = [
        index for index, row in enumerate(rows) if row.get("input", "") not in ("", EVERY_INPUT)
    ]
    trials = []
    for index, (origin, row) in enumerate(lines):
        with blame(origin):
            if not row["trial"]:
                raise ValueError("the trial has no name")
            if named and not row["input"] and named[0] < index < named[-1]:
                raise ValueError(
                    "the column input is empty. Repeat the name above, or write * for every input"
                )
            wanted = row.get("input") or EVERY_INPUT
            if wanted != EVERY_INPUT and not inputs.find(wanted):
                log.warning("%s: no input is called %s.", origin, wanted)
            further = {name: cell for name, cell in row.items() if name and name not in COLUMNS}
            trials.append(Trial(row["trial"], *span_of(row), further, wanted))
    if not trials:
        raise GazelineError(f"{path} has no trials.")
    return trials


def by_input(trials: Iterable[Trial], inputs: InputNames) -> dict[str, list[Trial]]:
    own: dict[str, dict[str, Trial]] = {name: {} for name in inputs.all}
    for trial in trials:
        is_for_all = trial.input == EVERY_INPUT
        for name in inputs.all if is_for_all else filter(None, [inputs.find(trial.input)]):
            if trial.name in own[name]:
                raise GazelineError(f"{name} has the trial {trial.name} twice in the trials table")
            if len(own[name]) == MOST_TRIALS:
                raise GazelineError(f"{name} has more than {MOST_TRIALS:,} trials")
            own[name][trial.name] = trial
    return {name: list(found.values()) for name, found in own.items()}


def check_unit(trials: Mapping[str, Sequence[Trial]], durations_s: Mapping[str, float]) -> None:
    """Refuse times that fit fewer than half of their videos."""
    causes = {
        name: wrong_unit([trial.span for trial in trials[name]], duration_s)
        for name, duration_s in durations_s.items()
        if trials[name]
    }
    wrong = [name for name, cause in causes.items() if cause]
    if 2 * len(wrong) > len(causes):
        raise GazelineError(f"for {wrong[0]}, {causes[wrong[0]]}")
