import numpy as np
import pytest

from realtime.people.schedule import PAIR_S, GazeSchedule

PICTURE = np.zeros((32, 32, 3), np.uint8)


def steps(fps, interval_s=0.11, ids=lambda _frame: [1]):
    """Each frame's time, whether the detector runs on it, and the schedule's step."""
    schedule, detected_s = GazeSchedule(interval_s, pairs=True), -np.inf
    for frame in range(3 * fps):
        if detected := (time_s := frame / fps) - detected_s >= interval_s:
            detected_s = time_s
        yield time_s, detected, schedule.step(PICTURE, ids(frame), time_s, detected)


@pytest.mark.parametrize("fps", [10, 15, 24, 25, 30, 60])
def test_runs_are_close_enough_to_pair_and_take_both_ways_by_turns(fps):
    times, ways = zip(*((s, step.mirrored) for s, _, step in steps(fps) if step.runs), strict=True)
    assert np.diff(times).max() <= PAIR_S and np.diff(ways).all()


@pytest.mark.parametrize("fps", [24, 25, 30, 60])
def test_no_frame_after_the_first_bears_both_networks(fps):
    assert [time_s for time_s, detected, step in steps(fps) if detected and step.runs] == [0]


def test_nothing_rests_without_an_interval():
    assert all(step.runs and step.renews_scene for _, _, step in steps(30, interval_s=0))


def test_a_newcomer_is_read_at_once_in_a_fresh_scene():
    *_, step = list(steps(30, ids=lambda frame: [1, 2] if frame >= 8 else [1]))[8]
    assert step.runs and step.renews_scene
