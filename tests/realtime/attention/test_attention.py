"""Targets, looks and events, on cases worked out by hand."""

from itertools import pairwise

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
from realtime.attention.events import Events
from realtime.attention.regions import Region, read_regions, save_changes
from realtime.attention.targets import choose_targets
from realtime.settings import AttentionSettings
from realtime.types import FrameResult, People, Target
from realtime.ui.region_editor import RegionEditor

HEADS = [[0.15, 0.1, 0.25, 0.3], [0.75, 0.1, 0.85, 0.3]]
REGIONS = {
    "table": Region(box=[0.1, 0.6, 0.9, 1]),
    "cup": Region(polygon=[[0.25, 0.7], [0.35, 0.7], [0.3, 0.85]]),
}
FLAT = np.ones((32, 32), np.float32)


def seen(heatmap, in_frame=0.9, heads=HEADS):
    """As a store of version 1 has it."""
    count, heatmap = len(heads), heatmap / heatmap.sum()
    return People.without_choice(
        np.array([3, 7][:count]),
        as_boxes(heads),
        np.ones(count, np.float32),
        np.zeros((count, 2), np.float32),
        np.full(count, in_frame, np.float32),
        np.stack([heatmap] * count).astype(np.float32),
    )


def target_of(people, regions=REGIONS):
    return choose_targets(people, regions, AttentionSettings())[0]


@pytest.mark.parametrize(
    ("heatmap", "in_frame", "expected"),
    [
        (blob((0.8, 0.2)), 0.9, ("person", "7")),
        (blob((0.5, 0.3)), 0.9, ("other", None)),
        (blob((0.8, 0.2)), 0.2, ("out_of_frame", None)),
        (blob((0.8, 0.2)), 0.45, ("unsure", None)),  # a toss-up is not a look away
        (blob((0.8, 0.2)) + 2.5 * blob((0.5, 0.3)), 0.9, ("unsure", None)),
        (blob((0.2, 0.2)), 0.9, ("other", None)),  # nobody looks at their own head
        (blob((0.3, 0.76), 0.07), 0.9, ("region", "cup")),  # though the table holds more
        (blob((0.7, 0.8)), 0.9, ("region", "table")),
        (FLAT, 0.9, ("unsure", None)),
    ],
)
def test_targets_from_a_store_of_version_1(heatmap, in_frame, expected):
    assert target_of(seen(heatmap, in_frame))[:2] == expected


def chosen(heatmap, camera, out, elsewhere, person):
    """Id 3 has these probabilities, the last of which is for id 7."""
    old = seen(heatmap, 1 - camera - out)
    chances = [np.full(2, value, np.float32) for value in (camera, elsewhere)]
    on_heads = np.array([[0, person], [person, 0]], np.float32)
    predictions = Predictions(
        old.heatmaps, old.in_frame, old.points, np.zeros((2, 3)), *chances, on_heads
    )
    return People.of(old.ids, old.heads, old.scores, predictions)


@pytest.mark.parametrize(
    ("point", "chances", "expected"),
    [
        ((0.8, 0.2), (0.0, 0.1, 0.2, 0.7), ("person", "7", 0.7)),
        ((0.8, 0.2), (0.1, 0.6, 0.1, 0.2), ("out_of_frame", None, 0.6)),  # past the neighbour
        ((0.7, 0.8), (0.7, 0.2, 0.1, 0.0), ("camera", None, 0.7)),
        ((0.5, 0.3), (0.0, 0.1, 0.8, 0.1), ("other", None, 0.8)),
        ((0.5, 0.3), (0.3, 0.3, 0.2, 0.2), ("unsure", None, 0.0)),
        ((0.7, 0.8), (0.0, 0.1, 0.8, 0.1), ("region", "table", 0.9)),
        ((0.7, 0.8), (0.0, 0.3, 0.35, 0.35), ("region", "table", 0.7)),
        ((0.7, 0.8), (0.3, 0.3, 0.4, 0.0), ("unsure", None, 0.0)),
        ((0.7, 0.8), (0.0, 0.1, 0.2, 0.7), ("person", "7", 0.7)),
    ],
)
def test_the_likeliest_target_is_named_and_regions_go_by_the_heatmap(point, chances, expected):
    target = target_of(chosen(blob(point, 0.03), *chances))
    assert target[:2] == expected[:2] and target[2] == pytest.approx(expected[2], abs=0.01)


