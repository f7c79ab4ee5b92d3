"""The shipped models on real photos and clips that they never learnt from."""

from collections import defaultdict
from itertools import islice

import numpy as np
import pytest

from models.data.datasets import read_gaze, read_heads
from models.evaluation import baselines, heads, looks
from models.evaluation.crop_test import crop_pairs
from models.evaluation.gaze import run_cases, summarise
from realtime.attention.attention import Attention
from realtime.people.watcher import Watcher
from realtime.video.sources import open_source


@pytest.fixture(scope="module")
def dev(shared):
    return read_gaze(shared / "gaze" / "dev.json")


def watch(path, every=1):
    watcher, attention = Watcher(), Attention()
    results = map(watcher.update, islice(open_source(str(path)), 0, None, every))
    return [(result.time_s, attention.update(result)[0]) for result in results]


def test_the_centre_and_one_human_have_their_known_scores(dev):
    scores = summarise(run_cases(baselines.centre, dev))
    assert [scores["dist"], scores["min_dist"]] == pytest.approx([0.2985, 0.2319], abs=1e-4)
    assert scores["angle_deg"] == pytest.approx(48.5, abs=0.05)
    assert summarise(baselines.one_human(dev))["dist"] == pytest.approx(0.080, abs=0.001)


def test_gaze_beats_the_paper(follower, dev):
    scores = summarise(run_cases(follower.model, dev))
    assert scores["dist"] <= 0.185 and scores["angle_deg"] <= 24 and scores["auc"] >= 0.90


def test_a_cropped_target_mostly_ranks_as_out_of_frame(follower, dev):
    assert summarise(run_cases(follower.model, crop_pairs(dev)))["in_out_ap"] >= 0.75


@pytest.mark.parametrize(
    ("name", "key", "least"), [("heads", "ap50", 0.88), ("gaze", "recall", 0.85)]
)
def test_heads_are_found(follower, shared, name, key, least):
    photos, complete = read_heads(shared / name / "dev.json")
    findings = heads.run_photos(follower.detector, photos, follower.threshold)
    assert heads.summarise(findings, complete)[key] >= least


def test_two_people_keep_their_ids_and_look_toward_the_puppet(shared):
    frames = watch(shared / "videos" / "puppets.mp4", 2)
    assert {tuple(person.id for person in people) for _, people in frames} == {(1, 2)}
    leftward = [p.point[0] < (p.head[0] + p.head[2]) / 2 for _, people in frames for p in people]
    assert np.mean(leftward) > 0.9


@pytest.mark.parametrize("name", ["close-up.mp4", "webcam.mkv"])
def test_someone_facing_the_camera_looks_out_of_frame(shared, name):
    frames = watch(shared / "videos" / name, 5)
    assert np.mean([len(people) == 1 and people[0].in_frame < 0.5 for _, people in frames]) > 0.8


def test_a_wall_and_a_hand_are_nobody(shared):
    assert not any(people for _, people in watch(shared / "awkward" / "wall.mp4"))
    # A hand covers the woman until 0.4 s. Later, someone leans in at the right, in front of a man.
    frames = watch(shared / "videos" / "listening.mp4", 3)
    assert not any(people for time_s, people in frames if time_s < 0.4)
    heights = defaultdict(list)
    for person in (person for _, people in frames for person in people):
        heights[person.id].append(person.head[3] - person.head[1])
    assert not any(min(seen) < 0.35 and max(seen) > 0.7 for seen in heights.values())


def test_someone_with_long_hair_is_found_from_behind(shared):
    watcher = Watcher()
    frames = islice(open_source(str(shared / "videos" / "room.mp4"), from_s=95), 60)
    found = [len(watcher.update(frame).people.ids) for frame in frames]
    assert found[-30:] == [1] * 30


def test_most_targets_are_right_and_few_are_wrong(follower, shared):
    cases = read_gaze(shared / "looks" / "dev.json")
    scores = looks.summarise(list(looks.run_stills(follower, cases)))
    assert scores["right"] >= 0.6 and scores["wrong"] <= 0.25 and scores["out_ap"] >= 0.85
