"""The virtual subject and operator. They do as they are cued, and can be seen at any past time."""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from calibration.cues import Cue
from calibration.settings import Board
from calibration.simulator import room
from calibration.simulator.conditions import Conditions
from calibration.simulator.faults import Faults
from calibration.simulator.space import Matrix, turn, turns

TURN_S, REACTION_S, SACCADE_S = 0.6, 0.2, 0.06
PRESS_AFTER_S, PRESS_S = 0.1, 0.15


class Truth(NamedTuple):
    """In the camera's axes."""

    yaw_deg: float
    pitch_deg: float
    eye_x_mm: float
    eye_y_mm: float
    eye_z_mm: float


class Doing(NamedTuple):
    since_s: float
    cue: Cue
    placement: int  # of the chessboard
    miss_mm: Matrix  # of a touch


class _Glide:
    """A vector that eases from each goal to the next."""

    def __init__(self, value: Matrix, takes_s: float) -> None:
        self._takes_s, self._moves = takes_s, [(-math.inf, value, value)]

    def aim(self, time_s: float, goal: Matrix) -> None:
        self._moves.append((time_s, self.at(time_s), goal))

    def at(self, time_s: float) -> Matrix:
        index = bisect_right(self._moves, time_s, key=lambda move: move[0]) - 1
        start_s, start, goal = self._moves[index]
        share = min((time_s - start_s) / self._takes_s, 1)
        return start + (goal - start) * share * share * (3 - 2 * share)


class People:
    def __init__(
        self,
        board: Board,
        faults: Faults,
        restless: bool = False,
        conditions: Conditions | None = None,
    ) -> None:
        self.board, self.faults = board, faults
        self.conditions = faults.applied_to(conditions or Conditions())
        self._aim = self.conditions.chance(3)
        self._doings = [Doing(-math.inf, Cue("wait"), 0, np.zeros(3))]
        self._wave_s = (math.inf, math.inf)  # from when until when
        self._pose = _Glide(np.array([0.0, restless]), TURN_S)  # yaw, and freedom from 0 to 1
        self._target = _Glide(room.CAMERA, SACCADE_S)

    def act(self, cue: Cue, time_s: float) -> None:
        placement = self._doings[-1].placement
        if cue.action == "board":
            placement = int(cue.values[0]) if cue.values else room.AT_THE_FACE
        miss_mm = self._aim.normal(0, self.conditions.touch_mm, 3)
        self._doings.append(Doing(time_s, cue, placement, miss_mm))
        if cue.action == "wave":
            self._wave_s = (time_s + PRESS_AFTER_S + REACTION_S, math.inf)
        elif cue.action == "hold":
            self._wave_s = (self._wave_s[0], time_s + REACTION_S)
        elif cue.action == "pose":
            self._pose.aim(time_s, np.array([cue.values[0], 0] if cue.values else [0.0, 1]))
        elif cue.action == "cross":
            self.faults.start(time_s)
            self._target.aim(time_s + REACTION_S, self.conditions.on_screen(cue.values))

    @property
    def last_cued_s(self) -> float:
        return max(self._doings[-1].since_s, 0)

    def doing(self, time_s: float) -> Doing:
        return self._doings[bisect_right(self._doings, time_s, key=lambda it: it.since_s) - 1]

    def head(self, time_s: float) -> tuple[Matrix, Matrix]:
        """Even a head that is held still sways by a degree."""
        yaw, freedom = self._pose.at(time_s)
        swing = (0.05 + 0.95 * freedom) * np.sin(time_s * np.array([0.9, 1.3, 1.7, 0.5, 0.7, 0.6]))
        axes = turns(yaw + 25 * swing[0], 12 * swing[1], 10 * swing[2])
        return room.NECK + swing[3:] * [35, 15, 30], axes

    def target(self, time_s: float) -> Matrix:
        """Where the eyes point, which is short of a cross that they cannot reach."""
        neck, axes = self.head(time_s)
        eye, target = neck + axes @ self.conditions.eye, self._target.at(time_s)
        right, up, back = (target - eye) @ axes
        most = -back * math.tan(math.radians(self.conditions.reach_deg))
        if (aside := math.hypot(right, up)) <= most or most <= 0:
            return target
        return eye + axes @ [right * most / aside, up * most / aside, back]

    def truth(self, time_s: float) -> Truth:
        neck, axes = self.head(time_s)
        eye, camera_axes = neck + axes @ self.conditions.eye, self.conditions.camera_axes
        sight = self.target(time_s) - eye
        right, down, away = sight @ camera_axes / np.linalg.norm(sight)
        pitch = -math.asin(down)
        yaw = math.copysign(math.acos(min(-away / math.cos(pitch), 1)), right)
        seen = (eye - room.CAMERA) @ camera_axes
        return Truth(math.degrees(yaw), math.degrees(pitch), *seen.tolist())

    def receiver(self, station: int, time_s: float) -> tuple[Matrix, Matrix]:
        """Its place and axes in the room."""
        if station not in room.HAT:
            tip, axes = self._stylus(time_s)
            return tip - axes @ room.STYLUS_TIP, axes
        neck, head = self.head(time_s)
        place, axes = room.HAT[station]
        if station == 4 and self.faults.active("receiver", time_s):
            place = place * [1.2, 1, 1.2]
        if self.faults.active("hat", time_s):
            head = head @ turn("y", 8)
        return neck + head @ place, head @ axes

    def pressing(self, time_s: float) -> bool:
        """The operator presses once all is in place, and again each second until heard."""
        start_s, cue, *_ = self.doing(time_s)
        since_s = time_s - start_s - (TURN_S if cue.action == "pose" else PRESS_AFTER_S)
        return (
            cue.action not in ("wait", "hold", "cross") and since_s >= 0 and since_s % 1 < PRESS_S
        )

    def _stylus(self, time_s: float) -> tuple[Matrix, Matrix]:
        _, cue, placement, miss_mm = self.doing(time_s)
        held = turns(40, 15, -50)
        if cue.action == "pivot":
            lean = turns(0, 35 * math.sin(2.9 * time_s), 35 * math.cos(2.1 * time_s))
            return room.TABLE, lean @ turn("z", -90)
        if cue.action in ("wave", "hold"):
            start_s, end_s = self._wave_s
            phase = self.conditions.wave_pace * max(min(time_s, end_s) - start_s, 0)
            sideways = 90 * math.sin(5 * phase) + 30 * math.sin(8.3 * phase)
            return np.array([sideways, -20, 700]), held
        if cue.action != "touch":
            return room.TABLE, held
        if cue.place == "screen":
            return self.conditions.on_screen(cue.values) + miss_mm, held
        if cue.place == "board":
            sides = np.array(self.board.size_mm)
            centre, axes = room.board_pose(placement, sides[0])
            return centre + axes[:, :2] @ (sides * (np.array(cue.values) - 0.5)) + miss_mm, held
        neck, axes = self.head(time_s)
        return neck + axes @ room.FACE[cue.place] + miss_mm, held
