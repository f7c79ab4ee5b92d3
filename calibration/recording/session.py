"""The protocol, step by step: measure the subject, then a block of crosses for each pose."""

import logging
import time

from calibration.cues import Cue
from calibration.display.scene import Gauge, Line, Status
from calibration.lab import GO, Lab
from calibration.recording.events import Blank, Checked, Cross, Measured, Redone
from calibration.recording.labeller import HeadFinder, Sighting
from calibration.recording.labels import REASONS
from calibration.recording.recorder import Recorder
from calibration.rig import ReadyRig
from calibration.settings import HAT, Pose
from calibration.setup.subject import hat_drift_mm, measure_head
from models.eyes.optics import yaw_pitch_deg

log = logging.getLogger(__name__)

PAUSE, REDO, MEASURE = "p", "r", "m"
SILENT = "silent"
KEYS = "Space: go on     P: pause     R: redo the block     M: measure the subject     Q: quit"


class Session:
    def __init__(self, lab: Lab, rig: ReadyRig, recorder: Recorder) -> None:
        self._lab, self._rig, self._recorder = lab, rig, recorder
        self._protocol, self._progress = lab.settings.protocol, recorder.progress
        self._pose: Pose | None = None

    def run(self) -> None:
        self._measure()
        self._lab.status = self._status
        last, stop = None, ""
        while True:
            self._pose = pose = self._progress.next_pose()
            key = stop if stop == REDO else self._lab.confirm(_cue(pose, stop), REDO + MEASURE)
            stop = ""
            if key == MEASURE:
                self._measure()
            elif key == REDO and last:
                self.redo(last.name)
            elif key == GO and pose:
                self._lab.wait(lambda: not self._lab.quiet_device())
                last, stop = pose, self._block(pose)
                if not stop:
                    self._check(pose)
            elif key == GO:
                return

    def redo(self, pose: str) -> None:
        log.info("The block %s will be recorded again.", pose)
        self._recorder.note(Redone(pose=pose, take=self._progress.takes[pose]))

    def _measure(self) -> None:
        self._head = measure_head(self._lab, self._rig.stylus)
        self._finder = HeadFinder(self._head, self._rig, self._lab.settings)
        self._recorder.note(Measured(head=self._head))

    def _block(self, pose: Pose) -> str:
        """Shows the pose's remaining crosses. Returns what stopped it early, if anything did."""
        lab, trials, stop = self._lab, self._protocol.trials(pose), ""
        trial, take = self._progress.done[pose.name], self._progress.takes[pose.name]
        while trial < len(trials) and not stop:
            loop, target = trials[trial]
            text = f"Recording {pose.name}: cross {trial + 1} of {len(trials)}."
            shown_s = lab.show(Cue("cross", text, values=tuple(self._protocol.crosses[target - 1])))
            self._recorder.note(
                Cross(
                    time_s=shown_s, pose=pose.name, take=take, trial=trial, loop=loop, target=target
                )
            )
            while time.perf_counter() < shown_s + self._protocol.seconds and not stop:
                lab.poll()
                stop = SILENT if lab.quiet_device() else lab.key(PAUSE + REDO)
            trial += not stop
        lab.ask(Cue("wait"))
        self._recorder.note(Blank(time_s=time.perf_counter(), pose=pose.name, trials_done=trial))
        return stop

    def _check(self, pose: Pose) -> None:
        drift_mm = hat_drift_mm(self._lab, self._rig.stylus, self._head)
        self._recorder.note(Checked(pose=pose.name, drift_mm=drift_mm))
        log.info("Block %s done. The nose is %.1f mm from where it was.", pose.name, drift_mm)
        sighting = self._sighting()
        bent = sighting is not None and sighting.trouble == "hat_slipped"
        if bent or drift_mm > self._lab.settings.validity.max_drift_mm:
            log.warning("The hat or a receiver has moved, so the subject is measured again.")
            self.redo(pose.name)
            self._measure()

    def _sighting(self) -> Sighting | None:
        history = self._lab.history
        return self._finder.at(history, history.newest_s(HAT) - 1e-6)

    def _status(self) -> Status:
        sighting = None if self._lab.quiet_device() == "tracker" else self._sighting()
        lines, reasons = self._lab.health(), self._recorder.reasons
        if sighting:
            hat, trouble = sighting.hat, sighting.trouble
            fit = f"Hat: residual {hat.residual_mm:.1f} mm, twist {hat.twist_deg:.1f} deg"
            lines += [Line(fit, not trouble), *([Line(REASONS[trouble], False)] if trouble else [])]
        faulty = reasons.total() - reasons[""] - reasons["settling"]
        counts = f"{reasons['']} valid, {reasons['settling']} settling, {faulty} faulty"
        lines.append(Line(f"Frames: {counts}"))
        if self._recorder.dropped:
            lines.append(Line(f"The disk is too slow: {self._recorder.dropped} dropped", False))
        gauge = Gauge(
            yaw_pitch_deg(sighting.face.normal)[0] if sighting else None,
            self._pose.yaw_deg if self._pose else None,
            self._protocol.pose_tolerance_deg,
        )
        return Status(tuple(lines), gauge, self._progress.share, KEYS)


def _cue(pose: Pose | None, stop: str) -> Cue:
    if stop == PAUSE:
        return Cue("wait", "Paused. Press the button or Space to go on from the same cross.")
    if not pose:
        return Cue("confirm", "All blocks are recorded. Press the button to finish.")
    if pose.yaw_deg is None:
        how = "move the head freely"
    elif pose.yaw_deg:
        side = "left" if pose.yaw_deg > 0 else "right"
        how = f"turn the head {abs(pose.yaw_deg):g} degrees to the {side}, keep it still"
    else:
        how = "face the camera, keep the head still"
    preface = "Paused, as a device fell silent. " if stop == SILENT else ""
    text = f"{preface}Block {pose.name}: {how}, and follow the crosses. Press the button to start."
    return Cue("pose", text, values=() if pose.yaw_deg is None else (pose.yaw_deg,))
