"""The virtual subject and operator. They do as they are cued, and can be seen at any past time."""

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from calibration.cues import Cue
from calibration.settings import Board
from calibration.simulator import room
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
    def __init__(self, board: Board, faults: Faults, restless: bool = False) -> None:
        self.board, self._faults = board, faults
        self._cues = [(-math.inf, Cue("wait"), 0)]  # with the chessboard's placement
        self._pose = _Glide(np.array([0.0, restless]), TURN_S)  # yaw, and freedom from 0 to 1
        self._target = _Glide(room.CAMERA, SACCADE_S)

    def act(self, cue: Cue, time_s: float) -> None:
        placement = int(cue.values[0]) if cue.action == "board" else self._cues[-1][2]
        self._cues.append((time_s, cue, placement))
        if cue.action == "pose":
            self._pose.aim(time_s, np.array([cue.values[0], 0] if cue.values else [0.0, 1]))
        elif cue.action == "cross":
            self._faults.start(time_s)
            self._target.aim(time_s + REACTION_S, room.on_screen(cue.values))

    def doing(self, time_s: float) -> tuple[float, Cue, int]:
        """Since when, what, and where the chessboard is."""
        return self._cues[bisect_right(self._cues, time_s, key=lambda entry: entry[0]) - 1]

    def head(self, time_s: float) -> tuple[Matrix, Matrix]:
        """Even a head that is held still sways by a degree."""
        yaw, freedom = self._pose.at(time_s)
        swing = (0.05 + 0.95 * freedom) * np.sin(time_s * np.array([0.9, 1.3, 1.7, 0.5, 0.7, 0.6]))
        axes = turns(yaw + 25 * swing[0], 12 * swing[1], 10 * swing[2])
        return room.NECK + swing[3:] * [35, 15, 30], axes

    def target(self, time_s: float) -> Matrix:
        return self._target.at(time_s)

    def truth(self, time_s: float) -> Truth:
        neck, axes = self.head(time_s)
        eye = neck + axes @ room.EYE
        sight = self.target(time_s) - eye
        right, down, away = sight @ room.CAMERA_AXES / np.linalg.norm(sight)
        pitch = -math.asin(down)
        yaw = math.copysign(math.acos(min(-away / math.cos(pitch), 1)), right)
        seen = (eye - room.CAMERA) @ room.CAMERA_AXES
        return Truth(math.degrees(yaw), math.degrees(pitch), *seen.tolist())

    def receiver(self, station: int, time_s: float) -> tuple[Matrix, Matrix]:
        """Its place and axes in the room."""
        if station not in room.HAT:
            tip, axes = self._stylus(time_s)
            return tip - axes @ room.STYLUS_TIP, axes
        neck, head = self.head(time_s)
        place, axes = room.HAT[station]
        if station == 4 and self._faults.active("receiver", time_s):
            place = place * [1.2, 1, 1.2]
        if self._faults.active("hat", time_s):
            head = head @ turn("y", 8)
        return neck + head @ place, head @ axes

    def pressing(self, time_s: float) -> bool:
        """The operator presses once all is in place, and again each second until heard."""
        start_s, cue, _ = self.doing(time_s)
        since_s = time_s - start_s - (TURN_S if cue.action == "pose" else PRESS_AFTER_S)
        return cue.action not in ("wait", "cross") and since_s >= 0 and since_s % 1 < PRESS_S

    def _stylus(self, time_s: float) -> tuple[Matrix, Matrix]:
        _, cue, placement = self.doing(time_s)
        held = turns(40, 15, -50)
        if cue.action == "pivot":
            lean = turns(0, 35 * math.sin(2.9 * time_s), 35 * math.cos(2.1 * time_s))
            return room.TABLE, lean @ turn("z", -90)
        if cue.action == "wave":
            sideways = 90 * math.sin(5 * time_s) + 30 * math.sin(8.3 * time_s)
            return np.array([sideways, -20, 700]), held
        if cue.action != "touch":
            return room.TABLE, held
        if cue.place == "screen":
            return room.on_screen(cue.values), held
        if cue.place == "board":
            sides = self.board.square_mm * (np.array([self.board.columns, self.board.rows]) - 1)
            centre, axes = room.board_pose(placement, sides[0])
            return centre + axes[:, :2] @ (sides * (np.array(cue.values) - 0.5)), held
        neck, axes = self.head(time_s)
        return neck + axes @ room.FACE[cue.place], held
