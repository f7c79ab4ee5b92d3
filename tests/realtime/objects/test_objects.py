"""Tracking objects: the logic through a stand-in network, and the real one where it is at hand."""

import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from helpers import with_toy, write_video

from models import GazelineError
from models.common.boxes import as_boxes, centres, iou, sizes
from models.inference.objects import ObjectModel
from realtime.attention.regions import Keyframe, Region
from realtime.objects import file_tracks
from realtime.objects.exemplars import Exemplars
from realtime.objects.file_tracks import FileTracker
from realtime.objects.tracker import ObjectTracker, shared_model
from realtime.types import Frame
from realtime.video.sources import open_source

FPS = 25
TABLE = np.full((270, 480, 3), (150, 140, 130), np.uint8)
SKIN, RED = (130, 160, 210), (40, 40, 200)
NO_HEADS = as_boxes([])


def film(places):
    """Pictures and true boxes of a toy at each of `places`. At None, it is not there."""
    shots = [with_toy(TABLE, place) if place else (TABLE, None) for place in places]
    return [image for image, _ in shots], [box for _, box in shots]


def path(start, end, count):
    return [tuple(place) for place in np.linspace(start, end, count)]


def follow(images, box, heads=NO_HEADS):
    tracker = ObjectTracker({"toy": Region(box=list(box), track=True)})
    return [tracker.update(Frame(i), n / FPS, heads).get("toy") for n, i in enumerate(images)]


def verdicts(found, truth):
    """A letter per frame: `.` on the object, `-` not visible, `X` on something else."""
    pairs = zip(found, truth, strict=True)
    return "".join(
        "-"
        if box is None or np.isnan(box[0])
        else "X."[bool(true is not None and iou(as_boxes(box), as_boxes(true))[0, 0] >= 0.3)]
        for box, true in pairs
    )


def test_an_object_is_followed_lost_and_found_again_elsewhere(toy_tracker):
    places = path((0.2, 0.5), (0.4, 0.3), 15) + [None] * 25 + path((0.8, 0.7), (0.7, 0.7), 15)
    images, truth = film(places)
    said = verdicts(follow(images, truth[0]), truth)
    assert said[:40] == "." * 15 + "-" * 25 and "X" not in said and said.endswith("." * 8)


def test_it_does_not_stay_with_the_hand_that_covers_it(toy_tracker):
    images, truth = film([(0.3, 0.5)] * 30)
    hands = path((0.5, 0.5), (0.3, 0.5), 10) + [(0.3, 0.5)] * 10 + path((0.3, 0.5), (0.7, 0.5), 10)
    images = [with_toy(image, hand, SKIN)[0] for image, hand in zip(images, hands, strict=True)]
    said = verdicts(follow(images, truth[0]), truth)
    assert "X" not in said and said[9:21] == "-" * 12 and said.endswith("...")


def test_its_twin_does_not_take_its_place(toy_tracker):
    images, truth = film([(0.2, 0.5)] * 5 + [None] * 40)
    images = [with_toy(image, (0.8, 0.5))[0] for image in images]
    assert verdicts(follow(images, truth[0]), truth) == "." * 5 + "-" * 40


def test_a_still_object_costs_no_run_of_the_network(toy_tracker, monkeypatch):
    runs, run = [], ObjectModel.__call__
    monkeypatch.setattr(ObjectModel, "__call__", lambda *given: runs.append(1) or run(*given))
    images, truth = film([(0.5, 0.5)] * 30)
    assert verdicts(follow(images, truth[0]), truth) == "." * 30 and len(runs) <= 3


def test_with_no_time_to_spare_objects_take_turns(toy_tracker):
    image, green = with_toy(TABLE, (0.2, 0.5))
    image, red = with_toy(image, (0.7, 0.5), RED)
    regions = {"green": Region(box=green, track=True), "red": Region(box=red, track=True)}
    tracker = ObjectTracker(regions, budget_s=0)
    assert [len(tracker.update(Frame(image), n / FPS, NO_HEADS)) for n in range(3)] == [1, 2, 2]
    tracker.regions = {"red": regions["red"]}
    assert list(tracker.update(Frame(image), 1, NO_HEADS)) == ["red"]


