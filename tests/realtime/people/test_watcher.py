"""`Watcher` and its results, on the shipped weights."""

import time
from copy import copy

import cv2
import numpy as np
import pytest

from models import GazelineError
from models.common.boxes import areas, as_boxes
from realtime.attention.attention import Attention
from realtime.people.tracking import nearest
from realtime.people.watcher import Watcher
from realtime.settings import load_settings
from realtime.types import Frame

FPS = 25


def test_a_mirrored_video_gives_the_mirrored_result(follower, scene):
    watchers = Watcher(follower=follower), Watcher(follower=follower)
    for frame in range(12):
        image = np.roll(scene, 2 * frame, 1)
        plain = watchers[0].update(image, frame / FPS).people
        mirrored = watchers[1].update(image[:, ::-1].copy(), frame / FPS).people
        assert (plain.watched == mirrored.watched).all() and len(plain.ids) == 2
        assert np.abs(plain.heatmaps - mirrored.heatmaps[..., ::-1]).sum((1, 2)).max() / 2 < 0.05
        assert plain.directions == pytest.approx(mirrored.directions * (-1, 1, 1), abs=0.04)
        assert plain.at_camera == pytest.approx(mirrored.at_camera, abs=0.05)
        assert plain.in_frame == pytest.approx(mirrored.in_frame, abs=0.05)


def test_a_newcomer_is_noticed_within_a_fifth_of_a_second(follower, scene):
    watcher, half = (
        Watcher(follower=follower),
        scene * (np.arange(1024) < 512)[:, None].astype(np.uint8),
    )
    counts = [len(watcher.update(scene if n else half, n / 30).people.ids) for n in range(7)]
    assert (counts[0], counts[-1]) == (1, 2)


def test_after_a_reset_a_video_gives_what_it_gave_at_first(follower, scene):
    watcher, runs = Watcher(follower=follower), []
    for image in (scene, scene[:, ::-1], scene):
        runs.append([watcher.update(np.roll(image, n, 1), n / FPS).people for n in range(3)])
        watcher.reset()
    np.testing.assert_equal(runs[2], runs[0])


def test_cameras_in_one_batch_give_what_each_gives_alone(follower, scene):
    images = scene, 0 * scene, scene[:, :512]
    alone, together = ([Watcher(follower=follower) for _ in images] for _ in range(2))
    for time_s in np.arange(4) / FPS:
        tracked = [(w, w.track(image, time_s)) for w, image in zip(together, images, strict=True)]
        results = Watcher.estimate_together(tracked)
        assert [len(result.people.ids) for result in results] == [2, 0, 1]
        for watcher, image, result in zip(alone, images, results, strict=True):
            expected = watcher.update(image, time_s).people.heatmaps
            assert result.people.heatmaps == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("conversion", [cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2BGRA])
def test_grey_and_bgra_pictures_are_converted(follower, scene, conversion):
    result = Watcher(follower=follower).update(cv2.cvtColor(scene, conversion), 0)
    assert result.people.ids.tolist() == [1, 2]


def test_a_bad_picture_or_time_is_refused(follower, scene):
    for image, time_s in ((scene / 255, 0), (None, 0), (scene, "1"), (scene, np.nan)):
        with pytest.raises(GazelineError, match="must be"):
            Watcher(follower=follower).update(image, time_s)


def test_a_result_has_its_frames_times_and_a_camera_goes_by_the_clock(follower, scene):
    watcher = Watcher(follower=follower)
    result = watcher.update(Frame(scene, 2.0, full_size=(2048, 1024), source_time_s=1e9))
    assert (result.time_s, result.source_time_s, result.size) == (2, 1e9, (2048, 1024))
    before_s = time.perf_counter()
    result = watcher.update(scene, None)
    assert before_s <= result.time_s <= time.perf_counter() and result.media_time_s is None
    assert len(Attention().update(result, None)[0]) == 2


def test_the_followers_threshold_holds_unless_the_settings_name_one(follower, scene):
    strict = copy(follower)
    strict.threshold = 1.0
    assert not len(Watcher(follower=strict).update(scene, 0).people.ids)
    assert len(Watcher(load_settings("default"), strict).update(scene, 0).people.ids) == 2


def ids_in(watcher, image, time_s):
    return watcher.update(image, time_s).people.ids.tolist()


def test_ids_outlast_a_change_of_size(follower, scene):
    watcher = Watcher(follower=follower)
    images = (
        scene,
        cv2.resize(scene, (512, 256)),
        cv2.resize(scene, (1280, 720)),
        scene,
        scene[:, 128:896],
    )
    assert [ids_in(watcher, image, n / FPS) for n, image in enumerate(images)] == [[1, 2]] * 5


@pytest.mark.parametrize(("stall_s", "expected"), [(1.5, [1, 2]), (20, [3, 4])])
def test_a_stall_ends_ids_exactly_when_it_loses_people(follower, scene, stall_s, expected):
    watcher, attention = Watcher(follower=follower), Attention()
    for time_s in (0, 0.1, 0.2, 0.3, 0.3 + stall_s):
        people, events = attention.update(watcher.update(scene, time_s))
    assert [person.id for person in people] == expected
    lost = [event.people[0] for event in events if event.kind == "person_lost"]
    assert lost == [number for number in (1, 2) if number not in expected]


def test_a_slow_camera_and_a_held_frame_of_a_file_are_no_stall(follower, scene):
    slow, file = Watcher(follower=follower), Watcher(follower=follower)
    assert [ids_in(slow, scene, 4 * n) for n in range(5)] == [[1, 2]] * 5
    assert [ids_in(file, Frame(scene, t), t) for t in (0, 0.1, 0.2, 9)] == [[1, 2]] * 4


def test_only_the_nearest_people_are_kept(follower, scene):
    everyone = Watcher(follower=follower).update(scene, 0).people
    kept = Watcher(load_settings(people={"most": 1}), follower).update(scene, 0).people
    assert kept.heads.tolist() == [everyone.heads[areas(everyone.heads).argmax()].tolist()]


def test_two_people_equally_near_do_not_take_turns():
    heads = as_boxes([[0, 0, 0.2, 0.2], [0.5, 0, 0.71, 0.21], [0, 0.5, 0.1, 0.6]])
    assert nearest(heads, 1) == nearest(heads, 1, [False, False, True]) == [1]
    assert nearest(heads, 1, [True, False, False]) == [0]
