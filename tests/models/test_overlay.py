"""What is drawn for each kind of target."""

from dataclasses import replace

import numpy as np
import pytest

from models import Gaze
from models.overlay import draw_people

CAMERAMAN = (0.15, 0.12, 0.27, 0.39)


def test_a_look_out_of_frame_is_drawn_with_no_target(follower, scene):
    (gaze,) = follower(scene, heads=[CAMERAMAN])
    for in_frame in (0.1, 0.9):
        picture = scene.copy()
        draw_people(picture, [replace(gaze, point=(0.9, 0.9), in_frame=in_frame)], [1])
        assert (picture[400:] != scene[400:]).any() == (in_frame > 0.5)


@pytest.mark.parametrize(
    ("direction", "at_camera", "drawn"),
    [((1, 0, 0), 0, [0, 1, 0]), ((-1, 0, 0), 0, [1, 0, 0]), ((0, 0, -1), 0.9, [0, 0, 1])],
)
def test_a_look_away_gets_an_arrow_and_eye_contact_a_ring(direction, at_camera, drawn):
    picture = np.zeros((400, 400, 3), np.uint8)
    gaze = Gaze((0.4, 0.4, 0.6, 0.6), 1, (0.9, 0.9), 0.05, None, direction, at_camera)
    draw_people(picture, [gaze], [1])
    assert [picture[y, x].any() for x, y in ((100, 200), (300, 200), (200, 260))] == drawn
