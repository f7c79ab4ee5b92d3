"""Regions that move or lie beyond an edge: their file, their editor and their looks."""

import cv2
import numpy as np
import pytest
from helpers import blob
from hypothesis import given
from hypothesis import strategies as st

from models import GazelineError
from models.common.boxes import as_boxes
from models.looks import Predictions
from realtime.attention.attention import Attention
from realtime.attention.regions import Region, as_fields, read_regions, save_changes
from realtime.types import FrameResult, People
from realtime.ui.region_editor import RegionEditor

SIZE = (1280, 720)
TOY = [0.30, 0.60, 0.34, 0.68]
TEACHER, SCREEN = Region(box=[1, 0, 1.8, 1]), Region(box=[0.2, 1.2, 0.8, 2])


def looker(point=(0.5, 0.5), direction=(0, 0, -1), in_frame=0.9, at_camera=0.0):
    """One person, whose head is in the middle of the upper half."""
    heatmap = (blob(point) / blob(point).sum())[None].astype(np.float32)
    inside, lens = np.float32([in_frame]), np.float32([at_camera])
    sight = np.float32([direction]) / np.linalg.norm(direction)
    found = Predictions(heatmap, inside, np.float32([point]), sight, lens, inside, np.zeros((1, 1)))
    return People.of([1], as_boxes([0.42, 0.1, 0.58, 0.4]), np.ones(1, np.float32), found)


def target(regions, people, media_time_s=None, attention=None, **objects):
    attention = attention or Attention()
    attention.regions = regions
    result = FrameResult(people, 0, SIZE, media_time_s=media_time_s, objects=objects)
    kind, name, _ = attention.update(result)[0][0].target
    return name or kind


def test_a_tracked_region_takes_looks_where_its_object_is_and_none_while_it_is_hidden():
    regions, there = {"toy": Region(box=TOY, track=True)}, (0.7, 0.7, 0.74, 0.78)
    assert target(regions, looker((0.72, 0.74)), toy=there) == "toy"
    assert target(regions, looker((0.32, 0.64)), toy=there) == "other"
    assert target(regions, looker((0.32, 0.64))) == "other"


def test_a_look_at_the_hand_counts_for_a_thing_that_moves():
    on_the_hand, fixed = looker((0.44, 0.68)), {"toy": Region(box=TOY)}
    assert target({"toy": Region(box=TOY, track=True)}, on_the_hand, toy=TOY) == "toy"
    attention = Attention()
    assert target(fixed, on_the_hand, attention=attention) == "other"
    moved = {"toy": Region(box=[edge + 0.001 for edge in TOY])}
    assert target(moved, on_the_hand, attention=attention) == "toy"
    assert target(moved, looker((0.7, 0.68)), attention=attention) == "other"


def test_a_thing_that_moves_settles_a_toss_up_but_overrules_no_call():
    tracked, at_it = {"toy": Region(box=TOY, track=True)}, (0.32, 0.64)
    toss_up = looker(at_it, in_frame=0.35, at_camera=0.3)
    assert [target(r, toss_up, toy=TOY) for r in (tracked, {"toy": Region(box=TOY)})] == [
        "toy",
        "unsure",
    ]
    assert target(tracked, looker(at_it, in_frame=0.4), toy=TOY) == "out_of_frame"


def test_without_track_a_region_moves_straight_between_its_keyframes():
    keyframes = [{"at_s": 5.0, "box": [0.8, 0.6, 0.9, 0.7]}]
    regions = {"car": Region(box=[0.0, 0.6, 0.1, 0.7], at_s=1.0, keyframes=keyframes)}
    assert regions["car"].boxes_at([0, 3, 9])[:, 0] == pytest.approx([0, 0.4, 0.8])
    middle = looker((0.45, 0.65))
    assert [target(regions, middle, time_s) for time_s in (0, 3, None)] == ["other", "car", "other"]


@pytest.mark.parametrize(
    ("direction", "expected"),
    [
        ((1, 0, 0), "teacher"),
        ((0.5, 0.1, -0.8), "teacher"),
        ((0, 1, -0.3), "screen"),
        ((-1, 0, 0), "out_of_frame"),
        ((0, -1, 0), "out_of_frame"),
        ((0.1, 0, -1), "out_of_frame"),  # just past the lens
    ],
)
def test_a_region_beyond_an_edge_takes_the_looks_that_point_to_it(direction, expected):
    regions = {"teacher": TEACHER, "screen": SCREEN}
    assert target(regions, looker(direction=direction, in_frame=0.1)) == expected