@given(st.integers(0, 1000), st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_merging_and_ignoring_ids_keeps_all_probability(seed, becomes):
    chances = np.random.default_rng(seed).dirichlet(np.ones(5), 4).astype(np.float32)
    on_heads, blank = chances[:, 1:] * (1 - np.eye(4, dtype="f")), np.zeros(4, np.float32)
    predictions = Predictions(*[blank] * 5, chances[:, 0], on_heads)
    before = People.of([1, 2, 3, 4], blank, blank, predictions)
    after = before.renumbered(np.array([0, *becomes]))
    totals = [people.elsewhere + people.on_watched.sum(1) for people in (before, after)]
    assert totals[1] == pytest.approx(totals[0], abs=1e-6)
    first, second = after.watched.T
    assert (after.on_watched[:, 0] >= after.on_watched[:, 1]).all()
    assert ((after.watched > 0) == (after.on_watched > 0)).all()
    assert ((first == 0) | ((first != second) & (first != after.ids))).all()


def test_the_probability_is_the_mass_times_in_frame():
    heatmap = blob((0.7, 0.8), 0.02) * 4 + blob((0.5, 0.3), 0.02)
    assert target_of(seen(heatmap, 0.9)).probability == pytest.approx(0.8 * 0.9, abs=0.01)


def test_a_flat_heatmap_does_not_pick_a_large_region_or_head():
    assert target_of(seen(FLAT, heads=[[0, 0, 0.1, 0.1], [0.3, 0, 1, 1]]), {}).kind == "unsure"
    assert target_of(seen(FLAT), {"wall": Region(box=[0, 0, 0.85, 1])}).kind == "unsure"


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1), st.floats(0, 1)), max_size=6))
def test_many_frames_at_once_give_what_each_gives_alone(frames):
    parts = [seen(blob(p), heads=HEADS[:n]) if n else People.nobody() for n, *p in frames]
    alone = [t for part in parts for t in choose_targets(part, REGIONS, AttentionSettings())]
    counts = [count for count, *_ in frames]
    together = choose_targets(People.joined(parts), REGIONS, AttentionSettings(), counts)
    assert [t[:2] for t in together] == [t[:2] for t in alone]
    assert [t[2] for t in together] == pytest.approx([t[2] for t in alone], abs=1e-5)


def play(*scripts):
    """A letter per tenth of a second: a region, a person's digit, o(ther), ? or - for unseen."""
    events, found = Events(AttentionSettings(min_look_s=0.3, max_gap_s=0.2), 1.0), []
    for frame, letters in enumerate(zip(*scripts, strict=True)):
        targets = {}
        for number, letter in enumerate(letters, 1):
            kind = {"?": "unsure", "o": "other"}.get(letter)
            aim = (kind, None) if kind else ("person" if letter.isdigit() else "region", letter)
            targets |= {number: Target(*aim, 0.5)} if letter != "-" else {}
        found += events.update(frame / 10, (frame + 1) / 10, targets)
    return found + events.finish()


def brief(events, kind):
    return [
        (*e.people, e.target and e.target.name, round(e.start_s, 3), round(e.duration_s, 3))
        for e in events
        if e.kind == kind
    ]


@pytest.mark.parametrize(
    ("script", "looks", "reasons"),
    [
        ("AA????", [], []),
        ("AAA", [("A", 0, 0.3)], ["stopped"]),
        ("AAAooAA--A", [("A", 0, 1.0)], ["stopped"]),
        ("AAA???AAA", [("A", 0, 0.3), ("A", 0.6, 0.3)], ["missing", "stopped"]),
        ("AAA-----", [("A", 0, 0.3)], ["missing"]),
        ("AAABBBB", [("A", 0, 0.3), ("B", 0.3, 0.4)], ["shifted", "stopped"]),
        ("AAABCD?", [("A", 0, 0.3)], ["shifted"]),
        ("?A?A?A", [("A", 0.1, 0.5)], ["stopped"]),
    ],
)
def test_targets_become_looks_by_their_length_and_gaps(script, looks, reasons):
    events = play(script)
    assert brief(events, "look_end") == [(1, *look) for look in looks]
    assert [event.reason for event in events if event.kind == "look_end"] == reasons


def test_a_person_appears_once_and_is_lost_after_the_memory():
    events = play("o" * 5 + "-" * 5 + "o" * 2 + "-" * 12, "oo" + "-" * 22)
    assert brief(events, "person_appeared") == [(1, None, 0, 0.3)]
    assert brief(events, "person_lost") == [(1, None, 0, 1.2)]


