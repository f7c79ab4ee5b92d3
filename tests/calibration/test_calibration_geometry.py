"""Fits and angles, against answers that are known by construction."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from calibration.geometry.angles import roll_deg
from calibration.geometry.delay import fit_delay
from calibration.geometry.head import FacePoints, fit_hat
from calibration.geometry.lens import board_points, fit_lens
from calibration.geometry.pivot import fit_tip
from calibration.geometry.screen import fit_screen, rectangle
from calibration.recording.cadence import Cadence, missing_frames
from calibration.settings import Board, EyeSettings, Validity
from calibration.simulator import room
from models.common.errors import GazelineError
from models.eyes.geometry import yaw_pitch_deg

seeds = st.integers(0, 2**32 - 1)
RECEIVERS = np.array([place for place, _ in room.HAT.values()])
GLUED = Rotation.from_matrix([axes for _, axes in room.HAT.values()])
FACE = {name: point.tolist() for name, point in room.FACE.items()}


def random_transform(seed):
    chance = np.random.default_rng(seed)
    return Rotation.from_quat(chance.normal(size=4)), chance.uniform(-500, 500, 3)


def test_signs_of_yaw_pitch_and_roll():
    assert yaw_pitch_deg(np.array([0, 0, -1])) == (0, 0)
    assert yaw_pitch_deg(np.array([1, 0, -1])) == pytest.approx((45, 0))  # the picture's right
    assert yaw_pitch_deg(np.array([0, -1, -1])) == pytest.approx((0, 45))  # up
    assert roll_deg(np.array([0, 0, -1]), np.array([1, 1, 0]) / 2**0.5) == pytest.approx(45)


@given(seeds)
def test_the_eye_and_normal_follow_any_turn_nod_and_roll(seed):
    turn, shift = random_transform(seed)
    pose = fit_hat([(RECEIVERS, GLUED)]).locate(turn.apply(RECEIVERS) + shift, turn * GLUED)
    face = FacePoints(**FACE).face(EyeSettings()).moved(pose.transform)
    assert face.eye_mm == pytest.approx(turn.apply(room.EYE) + shift, abs=1e-6)
    assert face.normal == pytest.approx(turn.apply([0, 0, -1]), abs=1e-6)
    assert pose.is_rigid(Validity())


def test_a_mirrored_hat_or_a_moved_receiver_fails_the_rigid_fit():
    hat, moved = fit_hat([(RECEIVERS, GLUED)]), RECEIVERS * [[1], [1], [1.2]]
    assert not hat.locate(-RECEIVERS, GLUED).is_rigid(Validity())
    assert not hat.locate(moved, GLUED).is_rigid(Validity())


def test_the_noise_gain_predicts_the_scatter_of_the_eye():
    hat, chance = fit_hat([(RECEIVERS, GLUED)]), np.random.default_rng(0)
    poses = [hat.locate(chance.normal(RECEIVERS, 0.8), GLUED) for _ in range(300)]
    scatter = (
        np.linalg.norm([pose.transform.apply(room.EYE) - room.EYE for pose in poses]) / 300**0.5
    )
    assert scatter == pytest.approx(0.8 * hat.noise_gain(room.EYE), rel=0.1)


@given(seeds)
def test_pivoting_finds_the_tip(seed):
    _, tip = random_transform(seed)
    swings = Rotation.from_rotvec(np.random.default_rng(seed).normal(0, 0.4, (40, 3)))
    assert fit_tip([9, 8, 7] - swings.apply(tip), swings).tip_mm == pytest.approx(tip)


@given(seeds, st.floats(0, 1), st.floats(0, 1))
def test_a_screen_anywhere(seed, x, y):
    turn, shift = random_transform(seed)
    screen = fit_screen(turn.apply(rectangle(600, 340)) + shift)
    assert screen.point([x, y]) == pytest.approx(turn.apply([600 * x, 340 * y, 0]) + shift)


@given(st.floats(0, 0.3))
def test_the_delay_is_found(delay_s):
    def place(time_s):
        return np.sin(5 * time_s) + np.sin(8.3 * time_s)

    frames_s, samples_s = np.arange(1, 5, 1 / 30), np.arange(0, 6, 1 / 120)
    delay = fit_delay(frames_s, np.diff(place(frames_s - delay_s)), samples_s, place(samples_s))
    assert delay.delay_ms == pytest.approx(1000 * delay_s, abs=1)


def test_measurements_that_cannot_give_an_answer_are_refused():
    about_one_axis = Rotation.from_rotvec(np.outer(np.linspace(0, 3, 50), [0, 0, 1]))
    with pytest.raises(GazelineError, match="swung too little"):
        fit_tip(np.zeros((50, 3)), about_one_axis)
    with pytest.raises(GazelineError, match="of a line"):
        fit_hat([(np.array([[0.0, 0, 0], [80, 5, 0], [160, 0, 0]]), GLUED)])
    with pytest.raises(GazelineError, match="swapped"):
        FacePoints(**FACE | {"left_rim": FACE["right_rim"], "right_rim": FACE["left_rim"]}).check()
    with pytest.raises(GazelineError, match="tilt it"):
        flat = board_points(Board())[:, :2]
        fit_lens([flat * (1 + n / 10) + 20 * n for n in range(6)], (640, 480), Board())
    with pytest.raises(GazelineError, match="did not follow"):
        times_s, noise = np.arange(100) / 30, np.random.default_rng(0).normal(size=99)
        fit_delay(times_s, noise, times_s, np.sin(5 * times_s))


def test_lost_frames_are_told_from_late_ones():
    times_s = np.arange(300) / 29.97
    times_s[100:104] = times_s[104]  # a stall that the camera's buffers covered
    assert missing_frames(times_s.tolist(), 30) == 0
    assert missing_frames(np.delete(times_s, [50, 200, 201]).tolist(), 30) == 3
    assert missing_frames([], 30) == 0
    cadence = Cadence()
    late = [n for n, time_s in enumerate(times_s) if cadence.lateness_s(n, time_s) > 0.05]
    assert late == [100, 101, 102]
