"""`gazeline analyze`: adding inputs and options to a study, and running its jobs."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from models.common.errors import GazelineError
from models.common.tables import blame
from models.inference.runtime import usable_cores
from realtime.analysis.inference import follower_for, identity
from realtime.analysis.inputs import find_inputs
from realtime.analysis.job import Inference, Job
from realtime.analysis.meter import Meter
from realtime.analysis.options import Blur
from realtime.analysis.outputs import STUDY, Outputs
from realtime.analysis.runner import drop_revealing_overlay, run_job
from realtime.analysis.store import PARTS
from realtime.analysis.study import Study
from realtime.analysis.trials import check_unit
from realtime.settings import Settings

log = logging.getLogger(__name__)

Outcome = tuple[Job, str | None]
Progress = Callable[[str, float], None]


def analyze(
    given: Sequence[Path],
    out: Path,
    settings: Settings | None = None,
    *,
    trials: Path | None = None,
    overlay: bool | None = None,
    blur: bool | Blur | None = None,
    masks: Path | None = None,
    cluster: str | None = None,
    recompute: bool = False,
    progress: Progress = lambda name, share: None,
) -> dict[str, str]:
    """Analyse the `given` files and folders into the study `out`. Returns each failure's cause.

    With none given, it works on all of the study's inputs. What is None, or is not named in
    `settings`, keeps the study's value.

    `trials` is a table of time windows. `overlay` also draws each video. `blur` blurs all of that
    picture, or only "heads", and `masks` is a file of regions to black out. `cluster` is a Dask
    scheduler's address. `recompute` runs the models again on inputs that are done. `progress` gets
    an input's name and the share of it that is done. If it raises, the run stops, and can go on
    later.
    """
    settings = settings or Settings()
    # Tracking and gaze run side by side, so each gets half of the cores.
    settings = settings.model_copy(update={"threads": settings.threads or usable_cores() // 2 or 1})
    study = Study(out) if given else Study.open(out)
    with study.writing():
        found = find_inputs(given, study.folder, study.inputs) if given else []
        study.inputs |= {item.name: item for item in found}
        asked = {item.name for item in found} or set(study.inputs)
        regions = Path(settings.regions) if settings.regions else None
        _take_options(study, settings, {"regions": regions, "trials": trials, "masks": masks})
        _take_overlay(study, overlay, blur)
        again = _to_recompute(study, asked) if recompute else set()
        due = {j.input.name for j in study.jobs() if not j.is_inferred} & asked | again
        inference = _inference(study, settings) if due else None
        study.save(recomputing=sorted(again))  # nothing is written before this line
        for job in study.jobs():
            with suppress(GazelineError):  # a mistake in its own masks, which its run reports
                drop_revealing_overlay(job, Outputs(job.folder))

        def jobs() -> Iterator[Job]:
            for job in study.jobs():
                if inference and job.input.name in due:
                    yield replace(job, inference=replace(inference, again=job.input.name in again))
                elif job.is_inferred:
                    yield job

        failures: dict[str, str] = {}
        left = set(again)
        try:
            with closing(Meter(jobs())) as meter:
                outcomes = (
                    _on_cluster(jobs(), cluster) if cluster else _here(jobs(), meter, progress)
                )
                for job, cause in outcomes:
                    meter.finish(job, cause)
                    failures |= {job.input.name: cause} if cause else {}
                    if job.input.name in left:
                        left.remove(job.input.name)
                        study.save(recomputing=sorted(left))
        finally:
            study.write_tables()
    return failures


def _take_options(study: Study, named: Settings, files: dict[str, Path | None]) -> None:
    options = study.options.with_settings(named).with_files(files, study.input_names)
    if named.model_fields_set & set(PARTS):
        options = options.with_models(named, identity(follower_for(named, check_files=True)))
    study.options = options
    if "trials" in options.files:
        _check_trials(study)


def _check_trials(study: Study) -> None:
    trials, durations_s = {}, {}
    for job in study.jobs():
        if job.trials and not job.input.is_photo:
            stored_s = job.info["duration_s"] if job.info and job.has_store else None
            if duration_s := stored_s or job.input.stated_duration_s():
                trials[job.input.name], durations_s[job.input.name] = job.trials, duration_s
    with blame(str(study.options.files["trials"])):
        check_unit(trials, durations_s)


def _take_overlay(study: Study, overlay: bool | None, blur: bool | Blur | None) -> None:
    if overlay is not None:
        study.options = replace(study.options, overlay=overlay)
    if blur is not None:
        if blur and not (study.options.overlay or any(study.folder.glob("*/overlay.*"))):
            raise GazelineError("--blur is for the overlay: add --overlay.")
        kind: Blur = "all" if blur is True else blur or "none"
        study.options = replace(study.options, blur=kind)


def _to_recompute(study: Study, asked: Collection[str]) -> set[str]:
    """After an interrupted --recompute, only those inputs that it had not finished."""
    left = set(Outputs(study.folder, STUDY).record.get("recomputing", []))
    return left if left and left <= set(asked) else set(asked)


def _inference(study: Study, machine: Settings) -> Inference:
    settings = study.options.for_models(machine)
    return Inference(settings, identity(follower_for(settings, check_files=True)))


def _here(jobs: Iterable[Job], meter: Meter, progress: Progress) -> Iterator[Outcome]:
    def report(job: Job, share: float) -> None:
        meter.within(job, share)
        progress(job.input.name, share)

    for job in jobs:
        yield job, run_job(job, partial(report, job))


def _on_cluster(jobs: Iterable[Job], address: str) -> Iterator[Outcome]:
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
