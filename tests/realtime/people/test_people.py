"""Tracking and smoothing, on scenes whose truth is known."""

import cv2
import numpy as np
import pytest
from helpers import blob
from hypothesis import given
from hypothesis import strategies as st

from models.common.boxes import as_boxes
from models.inference.detector import Heads
from models.inference.heatmaps import likely_points
from realtime.people.direction_cache import DirectionCache
from realtime.people.smoothing import Smoother
from realtime.people.template_tracker import TemplateTracker
from realtime.people.tracking import Tracker
from realtime.people.verifier_cache import VerifierCache

RED, BLUE = (40, 40, 170), (170, 80, 40)
FPS = 25


def follow(script, seconds, seed=0, fps=FPS):
    """`script(t)` gives name -> (x, colour, score). Returns the ids that each name was given."""
    tracker, rng, ids = Tracker(0.4), np.random.default_rng(seed), {}
    for time_s in np.arange(0, seconds, 1 / fps):
        image, people = np.full((180, 320, 3), 120, np.uint8), script(time_s)
        boxes = as_boxes([[x - 0.04, 0.2, x + 0.04, 0.36] for x, _, _ in people.values()])
        for (x1, y1, x2, y2), (_, colour, _) in zip(boxes * (320, 180, 320, 180), people.values()):  # noqa: B905
            cv2.rectangle(image, (int(x1), int(y1)), (int(x2), int(y2)), (130, 160, 200), -1)
            cv2.rectangle(image, (int(x1), int(y2)), (int(x2), 180), colour, -1)
        # Each score is unique, which tells whose head a result is.
        scores = np.array([score for _, _, score in people.values()], np.float32)
        names = dict(zip(scores.tolist(), people, strict=True))
        boxes += rng.normal(0, 0.002, boxes.shape)
        for tracked in tracker.update(image, boxes, scores, time_s):
            ids.setdefault(names[tracked.score], []).append(tracked.id)
    return ids


def distinct(ids):
    return {name: set(values) for name, values in ids.items()}


@given(st.integers(0, 100), st.sampled_from([RED, BLUE]), st.sampled_from([10, 25]))
def test_ids_survive_a_crossing_even_in_the_same_clothes(seed, colour, fps):
    def script(t):
        front, back = 0.25 + 0.25 * t, 0.75 - 0.25 * t
        hidden = abs(front - back) < 0.06
        return ({} if hidden else {"back": (back, colour, 0.8)}) | {"front": (front, RED, 0.9)}

    assert distinct(follow(script, 2, seed, fps)) == {"back": {1}, "front": {2}}


def test_people_who_meet_and_turn_back_are_told_apart_by_colour():
    def script(t):
        gap = 0.2 * abs(t - 1.5)
        return {} if gap < 0.08 else {"a": (0.5 - gap, RED, 0.9), "b": (0.5 + gap, BLUE, 0.8)}

    assert distinct(follow(script, 3)) == {"a": {1}, "b": {2}}


@pytest.mark.parametrize("stops_at", [1.1, 9])
def test_an_id_survives_a_second_of_occlusion(stops_at):
    def script(t):
        return {} if 1 < t < 2.1 else {"a": (0.1 + 0.25 * min(t, stops_at), RED, 0.9)}

    assert distinct(follow(script, 3)) == {"a": {1}}


def test_a_stranger_does_not_inherit_an_id():
    def script(t):
        return {"a": (0.5, RED, 0.9)} if t < 1 else {"b": (0.5, BLUE, 0.9)} if t > 1.5 else {}

    assert distinct(follow(script, 2)) == {"a": {1}, "b": {2}}


@pytest.mark.parametrize("away_s", [0.04, 0.5, 1.5])
def test_someone_who_leans_in_front_at_the_edge_gets_an_id_of_their_own(away_s):
    tracker, image = Tracker(0.4), np.full((180, 320, 3), 60, np.uint8)

    def number(head, time_s):
        return tracker.update(image, as_boxes(head), np.ones(1, np.float32), time_s)[0].id

    behind, cut_short, near = (0.75, 0, 0.9, 0.3), (0.75, 0, 0.9, 0.17), (0.7, 0, 1, 0.65)
    assert [number(cut_short, 0), number(behind, 0.04), number(near, 0.04 + away_s)] == [1, 1, 2]


def test_directions_are_cached_for_still_heads_and_renewed_by_turns_in_a_crowd(follower, scene):
    asked = []

    def model(image, head, mirrored):
        asked.append(mirrored)
        return follower.direction_model(image, head, mirrored)

    directions, head = DirectionCache(model, 0.2), as_boxes([0.15, 0.12, 0.27, 0.39])
    for frame in range(FPS):
        before = directions.update(scene, head, [1], frame / FPS, False)
    assert asked == [False, True] * 2
    turned = scene.copy()
    turned[:, 100:330] = scene[:, 100:330][:, ::-1]
    assert directions.update(turned, head, [1], 1, False)[0, 0] < 0 < before[0, 0]
    counts = []
    for frame in range(FPS):
        asked.clear()
        directions.update(scene, head.repeat(20, 0), range(2, 22), 1 + frame / FPS, False)
        counts.append(len(asked))
    assert counts[0] == 20 and max(counts[1:]) == 1


