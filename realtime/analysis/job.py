"""One input, from file to results. The same code runs here and on a cluster's workers."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import av

from models.catalogue import is_catalogued
from models.common.errors import GazelineError
from models.common.files import sha256_of
from models.common.tables import write_table
from models.common.terminal import describe
from models.follower import GazeFollower
from realtime.analysis import names, store
from realtime.analysis.elan import Annotation, write_elan
from realtime.analysis.inference import infer_photo, infer_video
from realtime.analysis.inputs import Input
from realtime.analysis.outputs import Outputs, key_of, set_aside
from realtime.analysis.overlay import Painter, write_overlay
from realtime.analysis.report import write_report
from realtime.analysis.scoring import EpisodeRow, LookRow, ScoredInput, score
from realtime.analysis.summary import SummaryRow, summarise
from realtime.analysis.trials import Trial
from realtime.attention.regions import Regions, as_fields, changed, read_regions
from realtime.people.watcher import load_follower
from realtime.settings import Settings

SUMMARY, OWN_REGIONS = "summary.csv", "regions.toml"
SUMMARY_COLUMNS = ("input", *SummaryRow._fields, "model", "analysis")
SCORED = ("frames.csv", "looks.csv", "events.csv", SUMMARY, "looks.eaf", "report.html")
OVERLAYS = ("overlay.mp4", "overlay.jpg")


class Job(NamedTuple):
    input: Input
    folder: Path
    settings: Settings
    models: dict[str, Any]  # as `identity` gives them
    regions: Regions
    trials: list[Trial] | None  # None if the study has none
    overlay: bool = False
    blur: bool = False
    recompute: bool = False

    def as_stored(self) -> "Job":
        """With the weights that its store was made by, if only a release has changed them since."""
        info: dict[str, Any] = {}
        with suppress(GazelineError, OSError):  # running it reports the cause
            info = store.read_info(self.folder / store.NAME) or {}
        stored = {part: info[part] for part in self.models if part in info}
        # A user's own file counts by its content. A part that a store lacks was the built-in one.
        pairs = [(now, info.get(part, {"name": "builtin"})) for part, now in self.models.items()]
        is_same_choice = all(
            now == then or (now["name"] == then["name"] and is_catalogued(now["name"]))
            for now, then in pairs
        )
        earlier = self._replace(models=stored)
        return earlier if is_same_choice and earlier.inference_key == info.get("key") else self

    @property
    def inference_key(self) -> str:
        hashes = [part["sha256"] for part in self.models.values()]
        used = self.settings.model_dump(include={"heads", "people"})
        return key_of(self.input.fingerprint, hashes, used)

    @property
    def scoring_key(self) -> str:
        own = [self.folder / name for name in (names.NAME, OWN_REGIONS)]
        hashes = [path.is_file() and sha256_of(path) for path in own]
        study = self.settings.of_results(), as_fields(self.regions), self.trials
        return key_of(self.inference_key, self.input.name, self.input.path.name, study, hashes)

    @property
    def is_inferred(self) -> bool:
        info = store.read_info(self.folder / store.NAME)
        return bool(info and info["key"] == self.inference_key)

    @property
    def is_scored(self) -> bool:
        outputs = Outputs(self.folder)
        all_there = all((self.folder / name).exists() for name in outputs.record["files"])
        is_same = outputs.record.get("key") == self.scoring_key
        return is_same and all_there and outputs.is_intact(SUMMARY)


@lru_cache(16)
def _follower(settings: Settings, _thread: int) -> GazeFollower:
    return load_follower(settings)


def follower_for(settings: Settings, *, check_files: bool = False) -> GazeFollower:
    """Kept from job to job, one per thread. `check_files` reloads it if a model's file changed."""
    sessions = _follower(settings, threading.get_ident()).sessions.values()
    if check_files and any(sha256_of(s.model.fetch()) != s.sha256 for s in sessions):
        _follower.cache_clear()
    return _follower(settings, threading.get_ident())


def identity(follower: GazeFollower) -> dict[str, Any]:
    sessions = follower.sessions.items()
    return {part: {"name": s.model.name, "sha256": s.sha256} for part, s in sessions}


def run_job(job: Job, progress: Callable[[float], None] = lambda _: None) -> str | None:
    """Do whatever is not done yet. Returns why it failed, if it did."""
    outputs = Outputs(job.folder)
    outputs.save(path=str(job.input.path), fingerprint=job.input.fingerprint, error=None)
    try:
        if job.recompute or not (job.is_scored and job.is_inferred):
            outputs.clear(SCORED + OVERLAYS)
            outputs.save(key=None, blurred=None)
            if job.recompute or not job.is_inferred:
                _infer(job, outputs, progress)
            _score(job, outputs)
        if job.overlay and outputs.record["blurred"] != job.blur:
            _draw(job, outputs)
    except (GazelineError, OSError, av.FFmpegError) as error:
        cause = describe(error)
        outputs.save(error=cause)
        return cause
    return None


