"""The Python API, on the shipped weights."""

import subprocess
import sys

import numpy as np
import pytest

from models import GazeFollower, GazelineError
from models.catalogue import WEIGHTS
from models.common.boxes import as_boxes, iou
from models.common.images import resize
from models.cues import MIRROR
from models.inference.chooser import Evidence
from models.inference.gaze import GazeInput
from models.inference.mirror import mirror_boxes

CAMERAMAN, ASTRONAUT = (0.15, 0.12, 0.27, 0.39), (0.65, 0.03, 0.8, 0.37)


def test_heads_are_found_and_followed(follower, scene):
    left, right = sorted(follower(scene), key=lambda gaze: gaze.head)
    overlaps = iou(as_boxes([left.head, right.head]), as_boxes([CAMERAMAN, ASTRONAUT]))
    assert overlaps.diagonal().min() > 0.5
    assert left.point[0] > 0.24 and left.in_frame > 0.5
    assert right.in_frame < 0.5
    assert [left.heatmap.sum(), right.heatmap.sum()] == pytest.approx([1, 1], abs=1e-4)


def test_a_mirror_turns_the_gaze_round(follower, scene):
    for plain, mirrored in zip(follower(scene), follower(scene[:, ::-1]), strict=True):
        assert mirrored.head[0] == pytest.approx(1 - plain.head[2], abs=1e-5)
        assert mirrored.heatmap[:, ::-1] == pytest.approx(plain.heatmap, abs=1e-3)
        assert mirrored.direction == pytest.approx(plain.direction * np.r_[-1, 1, 1], abs=0.01)
        assert mirrored.at_camera == pytest.approx(plain.at_camera, abs=0.01)


def test_direction_and_eye_contact(follower, scene):
    cameraman, astronaut = follower(scene, heads=[CAMERAMAN, ASTRONAUT])
    assert np.linalg.norm(cameraman.direction) == pytest.approx(1) and cameraman.score == 1
    assert cameraman.direction[0] > 0.7 and cameraman.at_camera < 0.1
    assert astronaut.direction[2] < -0.95 and astronaut.at_camera > 0.5


def test_two_who_face_each_other_are_told_from_two_who_face_away(follower, scene):
    half = scene[:, :400]
    for image, least, most in (([half, half[:, ::-1]], 0.3, 1), ([half[:, ::-1], half], 0, 0.05)):
        picture = np.hstack(image)
        on_heads = follower.estimate(picture, follower.detector(picture).boxes).on_heads
        assert least < on_heads[0, 1] < most and not on_heads.diagonal().any()


@pytest.mark.parametrize("seed", range(5))
def test_the_choosers_probabilities_add_up_and_favour_no_side_or_order(follower, seed):
    rng = np.random.default_rng(seed)
    corners, order = rng.uniform(0, 0.8, (4, 2)), rng.permutation(4)
    heads = as_boxes(np.hstack([corners, corners + rng.uniform(0.01, 0.2, (4, 2))]))
    heatmaps = rng.dirichlet(np.full(1024, 0.05), 4).reshape(4, 32, 32)
    evidence = Evidence(heatmaps, rng.random(4), rng.normal(0, 5, (4, 7)))
    looks = follower.chooser(evidence, heads, 1.5)
    assert looks.in_frame == pytest.approx(looks.elsewhere + looks.on_heads.sum(1), abs=1e-5)
    assert (looks.in_frame + looks.at_camera <= 1 + 1e-5).all()
    turned = Evidence(heatmaps[order, :, ::-1], evidence[1][order], (evidence[2] * MIRROR)[order])
    other = follower.chooser(turned, mirror_boxes(heads)[order], 1.5)
    assert other.on_heads == pytest.approx(looks.on_heads[order][:, order], abs=1e-3)
    assert other.at_camera == pytest.approx(looks.at_camera[order], abs=1e-3)