def test_the_verifier_is_asked_about_one_box_in_a_frame_and_a_verdict_follows_its_box():
    asked, said = [], []
    verdicts = VerifierCache(lambda image, box: asked.append(frame) or 1.0, 0.55)
    for frame in range(7):
        lefts = np.array([0, 0.25, 0.5, 0.75][: 4 if frame else 2]) + frame / 200
        boxes = as_boxes([[left, 0.1, left + 0.2, 0.3] for left in lefts])
        said.append([verdicts(None, frame * 0.45, box, 0.5) for box in boxes])
    assert asked == [0, 0, 1, 2, 5, 6] and said[1:3] == [[1, 1, 1, 0], [1, 1, 1, 1]]
    assert [verdicts(None, 60, box, 0.5) for box in boxes] == [1] * 4


@pytest.mark.parametrize(("scores", "last"), [([0.6], 0.5), ([0.4, 0.4, 0.7], 0)])
def test_the_verifier_cannot_lower_a_box_that_keeps_its_score(scores, last):
    verdicts, box = VerifierCache(lambda image, box: 0.0, 0.55), np.array([0.1, 0.1, 0.3, 0.3])
    said = [verdicts(None, n / 10, box, scores[n % len(scores)]) for n in range(40)]
    assert said[:14] == [0] * 14 and said[16:] == [last] * 24


def test_ids_are_not_reused_after_a_long_absence():
    assert distinct(follow(lambda t: {} if 1 < t < 4 else {"a": (0.5, RED, 0.9)}, 5)) == {
        "a": {1, 2}
    }


def test_ids_hold_at_a_very_low_frame_rate():
    assert distinct(follow(lambda t: {"a": (0.5, RED, 0.6)}, 20, fps=0.25)) == {"a": {1}}


def test_low_scores_continue_a_track_but_start_none():
    def script(t):
        flicker = {"flicker": (0.5, BLUE, 0.45)} if round(t * FPS) % 5 == 0 else {}
        return {"a": (0.2, RED, 0.9 if t < 0.5 else 0.3), "weak": (0.8, RED, 0.31)} | flicker

    assert follow(script, 1) == {"a": [1] * FPS}


@given(st.integers(-30, 30), st.integers(-10, 30))
def test_a_moving_head_is_followed_between_detections(scene, x, y):
    heads = Heads(as_boxes([0.15, 0.12, 0.27, 0.39]), np.ones(1, np.float32))
    moved = TemplateTracker(scene, heads).follow(np.roll(scene, (y, x), (0, 1)))
    assert (moved.boxes - heads.boxes)[0, :2] * (1024, 512) == pytest.approx((x, y), abs=3)


def test_template_tracking_gives_up_at_a_cut_or_a_jump(scene):
    tracker = TemplateTracker(
        scene, Heads(as_boxes([0.15, 0.12, 0.27, 0.39]), np.ones(1, np.float32))
    )
    for image in (0 * scene, scene[:, ::-1].copy(), np.roll(scene, 90, 1), scene[1:]):
        assert tracker.follow(image) is None


def smoothed(points, time_constant_s=0.2):
    smoother = Smoother(time_constant_s)
    heatmaps = [blob(point, 0.07) / blob(point, 0.07).sum() for point in points]
    steady = np.stack([smoother.update(h, 1, n / FPS)[0] for n, h in enumerate(heatmaps)])
    assert steady.sum((1, 2)) == pytest.approx(1, abs=1e-4)
    return likely_points(steady)


def test_a_fixation_is_steadied():
    points = np.random.default_rng(0).normal(0.5, 0.015, (100, 2))
    assert smoothed(points)[10:].std() < 0.5 * smoothed(points, 0).std()


@pytest.mark.parametrize("goal", [0.42, 0.8])
def test_a_shift_is_followed_on_its_first_frame(goal):
    assert smoothed([(0.3, 0.5)] * 20 + [(goal, 0.5)])[-1] == pytest.approx((goal, 0.5), abs=0.01)


def test_in_frame_is_steadied_but_follows_a_look_away():
    smoother, heatmap = Smoother(0.2), np.ones((1, 1), np.float32)
    values = [smoother.update(heatmap, p, n / FPS)[1] for n, p in enumerate([0.7, 0.55, 0.05])]
    assert values[1] > 0.65 and values[2] == pytest.approx(0.05)
