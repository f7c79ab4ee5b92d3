"""Fits and angles, against answers that are known by construction."""

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from virtual_study import exact

from calibration.geometry.angles import roll_deg
from calibration.geometry.delay import fit_delay, moving_column
from calibration.geometry.head import FacePoints, FacePose, fit_hat
from calibration.geometry.lengths import LINES, rectangle, worst_length
from calibration.geometry.lens import board_points, fit_lens
from calibration.geometry.pivot import fit_tip
from calibration.geometry.reach import is_within_reach, reachable_crosses
from calibration.geometry.rigid import unit
from calibration.geometry.screen import fit_screen
from calibration.recording.cadence import Cadence, missing_frames
from calibration.settings import CROSSES, Board, EyeSettings, Validity
from calibration.simulator import room
from models.common.errors import GazelineError
from models.eyes.geometry import direction_of, yaw_pitch_deg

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


def filmed(delay_s, hand_at, fps=30):
    """What `fit_delay` takes, for a hand and arm before a patterned wall in flickering light."""
    chance, frames_s = np.random.default_rng(0), np.arange(3, 9.5, 1 / fps)
    wall, pictures = cv2.resize(chance.uniform(40, 140, (6, 8)), (160, 120)), []
    for time_s in frames_s:
        picture, x = wall.copy(), round(16 * hand_at(time_s - delay_s))
        cv2.line(picture, (16 * 80, 16 * 140), (x, 16 * 50), 190, 9, cv2.LINE_AA, 4)
        cv2.circle(picture, (x, 16 * 50), 16 * 10, 210, -1, cv2.LINE_AA, 4)
        pictures.append((picture + chance.normal(chance.normal(0, 4), 2, wall.shape)).astype("u1"))
    samples_s = np.arange(0, 9.5, 1 / 120)
    return frames_s, moving_column(pictures), samples_s, hand_at(samples_s)


def waving(waves_hz, from_s=3.2, until_s=8.2):
    """Perfectly evenly, so that only its start and end tell one wave from the next."""
    return lambda time_s: 80 + 55 * np.sin(2 * np.pi * waves_hz * np.clip(time_s, from_s, until_s))


@settings(max_examples=5)
@given(st.floats(0, 0.95), st.floats(0.3, 3), st.sampled_from([15, 30]))
@example(0.5, 1, 30)  # a late camera
@example(0.08, 2.5, 15)  # brisk waving at a low frame rate
@example(0.08, 0.25, 30)  # slow waving
def test_the_delay_is_found(delay_s, waves_hz, fps):
    delay = fit_delay(*filmed(delay_s, waving(waves_hz), fps))
    assert delay.delay_ms == pytest.approx(1000 * delay_s, abs=6) and not delay.is_at_edge


@settings(max_examples=10)
@given(st.floats(0, 0.95))
def test_the_delay_of_exact_positions_is_exact(delay_s):
    frames_s, samples_s, hand_at = np.arange(3, 9.5, 1 / 30), np.arange(0, 9.5, 1 / 120), waving(1)
    delay = fit_delay(frames_s, hand_at(frames_s - delay_s), samples_s, hand_at(samples_s))
    assert delay.delay_ms == pytest.approx(1000 * delay_s, abs=1)


@pytest.mark.parametrize(
    ("delay_s", "hand_at", "message"),
    [
        (1.4, waving(1), "1400 ms late"),
        (-0.3, waving(1), "-300 ms late"),
        (0.08, waving(1.5, 0, 99), "too like the next"),
        (0.08, waving(0), "did not follow"),
    ],
)
def test_a_delay_that_is_out_of_range_or_ambiguous_is_refused(delay_s, hand_at, message):
    with pytest.raises(GazelineError, match=message):
        fit_delay(*filmed(delay_s, hand_at))


@given(seeds, st.sampled_from(list(LINES)))
def test_a_stretched_line_of_a_screen_anywhere_is_named(seed, name):
    (turn, shift), corners = random_transform(seed), rectangle(531, 299)
    assert worst_length(turn.apply(corners) + shift, (531, 299)).excess < 1e-6
    ends = list(LINES[name])
    corners[ends] += 0.025 * (corners[ends] - corners[ends[::-1]])
    worst = worst_length(turn.apply(corners) + shift, (531, 299))
    assert worst.name == name and worst.excess > 1


def facing(yaw_deg, distance_mm=550):
    normal = direction_of([yaw_deg, 0])
    return FacePose(np.array([0.0, 0, distance_mm]), normal, np.cross(normal, [0, 1, 0]))


def test_eyes_reach_less_far_up_than_sideways_or_down():
    looks = [[44, 0], [-44, 0], [0, 34], [0, -45], [46, 0], [0, 36], [44, -34], [180, 0]]
    targets = facing(0).eye_mm + 700 * direction_of(looks)
    assert is_within_reach(facing(0), targets, Validity()).tolist() == [True] * 4 + [False] * 4


@given(st.floats(-50, 50), st.floats(450, 1200))
def test_crosses_within_reach_stay_and_the_others_move_within_it(yaw_deg, distance_mm):
    face, on_screen = facing(yaw_deg, distance_mm), exact().on_screen
    chosen = reachable_crosses(CROSSES, on_screen, face, yaw_deg, Validity())
    assert len(set(chosen)) == len(CROSSES)
    for was, now in zip(CROSSES, chosen, strict=True):
        before, after = (
            np.degrees(np.arccos(unit(on_screen(place) - face.eye_mm) @ face.normal))
            for place in (was, now)
        )
        assert after < 48 and (tuple(was) == now or before > 33)


def test_the_papers_frontal_crosses_all_stay_and_a_pose_that_faces_away_has_none():
    on_screen = exact().on_screen
    frontal = reachable_crosses(CROSSES, on_screen, facing(0), 0, Validity())
    assert frontal == list(map(tuple, CROSSES))
    assert reachable_crosses(CROSSES, on_screen, facing(90), 90, Validity()) == []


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
        times_s, noise = np.arange(100) / 30, np.random.default_rng(0).normal(size=100)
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
