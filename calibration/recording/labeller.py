"""From one run's events to its labels."""

import math
from collections import deque
from typing import NamedTuple

from calibration.fastrak.history import History
from calibration.fastrak.stream import HOLD_S, Stream
from calibration.geometry.angles import roll_deg
from calibration.geometry.head import FacePose, HatPose, Head
from calibration.geometry.reach import is_within_reach
from calibration.geometry.rigid import Array
from calibration.recording.cadence import Cadence
from calibration.recording.events import Blank, Chunk, Cross, Event, FrameSaved, Measured, Started
from calibration.recording.labels import Label
from calibration.rig import ReadyRig
from calibration.settings import HAT, Settings
from models.eyes.geometry import yaw_pitch_deg

PATIENCE_S = 5 * HOLD_S  # beyond the longest gap that is bridged; then samples are not coming


class HeadPose(NamedTuple):
    face: FacePose  # in the camera's axes
    hat: HatPose
    reason: str  # why it is not valid, or empty


class HeadTracker:
    """Where a measured head is at any moment."""

    def __init__(self, head: Head, rig: ReadyRig, settings: Settings) -> None:
        self._hat, self._limits = head.hat, settings.validity
        self._face, self._to_camera = head.landmarks.face(settings.eye), rig.camera.from_tracker()

    def at(self, history: History, time_s: float) -> HeadPose | None:
        found = history.at(HAT, time_s, self._limits.max_gap_s)
        if not found:
            return None
        hat = self._hat.locate(found.positions_mm, found.rotations)
        reason = "" if hat.is_rigid(self._limits) else "hat_slipped"
        # A hat that fits is not mirrored, though it may have been when the stream began.
        if found.jumping or (reason and found.flipped):
            reason = "tracker_flip"
        if found.error:
            reason = "tracker_error"
        return HeadPose(self._face.moved(hat.transform).moved(self._to_camera), hat, reason)


class _Waiting(NamedTuple):
    label: Label
    exposed_s: float
    tracker: HeadTracker
    target_mm: Array


class Labeller:
    """A frame's label comes out once the tracker's samples on both sides of it are in.

    With no tracker it comes at once, and holds only the cross.
    """

    def __init__(self, subject: str, settings: Settings, started: Started) -> None:
        self._subject, self._settings, self._started = subject, settings, started
        self.stream, self._history = started.format and Stream(started.format), History()
        self._targets: dict[tuple[float, ...], Array] = {}  # by place on the screen
        self._tracker: HeadTracker | None = None
        self._crosses: list[Cross] = []
        self._cadence = Cadence()
        self._waiting: deque[_Waiting] = deque()

    def feed(self, event: Event, data: bytes = b"") -> list[Label]:
        match event:
            case Chunk() if self.stream:
                self._history.add(self.stream.feed(data, event.time_s))
                overdue_s = event.time_s - self._settings.validity.max_gap_s - PATIENCE_S
                return self._label_until(max(self._history.newest_s(HAT), overdue_s))
            case Measured() if self._started.rig:
                self._tracker = HeadTracker(event.head, self._started.rig, self._settings)
            case Cross():
                self._crosses.append(event)
                if rig := self._started.rig:
                    self._targets[self._place(event)] = rig.on_screen(self._place(event))
            case Blank():
                self._crosses, self._cadence = [], Cadence()
            case FrameSaved() if self._crosses and not self.stream:
                return [self._with_cross(event, event.time_s)]
            case FrameSaved() if self._crosses and self._tracker:
                exposed_s = event.time_s - self._started.delay_s
                target_mm = self._targets[self._place(self._cross_at(exposed_s))]
                label = self._with_cross(event, exposed_s)
                label = label.with_numbers(**_columns("target_{}_mm", target_mm))
                self._waiting.append(_Waiting(label, exposed_s, self._tracker, target_mm))
        return []

    def finish(self) -> list[Label]:
        self._history.add(self.stream.finish() if self.stream else [])
        return self._label_until(math.inf)

    def _label_until(self, time_s: float) -> list[Label]:
        labels = []
        while self._waiting and self._waiting[0].exposed_s < time_s:
            labels.append(self._with_head(*self._waiting.popleft()))
        return labels

    def _cross_at(self, time_s: float) -> Cross:
        shown = (cross for cross in reversed(self._crosses) if cross.time_s <= time_s)
        return next(shown, self._crosses[0])

    def _place(self, cross: Cross) -> tuple[float, ...]:
        return cross.place or tuple(self._settings.protocol.crosses[cross.target - 1])

    def _with_cross(self, frame: FrameSaved, exposed_s: float) -> Label:
        cross, limits = self._cross_at(exposed_s), self._settings.validity
        x, y = self._place(cross)
        label = Label(frame.image, self._subject, cross.pose, cross.target, valid=1)
        label = label._replace(frame=frame.frame, take=cross.take, loop=cross.loop).with_numbers(
            time_s=exposed_s + self._started.to_unix_s,
            screen_x=x,
            screen_y=y,
        )
        if self._cadence.lateness_s(frame.frame, frame.time_s) > limits.max_late_s:
            label = label.invalid("frame_late")
        return label.invalid("settling") if exposed_s - cross.time_s < limits.settle_s else label

    def _with_head(
        self, label: Label, exposed_s: float, tracker: HeadTracker, target_mm: Array
    ) -> Label:
        if not (head_pose := tracker.at(self._history, exposed_s)):
            return label.invalid("tracker_gap")
        face, hat, reason = head_pose
        yaw, pitch = yaw_pitch_deg(target_mm - face.eye_mm)
        head_yaw, head_pitch = yaw_pitch_deg(face.normal)
        label = label.with_numbers(
            yaw_deg=yaw,
            pitch_deg=pitch,
            **_columns("eye_{}_mm", face.eye_mm),
            **_columns("normal_{}", face.normal),
            head_yaw_deg=head_yaw,
            head_pitch_deg=head_pitch,
            head_roll_deg=roll_deg(face.normal, face.leftward),
            residual_mm=hat.residual_mm,
            twist_deg=hat.twist_deg,
        )
        if not is_within_reach(face, target_mm, self._settings.validity):
            label = label.invalid("out_of_reach")
        return label.invalid(reason) if reason else label


def _columns(pattern: str, vector: Array) -> dict[str, float]:
    return {pattern.format(axis): value for axis, value in zip("xyz", vector, strict=True)}
