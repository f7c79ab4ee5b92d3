"""A recording's labels and counts, made again from what was written as it came."""

from dataclasses import dataclass, field
from pathlib import Path

from calibration.geometry.delay import Delay
from calibration.geometry.head import Head
from calibration.recording.blinks import find_blinks
from calibration.recording.cadence import missing_frames
from calibration.recording.events import Blank, Checked, FrameSaved, Measured, Redone, Started
from calibration.recording.folder import Recording, runs_in
from calibration.recording.journal import read_journal
from calibration.recording.labeller import Labeller
from calibration.recording.labels import Label
from calibration.recording.progress import Progress
from calibration.rig import ReadyRig, RigCheck
from models.common.terminal import track


@dataclass
class Fitting:
    """The frames under one fitting of the hat, and the measurements that they rest on."""

    rig: ReadyRig
    check: RigCheck | None
    head: Head
    frames: set[int] = field(default_factory=set)
    drifts_mm: list[float] = field(default_factory=list)  # of the hat checks that it passed


@dataclass
class Replay:
    progress: Progress
    labels: list[Label] = field(default_factory=list)
    rigs: dict[str, ReadyRig] = field(default_factory=dict)  # by run
    fittings: list[Fitting] = field(default_factory=list)
    drifts_mm: dict[str, float] = field(default_factory=dict)  # of each pose's present take
    unchecked: set[int] = field(default_factory=set)  # frames with no hat check after them
    eyes_unread: int = 0
    dropped_frames: int = 0
    samples: int = 0
    lost_samples: int = 0
    skipped_bytes: int = 0

    @property
    def rig(self) -> ReadyRig | None:
        """That of the last run."""
        return next(reversed(self.rigs.values()), None)


def replay(folder: Path, recording: Recording, delay_ms: float | None = None) -> Replay:
    """Adds what was not known live: redone blocks, hats found to have slipped, and blinks."""
    result = Replay(Progress(recording.settings.protocol))
    slipped: set[int] = set()
    for run in runs_in(folder):
        slipped |= _replay_run(run, recording, delay_ms, result)
    refused = {run: _refusal(rig) for run, rig in result.rigs.items()}
    for index, label in enumerate(result.labels):
        if label.take < result.progress.takes[label.pose]:
            label = label.invalid("redone")
        if reason := refused.get(label.run):
            label = label.invalid(reason)
        if label.frame in slipped:
            label = label.invalid("hat_slipped")
        is_there = (folder / label.image).is_file()
        result.labels[index] = label if is_there else label.invalid("no_image")
    blinks = find_blinks(folder, recording, result.labels, result.rigs)
    result.labels = [x.invalid("blink") if x.frame in blinks.frames else x for x in result.labels]
    result.eyes_unread = blinks.unread
    return result


def _refusal(rig: ReadyRig) -> str:
    """Earlier releases recorded with rigs that are now refused. The reason for their frames."""
    if rig.screen.mismatch:
        return "hat_slipped"  # which also stands for a bent field
    return "frame_late" if rig.delay and rig.delay.is_at_edge else ""


def _replay_run(run: Path, recording: Recording, delay_ms: float | None, into: Replay) -> set[int]:
    """Returns the frames that a later check found the hat to have slipped in."""
    events = list(read_journal(run))
    if not events or not isinstance(started := events[0][0], Started):
        return set()
    settings = recording.settings
    if rig := started.rig:
        if not rig.screen.true_size_mm:
            rig = rig.with_screen_size(settings.display.size_mm)
        if delay_ms is not None:
            delay = Delay(delay_ms=delay_ms, error_ms=0, correlation=1)
            rig = rig.model_copy(update={"delay": delay})
        into.rigs[run.name] = rig
    labeller = Labeller(recording.subject, settings, started.model_copy(update={"rig": rig}))
    slipped: set[int] = set()
    since_check: set[int] = set()
    stretches: list[list[float]] = [[]]
    for event, data in track(events, f"Labelling {run.name}"):
        into.progress.feed(event)
        into.labels += labeller.feed(event, data)
        match event:
            case FrameSaved():
                into.unchecked.update([event.frame] * recording.tracker)
                since_check.add(event.frame)
                stretches[-1].append(event.time_s)
                if into.fittings:
                    into.fittings[-1].frames.add(event.frame)
            case Blank():
                stretches.append([])
            case Measured() if rig:
                into.fittings.append(Fitting(rig, started.check, event.head))
                since_check = set()
            case Checked():
                into.drifts_mm[event.pose] = event.drift_mm
                into.unchecked -= since_check
                if event.drift_mm > settings.validity.max_drift_mm:
                    slipped |= since_check
                elif into.fittings:
                    into.fittings[-1].drifts_mm.append(event.drift_mm)
                since_check = set()
            case Redone():
                into.drifts_mm.pop(event.pose, None)
    into.labels += labeller.finish()
    into.dropped_frames += sum(missing_frames(times_s, started.fps) for times_s in stretches)
    if stream := labeller.stream:
        into.samples += stream.samples
        into.lost_samples += stream.lost
        into.skipped_bytes += stream.skipped_bytes
    return slipped
