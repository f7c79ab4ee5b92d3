"""A study: every input's job, here or on a cluster, and the tables across all of them."""

import csv
import logging
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from models.common.errors import GazelineError
from models.common.tables import table_writer, write_table
from models.inference.runtime import usable_cores
from realtime.analysis.inputs import Input, earlier_results, find_inputs
from realtime.analysis.job import SUMMARY, SUMMARY_COLUMNS, Job, follower_for, identity, run_job
from realtime.analysis.outputs import STUDY, Outputs, key_of
from realtime.analysis.trials import read_trials
from realtime.attention.regions import as_fields, read_regions
from realtime.settings import Settings

log = logging.getLogger(__name__)

INPUTS, DICTIONARY = "inputs.csv", "dictionary.csv"
INPUT_COLUMNS = ("input", "file", "state", "frames", "duration_s", "people", "note")
Outcome = tuple[Job, str | None]


def analyze(
    given: Sequence[Path],
    out: Path,
    settings: Settings | None = None,
    *,
    trials: Path | None = None,
    overlay: bool = False,
    blur: bool = False,
    cluster: str | None = None,
    recompute: bool = False,
) -> dict[str, str]:
    """Analyse the `given` files and folders into `out`. Returns the cause of each failure.

    `trials` is a table of time windows. `overlay` also draws each video, with heads blurred if
    `blur`. `cluster` is a Dask scheduler's address. `recompute` runs the models again on inputs
    that are done.
    """
    settings, out = settings or Settings(), out.resolve()
    # Tracking and gaze run side by side, so each gets half of the cores.
    settings = settings.model_copy(update={"threads": settings.threads or usable_cores() // 2 or 1})
    regions, inputs = read_regions(settings.regions), find_inputs(given, out)
    earlier = {
        name: Input(Path(record["path"]), name, record["fingerprint"])
        for name, record in earlier_results(out).items()
    }
    study = earlier | {item.name: item for item in inputs}
    windows = read_trials(trials, {name: item.path for name, item in study.items()})
    models = identity(follower_for(settings, check_files=True))
    jobs = {
        name: Job(item, out / name, settings, models, regions, windows.get(name), overlay, blur)
        for name, item in sorted(study.items())
    }
    again = {item.name for item in inputs if recompute}
    jobs = {
        name: job._replace(recompute=True) if name in again else job.as_stored()
        for name, job in jobs.items()
    }
    asked = [jobs[item.name] for item in inputs]
    failures: dict[str, str] = {}
    tables = Outputs(out, STUDY)
    tables.clear([SUMMARY, INPUTS])  # so that a killed run leaves no table of other settings
    kept = [job.models for job in jobs.values() if job.models != models]
    if kept:
        log.warning(
            "%d inputs keep the results of an earlier release's weights, which the column weights "
            "of %s tells apart. --recompute runs the present ones.",
            *(len(kept), SUMMARY),
        )
    used = kept[0] if len(kept) == len(jobs) else models
    tables.save(**used, settings=settings.of_results(), regions=as_fields(regions))
    try:
        with closing(_Meter(asked)) as meter:
            for job, cause in _on_cluster(asked, cluster) if cluster else _here(asked, meter):
                meter.finish(job, cause)
                failures |= {job.input.name: cause} if cause else {}
    finally:
        _write_tables(tables, list(jobs.values()))
    return failures


def _here(jobs: Sequence[Job], meter: "_Meter") -> Iterator[Outcome]:
    for job in jobs:
        yield job, run_job(job, meter.within(job))


def _on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Outcome]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise GazelineError('--cluster needs more packages: pip install ".[cluster]"') from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GazelineError(f"No Dask scheduler answers at {address}.") from error
    with client:
        if not client.nthreads():
            log.warning("The cluster has no workers yet. Waiting for one.")
        futures = {client.submit(_run_remotely, job, pure=False): job for job in jobs}
        for future in as_completed(futures, loop=client.loop):
            crash = future.exception()
            yield futures[future], f"Its worker failed: {crash}" if crash else future.result()


def _run_remotely(job: Job) -> str | None:
    if not (job.folder.parent / STUDY).exists():
        return "The worker cannot see --out. Inputs and results must be on a shared disk."
    return run_job(job)


class _Meter:
    """Progress by the bytes of the inputs that need the models."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._weights = dict.fromkeys((job.input.name for job in jobs), 1)
        for job in jobs:
            with suppress(OSError, GazelineError):  # its job reports the cause
                if job.overlay or job.recompute or not job.is_inferred:
                    self._weights[job.input.name] += job.input.path.stat().st_size
        self._total, self._done, self._count = sum(self._weights.values()), 0, 0
        self._start_s = self._said_s = time.monotonic()
        self._bar = Progress(
            console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        )
        self._task = self._bar.add_task("Analysing", total=self._total)
        self._bar.start()

    def within(self, job: Job) -> Callable[[float], None]:
        def report(share: float) -> None:
            done = self._done + share * self._weights[job.input.name]
            self._bar.update(self._task, completed=done)
            if self._bar.disable and time.monotonic() - self._said_s > 60:
                self._say(f"{job.input.name}: {share:.0%}", done)

        return report

    def finish(self, job: Job, cause: str | None) -> None:
        self._done += self._weights[job.input.name]
        self._count += 1
        self._bar.update(self._task, completed=self._done)
        notes = Outputs(job.folder).record.get("notes", [])
        outcome = f"failed. {cause}" if cause else " ".join(["done.", *notes])
        self._say(f"[{self._count}/{len(self._weights)}] {job.input.name}: {outcome}", self._done)

    def close(self) -> None:
        self._bar.stop()

    def _say(self, words: str, done: float) -> None:
        self._said_s = time.monotonic()
        left_s = round((self._said_s - self._start_s) * (self._total - done) / max(done, 1))
        # Inputs that were done already say nothing about the time that the others take.
        if left_s and done > len(self._weights):
            words += f" About {timedelta(seconds=left_s)} left."
        print(words, file=sys.stderr)  # the bar, if there is one, moves down for it


def _write_tables(tables: Outputs, jobs: Sequence[Job]) -> None:
    """Only results of the present settings go into the summary; `inputs.csv` lists all."""
    states: list[Sequence[object]] = []
    outdated = 0
    columns = (*SUMMARY_COLUMNS, "weights")
    with tables.writing(SUMMARY) as path, table_writer(path, columns) as writer:
        for job in jobs:
            record, name = Outputs(job.folder).record, job.input.name
            if job.is_scored:
                with (job.folder / SUMMARY).open(encoding="utf-8", newline="") as file:
                    weights = key_of(job.models)
                    writer.writerows([*row, weights] for row in list(csv.reader(file))[1:])
                facts = record["frames"], record["duration_s"], len(record["people"])
                note = " ".join(filter(None, [*record["notes"], record["error"]]))
                states.append((name, job.input.path.name, "done", *facts, note))
                continue
            error = record.get("error")
            state = "failed" if error else "outdated" if record.get("key") else "unfinished"
            outdated += state == "outdated"
            states.append((name, job.input.path.name, state, None, None, None, error))
    with tables.writing(INPUTS) as path:
        write_table(path, INPUT_COLUMNS, states)
    with tables.writing(DICTIONARY) as path:
        shutil.copyfile(Path(__file__).with_name(DICTIONARY), path)
    if outdated:
        log.warning("Left out of %s, as made with other settings: %d inputs.", SUMMARY, outdated)
