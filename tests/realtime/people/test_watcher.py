"""`Watcher` and its results, on the shipped weights."""

import time
from copy import copy

import cv2
import numpy as np
import pytest

from models import GazelineError
from realtime.attention.attention import Attention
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
