"""Taking one input from file to results. The same code runs here and on a cluster's workers."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import av
import cv2

from models.common.errors import GazelineError
from models.common.files import unused_name
from models.common.tables import write_table
from models.common.terminal import describe
from realtime.analysis import social, store
from realtime.analysis.checkpoint import Checkpoint
from realtime.analysis.corrections import CORRECTIONS, read_corrections, stored_ids_in
from realtime.analysis.export.elan import Annotation, write_elan
from realtime.analysis.export.overlay import Painter, write_overlay
from realtime.analysis.export.privacy import Concealer
from realtime.analysis.export.report import write_report
from realtime.analysis.inference import follower_for, identity, infer_photo, infer_video
from realtime.analysis.job import ELAN, FRAMES, OVERLAYS, REPORT, TABLES, Inference, Job
from realtime.analysis.looks import EpisodeRow, LookRow, Looks
from realtime.analysis.matching import with_earlier_ids
from realtime.analysis.names import PEOPLE, PeopleFile, template
from realtime.analysis.options import inference_settings
from realtime.analysis.outputs import RELEASE, Outputs, key_of, set_aside
from realtime.analysis.scoring import Scorer
from realtime.analysis.summary import SummaryRow, summarise
from realtime.analysis.tracks import TABLE as REGIONS_TABLE
from realtime.analysis.tracks import Tracks, remove_tracks
from realtime.analysis.trials import Trial
from realtime.attention.regions import as_fields
from realtime.settings import Settings
from realtime.video.transform import Transform

log = logging.getLogger(__name__)

Progress = Callable[[float], None]
REPLACED = "replaced"
MADE_BY = ("model", "analysis", "weights", "adapted", "gazeline")


def run_job(job: Job, progress: Progress = lambda _: None) -> str | None:
    """Do whatever is not done yet. Returns why it failed, if it did.

    Earlier results stay until their replacements are complete.
    """
    outputs = Outputs(job.folder)
    facts = {"path": job.media, "fingerprint": job.input.fingerprint, "error": None}
    try:
        if not facts.items() <= outputs.record.items():
            outputs.save(**facts)
        drop_revealing_overlay(job, outputs)
        if job.inference and (job.inference.again or not job.is_inferred):
            _infer(job, job.inference, outputs, progress)
            job = replace(job)
        if job.info:
            tracks = Tracks(job.folder, job.info, job.regions())
            tracks.make(job.input, job.options.for_scoring(), progress)
        if not job.is_scored:
            _score(job, outputs)
        if job.needs_overlay and job.input.is_present:
            _draw(job, outputs)
    except (GazelineError, OSError, av.FFmpegError, cv2.error, MemoryError) as error:
        cause = "There is not enough memory for it." if _is_memory(error) else describe(error)
        # The record is shared with the study, so it holds no path of this machine.
        outputs.save(error=_without_folders(cause, job.folder.parent, job.input.path.parent))
        return cause
    return None


def _is_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "code", 0) == cv2.Error.StsNoMem


def _without_folders(text: str, *folders: Path) -> str:
    for folder in sorted(folders, key=lambda folder: -len(folder.parts)):
        text = text.replace(str(folder / "_")[:-1], "") if folder.name else text
    return text


def _infer(job: Job, inference: Inference, outputs: Outputs, progress: Progress) -> None:
    settings, path = inference.settings, job.input.path
    if path.exists() and not job.input.is_present and job.has_store:
        raise GazelineError(f"{path} is no longer the file that was analysed.")
    job.regions()  # mistakes in the user's files are found before the long part
    if job.has_store:
        job.scorer()
    is_stale = identity(follower_for(settings)) != inference.models
    if identity(follower := follower_for(settings, check_files=is_stale)) != inference.models:
        raise GazelineError("This worker has other models: install the same Gazeline on it.")
    info: dict[str, Any] = inference.models | {
        "settings": inference_settings(job.options.settings),
        "choices": job.options.choices,
        "provider": follower.provider,
        "gazeline": RELEASE,
        "notes": [],
    }
    info["key"] = store.key_for(info, job.input.fingerprint)
    checkpoint = Checkpoint(job.folder, info["key"])
    # Names the numbering: a run that goes on from a checkpoint may number people differently.
    info["ids"] = key_of(info["key"], checkpoint.frames) if checkpoint.frames else info["key"]
    if job.input.is_photo:
        frames = infer_photo(path, follower, settings, info)
    else:
        frames = infer_video(path, follower, settings, info, progress, checkpoint.resume_s)
    with closing(frames):
        checkpoint.extend(frames)
    chunks = _with_users_ids(job, outputs, checkpoint, info)
    outputs.save(key=None, overlay_key=None)
    remove_tracks(job.folder)
    store.write_chunks(job.folder / store.NAME, chunks, info)
    outputs.save(ids_of=info["ids"])
    checkpoint.remove()


def _with_users_ids(
    job: Job, outputs: Outputs, checkpoint: Checkpoint, info: dict[str, Any]
) -> Iterator[store.ResultChunk]:
    """The new results, numbered so that names and corrections stay with their people."""
    stored, old = job.folder / store.NAME, job.info
    if outputs.is_intact(PEOPLE):  # still the template
        outputs.clear([PEOPLE])
    own = [path for name in (PEOPLE, CORRECTIONS) if (path := job.folder / name).exists()]
    if old and not job.has_store:
        kept = unused_name(job.folder / REPLACED)
        kept.mkdir()
        for path in (*own, stored):
            path.rename(kept / path.name)
        log.warning("%s has changed. What belongs to the old file is in %s.", job.input.path, kept)
    elif old and _view_of(old) != _view_of(info):  # heads cannot be matched by their places
        for path in own:
            set_aside(path, "outdated", "is for the picture as it was turned or cropped before")
    elif old and (own or job.edited_files()) and store.is_readable(stored):
        earlier = {person["id"] for person in old["people"]} | set(old.get("retired_ids", []))
        splits = PeopleFile.read(job.folder / PEOPLE).split
        unused = max([0, *earlier, *(split.new_id for split in splits)]) + 1
        info |= {"retired_ids": sorted(earlier), "ids": key_of(info["key"], old["key"])}
        info["numbering"] = store.numbering_of(old)
        info["corrected_ids"] = stored_ids_in(read_corrections(job.folder / CORRECTIONS))
        return with_earlier_ids(checkpoint.chunks, lambda: store.read_chunks(stored), unused)
    elif outputs.record.get("ids_of", info["ids"]) != info["ids"]:
        for path in own:
            set_aside(path, "outdated", "is for the ids of a store that is lost")
    return checkpoint.chunks()


def _view_of(info: dict[str, Any]) -> Transform:
    return Transform.of(Settings(**inference_settings(info["settings"])))


def _score(job: Job, outputs: Outputs) -> None:
    if job.info and not (job.folder / PEOPLE).exists() and not job.input.is_photo:
        with outputs.writing(PEOPLE) as path:
            path.write_text(template(job.info["people"]), "utf-8")
    key, scorer = job.scoring_key, job.scorer()
    info, named = scorer.info, scorer.names.named
    whole = [Trial("all", 0.0, info["duration_s"])]
    trials = whole if job.input.is_photo else job.trials or whole
    record = _record(job, scorer, trials) | {"key": key}
    with ExitStack() as stack:
        files = (*TABLES, FRAMES, ELAN, REPORT)
        paths = {name: stack.enter_context(outputs.writing(name)) for name in files}
        result = scorer.score(trials, paths[FRAMES])
        if scorer.tracks.regions:
            scorer.tracks.write_table(stack.enter_context(outputs.writing(REGIONS_TABLE)))
        looks, summary = result.final, list(summarise(result, scorer.regions, named))
        sequences = social.sequences(looks.looks)
        totals = list(social.totals(result, looks.episodes + sequences, named))
        write_table(paths["looks.csv"], LookRow._fields, looks.looks)
        write_table(paths["events.csv"], EpisodeRow._fields, looks.episodes)
        write_table(paths["sequences.csv"], EpisodeRow._fields, sequences)
        write_table(paths["totals.csv"], social.TotalRow._fields, totals)
        made_by = info["model"]["name"], key, record["weights"], record["adapted"], RELEASE
        rows = ((job.input.name, *row, *made_by) for row in summary)
        write_table(paths["summary.csv"], ("input", *SummaryRow._fields, *MADE_BY), rows)
        date = datetime.fromtimestamp(scorer.path.stat().st_mtime, UTC)
        write_elan(paths[ELAN], annotations_of(looks), job.media, _made_by(job), date)
        write_report(paths[REPORT], result, summary, totals, scorer.regions, record)
    if not scorer.tracks.regions:
        outputs.clear([REGIONS_TABLE])
    outputs.save(**record)


def _record(job: Job, scorer: Scorer, trials: list[Trial]) -> dict[str, Any]:
    info, adapter = scorer.info, scorer.adapter
    return {
        **{name: info[name] for name in ("size", "frames", "duration_s", "provider")},
        **store.models_of(info),
        "gazeline": RELEASE,
        "inferred_by": info.get("gazeline"),
        "weights": key_of(job.weights, adapter.key) if adapter else job.weights,
        "adapted": int(bool(adapter)),
        "study_key": job.study_key,
        "file": job.input.path.name,
        "media": job.media,
        "notes": [*info["notes"], *_notes(job, scorer, trials)],
        "settings": job.options.settings,
        "regions": as_fields(scorer.regions),
        "trials": [trial._asdict() for trial in trials],
        "people": list(scorer.names.labels.values()),
        "named": list(scorer.names.named.values()),
    }


def _notes(job: Job, scorer: Scorer, trials: list[Trial]) -> Iterator[str]:
    if job.trials == [] and not job.input.is_photo:
        yield "The trials file has no row for this input, so it is scored as a whole."
    if late := [trial.name for trial in trials if trial.start_s > scorer.info["duration_s"]]:
        yield f"These trials start after the video's end: {', '.join(late)}."
    if not scorer.names.named and any(job.folder.glob("people.outdated*")):
        yield "Ids have changed: name them again in people.toml."
    if scorer.names.unseen:
        yield f"The models no longer find {', '.join(scorer.names.unseen)}."
    keys = {stretch.value for own in scorer.corrections.values() for stretch in own}
    if gone := {name or "" for kind, name in keys if kind == "region"} - set(scorer.regions):
        yield f"Corrections name regions that the study no longer has: {', '.join(sorted(gone))}."
    if (job.folder / REPLACED).exists():
        yield f"The file has been replaced. The old one's names and results are in {REPLACED}/."


def drop_revealing_overlay(job: Job, outputs: Outputs) -> None:
    """One that hides less than the study now asks goes at once, whatever happens next."""
    hides = job.options.blur != "none" or job.masks()
    is_stale = outputs.record.get("privacy_key") != job.privacy_key
    # Release 0.2 blurred only heads. An upgrade alone must not delete what cannot be drawn again.
    is_old_blur = outputs.record.get("blurred") and "privacy_key" not in outputs.record
    if hides and is_stale and job.overlay.exists() and not is_old_blur:
        outputs.clear(OVERLAYS)
        outputs.save(overlay_due=True)


def _draw(job: Job, outputs: Outputs) -> None:
    keys, scorer = {"overlay_key": job.overlay_key, "privacy_key": job.privacy_key}, job.scorer()
    paint = Painter(scorer, Concealer(scorer.path, job.options.blur, job.masks()))
    with outputs.writing(job.overlay.name) as path:
        write_overlay(path, job.input, paint, scorer.settings, _made_by(job))
    outputs.save(blurred=job.options.blur != "none", overlay_due=False, **keys)


def annotations_of(looks: Looks) -> Iterator[Annotation]:
    for look in looks.looks:
        yield Annotation(look.person, look.target or look.target_kind, look.start_s, look.end_s)
    for kind, person, partner, _, target, start_s, end_s, _ in looks.episodes:
        yield Annotation(f"{kind}: {person}, {partner}", target or kind, start_s, end_s)


def _made_by(job: Job) -> dict[str, Any]:
    info = job.info or {}
    made = {"gazeline": RELEASE, "settings": job.options.settings, "input": job.input.fingerprint}
    return store.models_of(info) | made | {"numbering": store.numbering_of(info)}
