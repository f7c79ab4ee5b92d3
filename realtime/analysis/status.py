"""Each input's state, and what a user should know about it before they publish."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from models.common.tables import from_text
from realtime.analysis.corrections import CORRECTIONS
from realtime.analysis.job import Job
from realtime.analysis.names import folded
from realtime.analysis.outputs import Outputs

MOST_UNSURE, LEAST_SEEN, MOST_IDS = 0.3, 0.7, 12


@dataclass
class Status:
    name: str
    file: str
    state: str  # done, failed, outdated, unfinished or duplicate
    is_pooled: bool = False  # whether the study's tables have its rows
    notes: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)  # doubts about the quality of its numbers
    frames: int | None = None
    duration_s: float | None = None
    people: int | None = None
    named: list[str] = field(default_factory=list)
    # Seconds in trials, added up over those who are named, or else over everyone.
    seen_s: float = 0.0
    unsure_s: float = 0.0
    corrected_s: float = 0.0
    made_by: dict[str, Any] = field(default_factory=dict)
    key: str = ""  # changes with its rows


def statuses(jobs: Iterable[Job]) -> list[Status]:
    found, by_content = [], defaultdict(list)
    for job in jobs:
        found.append(status := _status(job))
        if status.is_pooled and job.input.fingerprint:
            work = (job.folder / CORRECTIONS).exists(), len(status.named)
            by_content[job.input.fingerprint].append((work, status))
    # Release 0.2 gave each copy of a video a folder. The one with most of a user's work counts.
    for copies in by_content.values():
        _, kept = max(copies, key=lambda copy: copy[0])
        for status in (status for _, status in copies if status is not kept):
            status.state, status.is_pooled = "duplicate", False
            status.notes.append(f"The same video as {kept.name}, which counts in its place.")
    _note_names([status for status in found if status.is_pooled and status.duration_s])
    return found


def _status(job: Job) -> Status:
    record = Outputs(job.folder).record
    error, is_pooled = record.get("error"), job.has_tables
    is_current = is_pooled and (not job.info or record.get("key") == job.scoring_key)
    stale = "outdated" if "settings" in record else "unfinished"
    state = "failed" if error else "done" if is_current else stale
    status = Status(job.input.name, job.input.path.name, state, is_pooled)
    status.notes = [*([error] if error else []), *_notes(job, record)]
    if not is_pooled:
        return status
    status.notes += record["notes"]
    if not is_current:
        status.notes.append("Its rows are from before the last change to its own files.")
    status.frames, status.duration_s = record["frames"], record["duration_s"]
    status.people, status.named = len(record["people"]), record["named"]
    status.key = record["files"]["summary.csv"] + record["files"]["looks.csv"]
    parts = ("model", "detector", "direction_model", "chooser", "weights", "adapted", "gazeline")
    status.made_by = {part: record[part] for part in parts if part in record}
    _add_quality(status, job)
    return status


def _notes(job: Job, record: dict[str, Any]) -> Iterator[str]:
    if not job.input.is_present:
        yield (
            "Its file is gone or has changed. If it has moved, give its new place to `gazeline "
            "analyze`. If it is withdrawn, `gazeline remove` deletes all of its data."
        )
        if job.needs_overlay:
            yield "Its overlay cannot be brought up to date without the file."
    if job.input.copies:
        yield f"Also found as {', '.join(job.input.copies)}, and counted once."
    for path in job.edited_files():
        yield f"{path.name} has edits that are in no table yet: `gazeline correct` takes them."
    if job.options.blur != "none" and any(job.folder.glob("overlay.edited*")):
        yield "overlay.edited is not Gazeline's to replace, and may show faces."
    is_old_blur = record.get("blurred") and "privacy_key" not in record
    if job.overlay.exists() and (job.options.blur == "heads" or is_old_blur):
        yield "Its overlay blurs only the heads that were found: watch it before you share it."
    if job.study_adapter and not job.input.is_photo and record.get("adapted") == 0:
        yield "It is not adapted: `gazeline adapt` had other weights, settings or regions."


def _add_quality(status: Status, job: Job) -> None:
    rows = {(row["trial"], from_text(row["person"])): row for row in job.rows("summary.csv")}
    seen_s: dict[str, float] = defaultdict(float)
    for (_, person), row in rows.items():
        if person in status.named or not status.named:
            seen_s[person] += float(row["seen_s"])
            status.seen_s += float(row["seen_s"])
            status.unsure_s += float(row["seen_s"]) - float(row["observed_s"])
            status.corrected_s += float(row["corrected_s"])
    trials_s = sum(t.end_s - t.start_s for t in job.trials or []) or status.duration_s
    if not status.people:
        status.flags.append("Nobody was found.")
    if status.unsure_s > MOST_UNSURE * status.seen_s:
        status.flags.append(f"Unsure for {status.unsure_s / status.seen_s:.0%} of the time seen.")
    for person in status.named if trials_s else ():
        if (share := seen_s[person] / (trials_s or 1)) < LEAST_SEEN:
            status.flags.append(f"{person} is seen for only {share:.0%} of the time.")
    if trials_s and (unnamed := (status.people or 0) - len(status.named)) > MOST_IDS:
        status.flags.append(
            f"{unnamed} ids have no name: people may have been lost and found again."
        )


def _note_names(videos: list[Status]) -> None:
    """Rows are pooled by name, so a name must be spelt alike in every input."""
    spellings = Counter(name for status in videos for name in status.named)
    usual = {folded(name): name for name, _ in reversed(spellings.most_common())}
    for status in videos:
        for name in status.named:
            if (other := usual[folded(name)]) != name:
                status.notes.append(f"{name} is {other} in other inputs: spell them alike.")
        if len(videos) > 1 and status.people and not status.named:
            status.notes.append("Nobody has a name in people.toml, and ids differ between inputs.")
