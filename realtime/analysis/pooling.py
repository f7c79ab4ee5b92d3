"""The tables, the workbook and the overview of a whole study, from its inputs' own tables."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from models.common.tables import as_text, as_typed, from_text, table_writer, write_table
from realtime.analysis.export import DICTIONARY
from realtime.analysis.export.overview import write_overview
from realtime.analysis.export.workbook import write_workbook
from realtime.analysis.job import TABLES, Job
from realtime.analysis.looks import EpisodeRow, LookRow
from realtime.analysis.outputs import RELEASE, STUDY, Outputs, key_of
from realtime.analysis.runner import MADE_BY
from realtime.analysis.social import LASTING, TotalRow
from realtime.analysis.status import Status, statuses
from realtime.analysis.store import PARTS
from realtime.analysis.summary import SummaryRow
from realtime.analysis.trials import Trial

log = logging.getLogger(__name__)

INPUTS, WORKBOOK, OVERVIEW = "inputs.csv", "study.xlsx", "overview.html"
INPUT_COLUMNS = ("input", "file", "state", "frames", "duration_s", "people", "note", "flags")
_EPISODE = ("input", "trial", *EpisodeRow._fields, "duration_s", "weights", "gazeline")
COLUMNS = {
    "summary.csv": ("input", *SummaryRow._fields, *MADE_BY),
    "looks.csv": ("input", "trial", *LookRow._fields, "duration_s", "weights", "gazeline"),
    "events.csv": _EPISODE,
    "sequences.csv": _EPISODE,
    "totals.csv": ("input", *TotalRow._fields, "weights", "gazeline"),
}
MOST_NAMED = 3  # inputs in one warning
Row = dict[str, str]


def write_study_tables(folder: Path, jobs: Callable[[], Iterable[Job]]) -> None:
    """Only results of the study's present options are pooled; `inputs.csv` lists all inputs.

    `jobs` is gone through several times, so that only one input is in memory.
    """
    outputs, states = Outputs(folder, STUDY), statuses(jobs())
    _warn(states)
    further = {column: None for job in jobs() for t in job.trials or [] for column in t.columns}
    further = {"condition": None} | further
    files = (*TABLES, INPUTS, DICTIONARY.name, WORKBOOK, OVERVIEW)
    key = key_of(RELEASE, list(map(asdict, states)), outputs.record["settings"])
    if outputs.record.get("tables_key") == key and all(map(outputs.is_intact, files)):
        return
    pooled = {status.name: status for status in states if status.is_pooled}
    with ExitStack() as stack:
        paths = {name: stack.enter_context(outputs.writing(name)) for name in files}
        for table in TABLES:
            taken = {column for columns in COLUMNS.values() for column in columns}
            added = [f"trial_{column}" if column in taken else column for column in further]
            with table_writer(paths[table], (*COLUMNS[table], *added)) as writer:
                for job in (job for job in jobs() if job.input.name in pooled):
                    made_by = pooled[job.input.name].made_by
                    same = {"input": as_text(job.input.name)} | made_by
                    for row, trial in _by_trial(job, table):
                        cells = [row[c] if c in row else same[c] for c in COLUMNS[table]]
                        writer.writerow(
                            cells + [as_typed(trial.columns.get(c, "")) for c in further]
                        )
        write_table(paths[INPUTS], INPUT_COLUMNS, map(_input_row, states))
        shutil.copyfile(DICTIONARY, paths[DICTIONARY.name])
        write_workbook(paths[WORKBOOK], {n: paths[n] for n in (*TABLES, INPUTS, DICTIONARY.name)})
        write_overview(paths[OVERVIEW], states, outputs.record, paths["summary.csv"])
    newest = next(reversed(pooled.values())).made_by if pooled else {}
    outputs.save(tables_key=key, **{part: newest[part] for part in PARTS if part in newest})


def _by_trial(job: Job, table: str) -> Iterator[tuple[Row, Trial]]:
    """What lasts is cut to each trial that it overlaps. What is counted goes where it starts."""
    whole = [Trial("all", 0, float("inf"))]
    trials = {t.name: t for t in (whole if job.input.is_photo else job.trials or whole)}
    for row in job.rows(table):
        if "trial" in row:
            yield row, trials[from_text(row["trial"])]
            continue
        span = float(row["start_s"]), float(row["end_s"])
        for trial in trials.values():
            if row.get("kind", LASTING[0]) in LASTING:
                start_s, end_s = max(span[0], trial.start_s), min(span[1], trial.end_s)
                is_inside = end_s > start_s
            else:
                (start_s, end_s), is_inside = span, trial.start_s <= span[0] < trial.end_s
            if is_inside:
                times = {"start_s": start_s, "end_s": end_s, "duration_s": end_s - start_s}
                cells = {name: f"{round(value, 4):.10g}" for name, value in times.items()}
                yield row | cells | {"trial": as_text(trial.name)}, trial


def _input_row(status: Status) -> tuple[object, ...]:
    facts = status.frames, status.duration_s, status.people
    return (
        status.name,
        status.file,
        status.state,
        *facts,
        *map(" ".join, (status.notes, status.flags)),
    )


def _warn(states: list[Status]) -> None:
    inputs = defaultdict(list)
    for status in states:
        for note in status.notes[status.state == "failed" :]:  # a failure is reported as it happens
            inputs[note].append(status.name)
        if status.state == "outdated" and not status.is_pooled:
            inputs["Left out of the study's tables, as made with other options."].append(
                status.name
            )
    for note, names in inputs.items():
        more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        log.warning("%s%s: %s", ", ".join(names[:MOST_NAMED]), more, note)
    if len({s.made_by["weights"] for s in states if s.is_pooled}) > 1:
        log.warning(
            "The inputs were not all analysed with the same weights, which the column weights "
            "tells apart. --recompute runs the present ones."
        )
