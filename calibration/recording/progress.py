"""How far the protocol has come, from the events so far."""

from calibration.recording.events import Blank, Cross, Event, FrameSaved, Redone
from calibration.settings import Pose, Protocol


class Progress:
    def __init__(self, protocol: Protocol) -> None:
        self._poses, self.trials = protocol.poses, protocol.loops * len(protocol.crosses)
        self.done = {pose.name: 0 for pose in protocol.poses}  # crosses shown to their end
        self.takes = {pose.name: 1 for pose in protocol.poses}
        self.next_frame = 0

    def feed(self, event: Event) -> None:
        match event:
            case Cross():
                self.done[event.pose] = event.trial
            case Blank():
                self.done[event.pose] = event.trials_done
            case Redone():
                self.done[event.pose], self.takes[event.pose] = 0, event.take + 1
            case FrameSaved():
                self.next_frame = event.frame + 1

    def next_pose(self) -> Pose | None:
        return next((pose for pose in self._poses if self.done[pose.name] < self.trials), None)

    @property
    def share(self) -> float:
        return sum(self.done.values()) / (self.trials * len(self._poses))