def test_a_box_is_right_when_it_arrives_or_in_a_file_at_its_time():
    later = [Keyframe(at_s=2, box=[0.5, 0.5, 0.6, 0.6])]
    regions = {"toy": Region(box=[0.1, 0.1, 0.2, 0.2], track=True, at_s=1, keyframes=later)}

    def lefts(times_s):
        exemplars = Exemplars()
        cut = [exemplars.update(regions, Frame(TABLE, time_s)).get("toy") for time_s in times_s]
        return [exemplar and exemplar.anchor.box[0] for exemplar in cut]

    assert lefts([None] * 3) == [0.1] * 3
    assert lefts([0, 1, 1.5, 2.02, 0, 1.01]) == [None, 0.1, 0.1, 0.5, 0.5, 0.1]


def tracked_in_a_file(tmp_path, images, region):
    clip = str(write_video(tmp_path / "a.mp4", images))
    tracker = FileTracker(lambda s: open_source(clip, from_s=s), np.arange(len(images)) / FPS)
    return tracker.track({"toy": region})["toy"]


def test_a_file_is_tracked_both_ways(toy_tracker, tmp_path, monkeypatch):
    monkeypatch.setattr(file_tracks, "BACKWARD_BYTES", 7 * TABLE.nbytes)
    images, truth = film([None] * 5 + path((0.2, 0.3), (0.8, 0.7), 40))
    boxes = tracked_in_a_file(tmp_path, images, Region(box=truth[30], track=True, at_s=30 / FPS))
    assert verdicts(boxes, truth) == "-" * 5 + "." * 40
    assert boxes[30] == pytest.approx(truth[30])
    with pytest.raises(GazelineError, match=r"toy has a box at 1200 s.* ends at 1\.8 s"):
        tracked_in_a_file(tmp_path, images, Region(box=truth[30], track=True, at_s=1200))


def test_a_keyframe_puts_a_track_right(toy_tracker, tmp_path):
    """The toy is swapped for its twin, and turns up elsewhere."""
    images, truth = film([(0.2, 0.5)] * 8 + [(0.8, 0.5)] * 32)
    images = [with_toy(image, (0.2, 0.5))[0] for image in images]
    region = Region(box=truth[0], track=True)
    assert verdicts(tracked_in_a_file(tmp_path, images, region), truth).endswith("X" * 32)
    corrected = region.with_box(35 / FPS, truth[35])
    assert verdicts(tracked_in_a_file(tmp_path, images, corrected), truth) == "." * 40


def test_a_missing_or_wrong_network_is_named(monkeypatch, follower, tmp_path):
    monkeypatch.setenv("GAZELINE_OBJECT_TRACKER", str(tmp_path / "gone.onnx"))
    with pytest.raises(GazelineError, match=r"GAZELINE_OBJECT_TRACKER names .*gone"):
        ObjectModel()
    monkeypatch.setenv("GAZELINE_OBJECT_TRACKER", str(follower.detector.session.model.path))
    with pytest.raises(GazelineError, match="not OpenCV's VitTrack"):
        ObjectModel()


def test_the_real_network_leaves_a_puppet_that_a_face_hides_and_finds_it_again(shared, monkeypatch):
    monkeypatch.setenv("GAZELINE_OBJECT_TRACKER", str(shared / "teachers" / "vitTracker.onnx"))
    shared_model.cache_clear()
    with closing(
        open_source(str(shared / "videos" / "puppets.mp4"), most_pixels=640 * 360)
    ) as clip:
        images = [frame.image for frame in clip]
    truth = follow(images, [0.167, 0.812, 0.25, 1])
    assert None not in truth and centres(as_boxes(truth[-1]))[0] == pytest.approx(
        (0.2, 0.9), abs=0.06
    )
    face = images[0][75:185, 230:330].copy()
    for index in range(20, 50):
        box = as_boxes(truth[index])[0] * (640, 360, 640, 360)
        corners = np.r_[centres(box) - 0.62 * sizes(box), centres(box) + 0.62 * sizes(box)]
        x1, y1, x2, y2 = corners.clip(0, (640, 360, 640, 360)).astype(int)
        images[index][y1:y2, x1:x2], truth[index] = cv2.resize(face, (x2 - x1, y2 - y1)), None
    said = verdicts(follow(images, truth[0]), truth)
    shared_model.cache_clear()
    assert said[20:50] == "-" * 30 and said[75:].count(".") > 0.95 * len(said[75:])


def test_objects_rest_on_a_late_live_frame_but_never_on_two(toy_tracker):
    image, box = with_toy(TABLE, (0.2, 0.5))
    tracker = ObjectTracker({"toy": Region(box=box, track=True)}, budget_s=0.01)
    late = Frame(image, capture_time_s=time.perf_counter() - 1)
    assert [list(tracker.update(late, n / FPS, NO_HEADS)) for n in range(2)] == [[], ["toy"]]