def test_a_head_that_fills_the_picture_is_found(follower, scene):
    (gaze,) = follower(resize(scene[10:200, 630:850], 640, 552))
    assert gaze.head[3] - gaze.head[1] > 0.7 and gaze.in_frame < 0.5


@pytest.mark.parametrize("colour", [(150, 180, 210), (200, 215, 225), (30, 30, 30), (255,) * 3])
def test_a_bare_wall_has_nobody(follower, colour):
    light = np.linspace(0.8, 1, 640)[:, None] * np.ones((360, 1, 1))
    for wall in (np.full((360, 640, 3), colour), light * colour):
        assert not len(follower.detector(wall.astype(np.uint8), 0.25).boxes)


def test_a_head_of_twenty_pixels_is_found(follower, scene):
    image = np.full((480, 640, 3), 120, np.uint8)
    image[200:264, 300:364] = resize(scene[:, 512:], 64, 64)
    (gaze,) = follower(image)
    assert (gaze.head[3] - gaze.head[1]) * 480 == pytest.approx(21, abs=6)


@pytest.mark.parametrize("shape", [(720, 1280, 3), (1, 1, 3), (3, 4000, 3), (90, 60), (9, 9, 4)])
def test_a_blank_picture_of_any_shape_has_nobody(follower, shape):
    assert follower(np.full(shape, 90, np.uint8)) == []


def test_a_crowd_gives_each_head_its_own_answer(follower, scene):
    people = follower(scene, heads=[ASTRONAUT] * 39 + [CAMERAMAN])
    (alone,) = follower(scene, heads=[CAMERAMAN])
    assert len(people) == 40 and people[-1].direction == pytest.approx(alone.direction)
    # The chooser heeds who else is there, so heatmaps are compared before it.
    crowd, _ = follower.model.heatmaps(scene, as_boxes([ASTRONAUT] * 39 + [CAMERAMAN]))
    own, _ = follower.model.heatmaps(scene, as_boxes(CAMERAMAN))
    assert crowd[-1] == pytest.approx(own[0], abs=1e-5)
    assert follower(scene, heads=[]) == []


@pytest.mark.parametrize("heads", [[(150, 60, 270, 200)], [(0.5, 0.5, 0.2, 0.9)], [(0, 1)], "x"])
def test_bad_heads_are_refused(follower, scene, heads):
    with pytest.raises(GazelineError, match="fractions"):
        follower(scene, heads=heads)


@pytest.mark.parametrize("image", [None, "a.jpg", np.zeros((9, 9, 3)), np.zeros((0, 9, 3), "u1")])
def test_bad_images_are_refused(follower, image):
    with pytest.raises(GazelineError, match="image must"):
        follower(image)


def test_the_wrong_file_is_refused(tmp_path):
    (tmp_path / "a.onnx").write_text("text")
    with pytest.raises(GazelineError, match="Cannot load the model"):
        GazeFollower(tmp_path / "a.onnx")
    with pytest.raises(GazelineError, match="not a Gazeline gaze model"):
        GazeFollower(WEIGHTS / "heads.onnx")


def test_running_needs_no_torch_and_the_weights_are_small():
    program = "import sys, models; models.GazeFollower(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) <= 32e6


def test_a_batch_and_cached_scene_features_give_what_each_picture_gives_alone(follower, scene):
    images = [scene, scene[:400, :512].copy(), scene[:, ::-1].copy()]
    heads = as_boxes([CAMERAMAN, ASTRONAUT])
    pictures = [GazeInput(image, heads[: 2 - n % 2]) for n, image in enumerate(images)]
    features = [output.scene_features for output in follower.model.heatmaps_of_many(pictures)]
    cached = [p._replace(scene_features=f) for p, f in zip(pictures, features, strict=True)]
    for batch in (pictures, [cached[0], *pictures[1:]], cached):
        for picture, found in zip(batch, follower.model.heatmaps_of_many(batch), strict=True):
            for ours, alone in zip(found[:2], follower.model.heatmaps(*picture[:2]), strict=True):
                assert ours == pytest.approx(alone, abs=1e-4)
