"""The tracker's part in a session: measuring the subject, and watching that the hat stays put."""

import logging

from calibration.display.scene import Line
from calibration.geometry.reach import Point, reachable_crosses
from calibration.lab import Lab
from calibration.recording.events import Checked, Measured
from calibration.recording.labeller import HeadPose, HeadTracker
from calibration.recording.labels import REASONS
from calibration.recording.recorder import Recorder
from calibration.rig import ReadyRig
from calibration.settings import HAT, Pose
from calibration.setup.subject import hat_drift_mm, measure_head
from models.common.errors import GazelineError
from models.eyes.geometry import yaw_pitch_deg

log = logging.getLogger(__name__)


class HatWatch:
    def __init__(self, lab: Lab, rig: ReadyRig, recorder: Recorder) -> None:
        self._lab, self._rig, self._recorder = lab, rig, recorder

    def measure(self) -> None:
        self._head = measure_head(self._lab, self._rig.stylus)
        self._tracker = HeadTracker(self._head, self._rig, self._lab.settings)
        self._recorder.note(Measured(head=self._head))

    def has_moved(self, pose: str) -> bool:
        """Asks for the check that follows a block."""
        drift_mm = hat_drift_mm(self._lab, self._rig.stylus, self._head)
        self._recorder.note(Checked(pose=pose, drift_mm=drift_mm))
        log.info("Block %s done. The nose is %.1f mm from where it was.", pose, drift_mm)
        head_pose = self._head_pose()
        bent = head_pose is not None and head_pose.reason == "hat_slipped"
        return bent or drift_mm > self._lab.settings.validity.max_drift_mm

    def crosses_for(self, pose: Pose, crosses: list[Point]) -> list[Point]:
        """Those that are out of reach from where the subject now sits are moved within it."""
        head_pose = self._head_pose()
        if pose.yaw_deg is None or not head_pose or head_pose.reason.startswith("tracker"):
            return crosses  # a free head turns with the eyes, and each frame is checked anyway
        limits = self._lab.settings.validity
        chosen = reachable_crosses(
            crosses, self._rig.on_screen, head_pose.face, pose.yaw_deg, limits
        )
        if not chosen:
            raise GazelineError(
                f"In the pose {pose.name}, the eyes can reach no part of the screen. "
                "Seat the subject in front of it, or give the pose a smaller yaw_deg."
            )
        if moved := [
            str(n) for n, (a, b) in enumerate(zip(crosses, chosen, strict=True), 1) if a != b
        ]:
            log.info(
                "Block %s: crosses moved within the eyes' reach: %s.", pose.name, ", ".join(moved)
            )
        return chosen

    def state(self) -> tuple[float | None, list[Line]]:
        """The head's yaw, and lines for the operator."""
        if self._lab.quiet_device() == "tracker" or not (head_pose := self._head_pose()):
            return None, []
        face, hat, reason = head_pose
        fit = f"Hat: residual {hat.residual_mm:.1f} mm, twist {hat.twist_deg:.1f} deg"
        lines = [Line(fit, not reason), *([Line(REASONS[reason], False)] if reason else [])]
        return yaw_pitch_deg(face.normal)[0], lines

    def _head_pose(self) -> HeadPose | None:
        history = self._lab.history
        return self._tracker.at(history, history.newest_s(HAT) - 1e-6)