def test_mutual_gaze_and_joint_attention_are_the_overlap_of_two_looks():
    events = play("222222AAAAAAAooo", "oo111111AAAAAAAA")
    assert brief(events, "mutual_gaze_end") == [(1, 2, None, 0.2, 0.4)]
    assert brief(events, "joint_attention_end") == [(1, 2, "A", 0.8, 0.5)]


def test_a_short_overlap_or_a_nameless_target_is_not_joint_attention():
    kinds = {event.kind for event in play("AAAAAooooo", "???AAAoooo")}
    assert kinds == {"person_appeared", "look_start", "look_end"}


def test_following_needs_a_look_at_the_leader_and_gives_the_delay():
    leader = "1111AAAAAAAAAAAA"
    assert brief(play("22222222oooAAAAA", leader), "gaze_follow") == [(1, 2, "A", 0.4, 0.7)]
    assert not brief(play("oooooooooooAAAAA", leader), "gaze_follow")
    assert not brief(play("22222222BBBAAAAA", leader), "gaze_follow")
    assert not brief(play("2222" + "o" * 25 + "AAA", "A" * 32), "gaze_follow")


@given(st.lists(st.tuples(st.sampled_from("AB2o?-"), st.sampled_from("AB1o?-"), st.integers(1, 6))))
def test_every_start_has_its_end_and_one_persons_looks_never_overlap(runs):
    events = play(*("".join(run[side] * run[2] for run in runs) for side in (0, 1)))
    for kind in ("look", "mutual_gaze", "joint_attention"):
        starts, ends = brief(events, f"{kind}_start"), brief(events, f"{kind}_end")
        assert sorted(map(str, (s[:-1] for s in starts))) == sorted(
            map(str, (e[:-1] for e in ends))
        )
        assert all(end[-1] >= 0.3 for end in ends)
    own = [look[2:] for look in brief(events, "look_end") if look[0] == 1]
    assert all(a[0] + a[1] <= b[0] + 1e-6 for a, b in pairwise(own))


def test_live_a_stall_is_not_counted_as_looking():
    attention, people = Attention(), seen(blob((0.8, 0.2)))
    for time_s in [*np.arange(10) / 25, 9.0]:
        found, events = attention.update(FrameResult(people, time_s, (640, 360)))
        if time_s == 0.36:
            assert found[0].look == ("person", "7", pytest.approx(0.4))
    assert found[0].look is None
    assert brief(events, "look_end")[0] == (3, "7", 0, 0.4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[regions.a]\nbox = [10, 20, 300, 400]", "regions.a.box.0: 10 is not from -1 to 2"),
        ("[regions.a]\nbox = [0.5, 0, 0.2, 1]", "x1 < x2"),
        ("[regions.a]\npolygon = [[0, 0], [1, 1]]", "at least 3"),
        ("[regions.a]", "either box"),
        ("[regions.a]\nBox = [0, 0, 1, 1]", "regions.a.Box is not .* box"),
        ("[region.a]\nbox = [0, 0, 1, 1]", "did you mean regions"),
        ('[regions."a\\n"]\nbox = [0, 0, 1, 1]', "a name is"),
    ],
)
def test_mistakes_in_regions_are_named(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(GazelineError, match=f"(?s)r.toml: .*{message}"):
        read_regions(tmp_path / "r.toml")


def test_what_is_drawn_is_saved_beside_the_users_comments(tmp_path):
    path = tmp_path / "r.toml"
    path.write_text("# by Ann\n[regions.old]\nbox = [0, 0, 0.2, 0.2]\n")
    editor = RegionEditor(read_regions(path))
    editor.draw(np.zeros((100, 200, 3), np.uint8))
    assert not editor.on_key(ord("q"))
    down, up = cv2.EVENT_LBUTTONDOWN, cv2.EVENT_LBUTTONUP
    clicks = [(event, *place) for place in [(0, 50), (50, 50), (0, 999)] for event in (down, up)]
    for mouse, keys in [([(down, 150, 80), (up, 100, 40)], "q.x\b1\r"), (clicks, "=1+1\r")]:
        for event in mouse:
            editor.on_mouse(*event)
        assert all(editor.on_key(ord(key)) for key in keys)
    editor.on_mouse(cv2.EVENT_RBUTTONDOWN, 5, 5)
    save_changes(path, editor.take_changes())
    assert path.read_text().startswith("# by Ann")
    assert read_regions(path) == {
        "q.1": Region(box=[0.5, 0.4, 0.75, 0.8]),
        "=1+1": Region(polygon=[[0, 0.5], [0.25, 0.5], [0, 1]]),
    }
