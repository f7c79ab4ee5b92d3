"""A recording in numbers: summary.json, and the lines that `record` and `build` print."""

import math
from collections import Counter

import numpy as np

from calibration.geometry.rigid import rms
from calibration.recording.folder import Recording
from calibration.recording.labels import UNAVOIDABLE, Label
from calibration.recording.replay import Replay
from calibration.report.budget import columns, error_budget
from calibration.rig import ReadyRig, RigCheck
from calibration.settings import Pose, Settings
from models.common.stored import Document, Stored

POOR_DEG = 1.0


class Block(Stored):
    pose: str
    wanted_yaw_deg: float | None
    take: int
    crosses_done: int
    crosses: int
    frames: int
    valid: int
    faulty: int  # invalid, other than for settling, reach or a blink
    drift_mm: float | None
    head_yaw_deg: float | None = None  # the mean
    in_pose: float | None = None  # the share of valid frames within the tolerance
    residual_mm: float | None = None  # RMS
    twist_deg: float | None = None


class Summary(Document):
    subject: str
    simulated: bool
    tracker: bool = True
    complete: bool
    frames: int
    valid: int
    invalid: dict[str, int]
    unchecked: int  # valid frames that no hat check followed
    dropped_frames: int
    fps: float | None
    samples: int
    lost_samples: int
    skipped_bytes: int
    error_deg: float | None
    error_budget_deg: dict[str, float]
    blocks: list[Block]
    rig: ReadyRig | None
    settings: Settings
    eyes_unread: int = 0  # valid frames in which no blink could have been seen
    check: RigCheck | None = None  # at the last sitting

    def warnings(self) -> list[str]:
        wanted_fps, fps = self.settings.camera.fps, self.fps or math.inf
        faulty = [block.pose for block in self.blocks if block.faulty > 0.05 * block.frames]
        astray = [
            block.pose for block in self.blocks if block.in_pose is not None and block.in_pose < 0.5
        ]
        concerns = {
            "Not tracker-verified: the labels hold only the crosses.": not self.tracker,
            "The recording is unfinished: `record --resume` continues it.": not self.complete,
            f"Faults spoilt over 5% of the frames in: {', '.join(faulty)}.": faulty,
            f"No hat check followed {self.unchecked} of the valid frames.": self.unchecked,
            f"Blinks could not be looked for in {self.eyes_unread} frames.": self.eyes_unread,
            f"The camera gave {fps:.1f} frames a second, not {wanted_fps:g}.": fps
            < 0.9 * wanted_fps,
            f"The head was mostly off its pose in: {', '.join(astray)}.": astray,
            f"The estimated error is over {POOR_DEG:g}°.": (self.error_deg or 0) > POOR_DEG,
        }
        return [text for text, applies in concerns.items() if applies] + self._rig_warnings()

    def _rig_warnings(self) -> list[str]:
        if not self.rig:
            return []
        screen, delay, found = self.rig.screen, self.rig.delay, []
        if not delay:
            found.append("The camera's delay is not measured or corrected.")
        elif delay.is_at_edge:
            found.append("The camera's delay was not found: measure it, and build with --delay-ms.")
        if not screen.true_size_mm:
            found.append("The field is not checked for metal: build with display.size_mm set.")
        elif screen.mismatch:
            found.append(
                f"Metal bent the field, so the frames are invalid: the screen's {screen.mismatch}."
            )
        return found

    def lines(self) -> list[str]:
        invalid = "".join(f", {count} {reason}" for reason, count in self.invalid.items())
        return [
            f"Frames: {self.frames} ({self.valid} valid{invalid}), {self.dropped_frames} dropped",
            *[f"Tracker: {self.samples} samples, {self.lost_samples} lost"] * self.tracker,
            *([f"Estimated gaze error: {self.error_deg:.2f}° RMS"] if self.error_deg else []),
            *self.warnings(),
        ]


def summarise(recording: Recording, replayed: Replay) -> Summary:
    settings, labels, rig = recording.settings, replayed.labels, replayed.rig
    valid = [label for label in labels if label.valid]
    budget = error_budget(valid, replayed.fittings, settings.eye)
    steps_s = np.diff([label.time_s for label in labels])
    steps_s = steps_s[(steps_s >= 0) & (steps_s < 0.5)]  # not from one block to the next
    return Summary(
        subject=recording.subject,
        simulated=recording.simulated,
        tracker=recording.tracker,
        complete=replayed.progress.next_pose() is None,
        frames=len(labels),
        valid=len(valid),
        invalid=dict(Counter(label.reason for label in labels if not label.valid).most_common()),
        unchecked=sum(label.frame in replayed.unchecked for label in valid),
        dropped_frames=replayed.dropped_frames,
        fps=1 / steps_s.mean() if steps_s.any() else None,
        samples=replayed.samples,
        lost_samples=replayed.lost_samples,
        skipped_bytes=replayed.skipped_bytes,
        error_deg=math.hypot(*budget.values()) if budget else None,
        error_budget_deg=budget,
        blocks=[_block(pose, replayed, settings) for pose in settings.protocol.poses],
        rig=rig,
        settings=settings,
        eyes_unread=replayed.eyes_unread,
        check=replayed.fittings[-1].check if replayed.fittings else None,
    )


def _block(pose: Pose, replayed: Replay, settings: Settings) -> Block:
    progress, take = replayed.progress, replayed.progress.takes[pose.name]
    labels = [label for label in replayed.labels if (label.pose, label.take) == (pose.name, take)]
    valid = [label for label in labels if label.valid]
    return Block(
        pose=pose.name,
        wanted_yaw_deg=pose.yaw_deg,
        take=take,
        crosses_done=progress.done[pose.name],
        crosses=progress.trials,
        frames=len(labels),
        valid=len(valid),
        faulty=sum(label.reason not in ("", *UNAVOIDABLE) for label in labels),
        drift_mm=replayed.drifts_mm.get(pose.name),
        **(
            _measures(valid, pose, settings.protocol.pose_tolerance_deg)
            if valid and replayed.rig
            else {}
        ),
    )


def _measures(valid: list[Label], pose: Pose, tolerance_deg: float) -> dict[str, float]:
    yaws, residuals, twists = columns(valid, "head_yaw_deg", "residual_mm", "twist_deg").T
    near = 1.0 if pose.yaw_deg is None else np.mean(abs(yaws - pose.yaw_deg) <= tolerance_deg)
    return {
        "head_yaw_deg": yaws.mean(),
        "in_pose": float(near),
        "residual_mm": rms(residuals),
        "twist_deg": rms(twists),
    }