def _infer(job: Job, outputs: Outputs, progress: Callable[[float], None]) -> None:
    follower, path = follower_for(job.settings), job.input.path
    if identity(follower) != job.models:
        _follower.cache_clear()
        if identity(follower := follower_for(job.settings)) != job.models:
            raise GazelineError("This worker has other models: install the same Gazeline on it.")
    info: dict[str, Any] = {"key": job.inference_key, "provider": follower.provider, "notes": []}
    info |= job.models | {"settings": job.settings.model_dump(include={"heads", "people"})}
    if job.input.is_photo:
        frames = infer_photo(path, follower, info)
    else:
        frames = infer_video(path, follower, job.settings, info, progress)
    store.write_store(job.folder / store.NAME, frames, info)


def _names_file(job: Job, outputs: Outputs, info: dict[str, Any]) -> Path:
    """Names that were given to the ids of another analysis must never be used for these."""
    path = job.folder / names.NAME
    if outputs.record.get("ids_of") != info["key"]:
        if outputs.is_intact(names.NAME):
            path.unlink()
        elif path.exists():
            set_aside(path, "outdated", "names the ids of an analysis with other settings")
    if not path.exists() and not job.input.is_photo:
        with outputs.writing(names.NAME) as partial:
            partial.write_text(names.template(info["people"]), "utf-8")
    outputs.save(ids_of=info["key"])
    return path


def _ingredients(job: Job, outputs: Outputs) -> tuple[dict[str, Any], names.Names, Regions]:
    info = store.read_info(job.folder / store.NAME)
    assert info
    own = job.folder / OWN_REGIONS
    regions = changed(job.regions, read_regions(own if own.exists() else None))
    return info, names.Names(_names_file(job, outputs, info), info["people"]), regions


def _score(job: Job, outputs: Outputs) -> None:
    info, people, regions = _ingredients(job, outputs)
    key, notes, whole = job.scoring_key, info["notes"], [Trial("all", 0.0, info["duration_s"])]
    trials = whole if job.input.is_photo else job.trials or whole
    if job.trials == [] and not job.input.is_photo:
        notes.append("The trials file has no row for this input, so it is scored as a whole.")
    if late := [trial.name for trial in trials if trial.start_s > info["duration_s"]]:
        notes.append(f"These trials start after the video's end: {', '.join(late)}.")
    if not people.named and any(job.folder.glob("people.outdated*")):
        notes.append("Ids have changed with the settings: name them again in people.toml.")
    outputs.save(
        **{name: info[name] for name in ("size", "frames", "duration_s", "provider")},
        **job.models,
        file=job.input.path.name,
        notes=notes,
        settings=job.settings.of_results(),
        regions=as_fields(regions),
        trials=[trial._asdict() for trial in trials],
        people=list(people.labels.values()),
    )
    chunks = people.applied(store.read_chunks(job.folder / store.NAME))
    with outputs.writing("frames.csv") as path:
        result = score(chunks, people.labels, regions, trials, job.settings, path)
    summary = list(summarise(result, regions, people.named))
    with outputs.writing("looks.csv") as path:
        write_table(path, LookRow._fields, result.looks)
    with outputs.writing("events.csv") as path:
        write_table(path, EpisodeRow._fields, result.episodes)
    with outputs.writing(SUMMARY) as path:
        made_by = info["model"]["name"], key
        write_table(path, SUMMARY_COLUMNS, ((job.input.name, *row, *made_by) for row in summary))
    with outputs.writing("looks.eaf") as path:
        write_elan(path, _annotations(result), job.input.path, _made_by(job))
    with outputs.writing("report.html") as path:
        write_report(path, result, summary, regions, outputs.record)
    outputs.save(key=key)


def _draw(job: Job, outputs: Outputs) -> None:
    _, people, regions = _ingredients(job, outputs)
    outputs.clear(OVERLAYS)
    outputs.save(blurred=None)
    paint = Painter(job.folder / store.NAME, people, regions, job.settings, job.blur)
    with outputs.writing(OVERLAYS[job.input.is_photo]) as path:
        write_overlay(path, job.input, paint, job.settings.most_pixels, _made_by(job))
    outputs.save(blurred=job.blur)


def _annotations(result: ScoredInput) -> Iterator[Annotation]:
    for look in result.looks:
        yield Annotation(look.person, look.target or look.target_kind, look.start_s, look.end_s)
    for kind, person, partner, _, target, start_s, end_s in result.episodes:
        yield Annotation(f"{kind}: {person}, {partner}", target or kind, start_s, end_s)


def _made_by(job: Job) -> str:
    return json.dumps(job.models | {"settings": job.settings.of_results()})
