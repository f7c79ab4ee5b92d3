"""The protocol, step by step: measure the subject, then a block of crosses for each pose."""

import logging

from calibration.cues import Action, Cue
from calibration.display.scene import Gauge, Line, Status
from calibration.lab import GO, Lab
from calibration.recording.events import Blank, Cross, Redone
from calibration.recording.hat import HatWatch
from calibration.recording.labels import UNAVOIDABLE
from calibration.recording.recorder import Recorder
from calibration.rig import ReadyRig
from calibration.settings import Pose

log = logging.getLogger(__name__)

PAUSE, REDO, MEASURE = "p", "r", "m"
SILENT = "silent"
KEYS = "Space: go on     P: pause     R: redo the block     {}Q: quit"
MEASURE_KEY = "M: measure the subject     "


class Session:
    def __init__(self, lab: Lab, rig: ReadyRig | None, recorder: Recorder) -> None:
        self._lab, self._recorder = lab, recorder
        self._hat = HatWatch(lab, rig, recorder) if rig else None
        self._protocol, self._progress = lab.settings.protocol, recorder.progress
        self._pose: Pose | None = None
        self._delay_s = rig.delay_s if rig else 0.0

    def run(self) -> None:
        if self._hat:
            self._hat.measure()
        self._lab.status = self._status
        last, stop = None, ""
        while True:
            self._pose = pose = self._progress.next_pose()
            cue = _cue(pose, stop, has_operator=bool(self._hat))
            key = stop if stop == REDO else self._lab.confirm(cue, REDO + MEASURE)
            stop = ""
            if key == MEASURE and self._hat:
                self._hat.measure()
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

    def _block(self, pose: Pose) -> str:
        """Shows the pose's remaining crosses. Returns what stopped it early, if anything did."""
        lab, trials, stop = self._lab, self._protocol.trials(pose), ""
        trial, take = self._progress.done[pose.name], self._progress.takes[pose.name]
        crosses = [(x, y) for x, y in self._protocol.crosses]
        crosses = self._hat.crosses_for(pose, crosses) if self._hat else crosses
        while trial < len(trials) and not stop:
            loop, target = trials[trial]
            text = f"Recording {pose.name}: cross {trial + 1} of {len(trials)}."
            shown_s = lab.show(Cue("cross", text, values=(place := crosses[target - 1])))
            counts = {"take": take, "trial": trial, "loop": loop, "target": target}
            self._recorder.note(Cross(time_s=shown_s, pose=pose.name, place=place, **counts))
            # The last cross stays until the frames that were taken of it have arrived.
            end_s = shown_s + self._protocol.seconds + self._delay_s * (trial == len(trials) - 1)
            while lab.now_s() < end_s and not stop:
                lab.poll()
                stop = SILENT if lab.quiet_device() else lab.key(PAUSE + REDO)
            trial += not stop
        lab.ask(Cue("wait"))
        self._recorder.note(Blank(time_s=lab.now_s(), pose=pose.name, trials_done=trial))
        return stop

    def _check(self, pose: Pose) -> None:
        if self._hat and self._hat.has_moved(pose.name):
            log.warning("The hat or a receiver has moved, so the subject is measured again.")
            self.redo(pose.name)
            self._hat.measure()

    def _status(self) -> Status:
        yaw_deg, of_hat = self._hat.state() if self._hat else (None, [])
        lines, reasons = self._lab.health() + of_hat, self._recorder.reasons
        faulty = reasons.total() - sum(reasons[reason] for reason in ("", *UNAVOIDABLE))
        counts = f"{reasons['']} valid, {reasons['settling']} settling, {faulty} faulty"
        counts += f", {reasons['out_of_reach']} out of reach" if reasons["out_of_reach"] else ""
        lines.append(Line(f"Frames: {counts}"))
        if self._recorder.dropped:
            lines.append(Line(f"The disk is too slow: {self._recorder.dropped} dropped", False))
        lines += self._recorder.eyes.lines() if self._recorder.eyes else []
        if not self._hat:
            return Status(tuple(lines), None, self._progress.share, KEYS.format(""))
        wanted_deg = self._pose.yaw_deg if self._pose else None
        gauge = Gauge(yaw_deg, wanted_deg, self._protocol.pose_tolerance_deg)
        return Status(tuple(lines), gauge, self._progress.share, KEYS.format(MEASURE_KEY))


def _cue(pose: Pose | None, stop: str, has_operator: bool) -> Cue:
    """With no tracker there need be no operator, so the subject is told of the key too."""

    def cue(action: Action, text: str, for_subject: str, then: str) -> Cue:
        press = f"Press {'the button' if has_operator else 'Space'} to {then}."
        for_subject = for_subject if has_operator else f"{for_subject} {press}"
        return Cue(action, f"{text} {press}", for_subject=for_subject)

    if stop == PAUSE:
        return cue("wait", "Paused.", "A short break.", "go on from the same cross")
    if not pose:
        return cue("confirm", "All blocks are recorded.", "That is all. Thank you.", "finish")
    if pose.yaw_deg is None:
        how = "move {} head freely"
    elif pose.yaw_deg:
        side = "left" if pose.yaw_deg > 0 else "right"
        how = f"turn {{}} head {abs(pose.yaw_deg):g} degrees to the {side}, keep it still"
    else:
        how = "face the camera, keep {} head still"
    how += ", and follow the crosses."
    preface = "Paused, as a device fell silent. " if stop == SILENT else ""
    text = f"{preface}Block {pose.name}: {how.format('the')}"
    start = cue("pose", text, f"Please {how.format('your')}", "start")
    return start._replace(values=() if pose.yaw_deg is None else (pose.yaw_deg,))