def test_it_takes_no_other_looks():
    regions, right = {"teacher": TEACHER}, (1, 0, 0)
    assert target(regions, looker((0.99, 0.5), right)) == "other"
    assert target(regions, looker(direction=right, in_frame=0.1, at_camera=0.8)) == "camera"
    generous = {"shelf": Region(box=[0.8, 0, 1.02, 1])}
    assert target(generous, looker(direction=right, in_frame=0.1)) == "out_of_frame"
    assert target(generous, looker((0.9, 0.5), right)) == "shelf"


@given(st.floats(0, 2 * np.pi))
def test_of_boxes_all_around_the_one_on_the_line_of_sight_wins(angle):
    def box_at(angle):
        x, y = np.add((0.5, 0.25), 1.2 * np.array([np.cos(angle) * 9 / 16, np.sin(angle)])).tolist()
        return Region(box=[x - 0.04, y - 0.04, x + 0.04, y + 0.04])

    regions = {str(step): box_at(angle + step * 0.25) for step in (-1, 0, 1)}
    people = looker(direction=(np.cos(angle), np.sin(angle), 0.3), in_frame=0.1)
    is_beyond = np.abs(np.subtract(regions["0"].box, 0.5)).max() > 0.6
    assert target(regions, people) == "0" or not is_beyond


def regions_of(tmp_path, text):
    (tmp_path / "r.toml").write_text(text, "utf-8")
    return read_regions(tmp_path / "r.toml")


def test_moving_regions_are_saved_as_they_are_read_and_fixed_ones_as_before(tmp_path):
    regions = regions_of(
        tmp_path,
        "[regions.toy]\nbox = [0.2, 0.5, 0.3, 0.7]\ntrack = true\nat_s = 2\n"
        "[[regions.toy.keyframes]]\nat_s = 9.5\nbox = [0.6, 0.4, 0.7, 0.6]\n"
        "[regions.teacher]\nbox = [1, 0, 1.8, 1]",
    )
    save_changes(tmp_path / "again.toml", regions)
    assert read_regions(tmp_path / "again.toml") == regions
    assert as_fields(regions)["teacher"] == {"box": [1, 0, 1.8, 1]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[regions.Würfel]\nbox = [0, 0, 1, 1]", r'in quotes: \[regions."Würfel"\]'),
        ("[[regions.toy shelf.keyframes]]", r'in quotes: \[\[regions."toy shelf".keyframes\]\]'),
        ("[regions]\nWürfel = {box = [0, 0, 1, 1]}", 'in quotes: "Würfel" ='),
        ("[regions.a]\npolygon = [[0, 0], [1, 0], [1, 1]]\ntrack = true", "need a box"),
        ("[regions.a]\nbox = [1, 0, 2, 1]\ntrack = true", "must hold a part of the picture"),
        ("[regions.a]\nbox = [0, 0, 1, 1]\ntrak = true", r"did you mean track\?"),
        (
            "[regions.a]\nbox = [0, 0, 1, 1]\nkeyframes = [{at_s = 0, box = [0, 0, 1, 1]}]",
            "two boxes",
        ),
        (
            "".join(f"[regions.r{n}]\nbox = [0, 0, 1, 1]\ntrack = true\n" for n in range(21)),
            "At most 20",
        ),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(GazelineError, match=message):
        regions_of(tmp_path, text)


def test_tab_tracks_a_drawn_box_and_drawing_it_again_adds_a_keyframe():
    editor = RegionEditor({})
    editor.adds_keyframes = True
    editor.draw(np.zeros((100, 100, 3), np.uint8))
    for editor.at_s, left, keys in ((2.0, 10, "Toy\t\r"), (9.5, 60, "Toy\r")):
        editor.on_mouse(cv2.EVENT_LBUTTONDOWN, left, 50)
        editor.on_mouse(cv2.EVENT_LBUTTONUP, left + 10, 70)
        assert all(editor.on_key(ord(key)) for key in keys)
    keyframes = [{"at_s": 9.5, "box": [0.6, 0.5, 0.7, 0.7]}]
    expected = {"box": [0.1, 0.5, 0.2, 0.7], "track": True, "at_s": 2, "keyframes": keyframes}
    assert as_fields(editor.take_changes()) == {"Toy": expected}
