"""Fitting an eye model, and what it gives and withholds, on faces from plain geometry."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_faces import RIG, face_at, made_cases

from calibration.eyes.faces import Cases
from calibration.eyes.making import describe_model, make_model, save_model
from calibration.rig import Rig
from models.common.errors import GazelineError
from models.eyes.face import Face
from models.eyes.geometry import angular_error_deg, direction_of, yaw_pitch_deg
from models.eyes.model import EyeModel

ANGLES = st.tuples(st.floats(-25, 25), st.floats(-10, 20))


def fitted(cases, base=None):
    return make_model(Cases(cases, {}, "hash"), None, base)


def relabelled(cases, label, **fields):
    return [
        c._replace(sample=c.sample._replace(label=label(*c.sample.label), **fields)) for c in cases
    ]


@pytest.fixture(scope="module")
def model():
    return fitted(made_cases(rig=RIG))


@given(st.tuples(st.floats(-89, 89), st.floats(-89, 89)))
def test_angles_and_directions_are_each_others_inverse(angles):
    assert yaw_pitch_deg(direction_of(angles)) == pytest.approx(angles, abs=1e-6)
    assert angular_error_deg(angles, (angles[0], angles[1] - 1)) == pytest.approx(1)


@given(ANGLES, st.floats(-25, 25), st.floats(-150, 150))
def test_the_angles_hold_as_the_head_turns_and_moves(model, gaze, head_yaw, x_mm):
    found = model(face_at(gaze, (head_yaw, 0, 3), (x_mm, 20, 620)))
    assert found.flaw is None and found.tracker_verified
    assert angular_error_deg((found.yaw_deg, found.pitch_deg), gaze) < 2.5


@given(ANGLES, st.floats(-25, 25))
def test_a_mirror_negates_each_cues_x_and_keeps_its_y(gaze, head_yaw):
    face = face_at(gaze, (head_yaw, 5, 8), (40, 0, 600), dark_shift=0.01)
    mirrored = Face(face.parts[:, ::-1] * [-1, 1, 1] + [1280, 0, 0], face.size, 0, 0, -0.01)
    assert mirrored.cues() == pytest.approx(face.cues() * [-1, 1])


@pytest.mark.parametrize("point", [(0.3, 0.3), (0.5, 0.6), (0.7, 0.8)])
@pytest.mark.parametrize("eye_mm", [(-50, 0, 560), (80, 30, 750)])
def test_the_point_on_the_screen_is_where_the_eyes_look(model, point, eye_mm):
    target_mm = RIG.camera.from_tracker().apply(RIG.screen.point(point))
    face = face_at(yaw_pitch_deg(target_mm - eye_mm), eye_mm=eye_mm)
    assert model(face).screen_point == pytest.approx(point, abs=0.03)
    assert model(face._replace(size=(1280, 720))).screen_point is None


@pytest.mark.parametrize(
    ("face", "flaw"),
    [
        (face_at((0, 0), eye_mm=(0, 0, 4000)), "small"),
        (face_at((0, 0), blink=0.6), "blink"),
        (face_at((40, 0), (60, 0, 0)), "turned"),
        (face_at((0, -20), (0, -35, 0)), "turned"),  # readable, but unlike all that it has seen
        (face_at((0, 0), doubt=0.1), "unsure"),
        (face_at((0, 0), eye_mm=(270, 0, 600)), "no_face"),  # an eye is out of the picture
    ],
)
def test_a_face_that_cannot_be_read_gets_no_value(model, face, flaw):
    assert model(face)[:4] == (flaw, None, None, None)


def test_looks_that_strayed_and_blinks_do_not_bend_the_fit():
    cases = made_cases(rig=RIG)
    cases[::10] = relabelled(cases[::10], lambda yaw, pitch: (yaw + 30, pitch))
    cases += [
        c._replace(face=c.face._replace(blink=0.9)) for c in relabelled(cases, lambda *_: (9, 9))
    ]
    assert fitted(cases)(face_at((10, 5)))[1:3] == pytest.approx((10, 5), abs=1.2)


def test_a_table_from_a_chin_rest_still_holds_elsewhere_and_in_the_mirrored_pose():
    cases = [c._replace(face=face_at(c.sample.label, (20, 0, 0))) for c in made_cases()]
    found = fitted(cases)(face_at((-10, 5), (-20, 0, 0), (120, 60, 600)))
    assert found[1:3] == pytest.approx((-10, 5), abs=5)


def test_labels_that_are_not_centred_on_the_camera_keep_their_offset():
    cases = relabelled(made_cases(), lambda yaw, pitch: (yaw + 15, pitch))
    assert fitted(cases)(face_at((0, 0))).yaw_deg == pytest.approx(15, abs=1.5)


def test_crosses_alone_give_points_that_are_not_verified_and_only_near_that_seat():
    cases = relabelled(
        made_cases("a"), lambda x, y: (0.5 - x / 60, 0.6 - y / 40), truth="crosses", gives="screen"
    )
    model = fitted(cases)
    found = model(face_at((15, 4)))
    assert found.screen_point == pytest.approx((0.25, 0.5), abs=0.05)
    assert (found.yaw_deg, found.tracker_verified) == (None, False)
    assert "Not tracker-verified" in describe_model(model)[1]
    for eye_mm in ((0, 0, 1100), (190, 0, 600)):
        assert model(face_at((0, 0), eye_mm=eye_mm)).flaw == "moved"


def test_a_personal_calibration_takes_most_of_a_persons_offset_away(model):
    own = relabelled(made_cases("d", rig=RIG, seed=1), lambda yaw, pitch: (yaw + 4, pitch - 4))
    assert fitted(own, model)(face_at((0, 0)))[1:3] == pytest.approx((4, -4), abs=1.5)
    typed = relabelled(own, lambda *angles: angles, truth="table", rig=None)
    assert not fitted(typed, model)(face_at((0, 0))).tracker_verified


def test_a_model_that_learnt_from_the_simulator_says_so(model):
    rehearsed = relabelled(made_cases("a", rig=RIG), lambda *angles: angles, truth="simulator")
    assert "not for real people" in describe_model(fitted(rehearsed, model))[1]


def test_the_file_is_json_and_the_one_it_replaces_is_kept(model, tmp_path):
    path, other = tmp_path / "eyes.json", fitted(made_cases("a"))
    save_model(model, path)
    save_model(other, path)
    assert EyeModel.load(path) == other and EyeModel.load(tmp_path / "eyes.json.previous") == model
    fields = json.loads(path.read_text())
    for change, message in (({"version": 2}, "of version 2"), ({"weights": {}}, "weights must be")):
        path.write_text(json.dumps(fields | change))
        with pytest.raises(GazelineError, match=message):
            EyeModel.load(path)
    Rig().save(path)
    with pytest.raises(GazelineError, match="is not an eye model"):
        EyeModel.load(path)


def test_a_fit_on_too_little_data_names_the_cause():
    blinking = [case._replace(face=case.face._replace(blink=1)) for case in made_cases("a")]
    with pytest.raises(GazelineError, match=r"read in 0 pictures.*60 blink"):
        fitted(blinking)
    with pytest.raises(GazelineError, match="up and down"):
        fitted(relabelled(made_cases("a"), lambda yaw, _: (yaw, 0)))
