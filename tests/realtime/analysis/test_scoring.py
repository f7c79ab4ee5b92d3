"""Looking times, users' tables and agreement, on stored results whose truth is known."""

import numpy as np
import pympi
import pytest
from helpers import blob

from models import GazelineError
from realtime.analysis import store
from realtime.analysis.agreement import agree
from realtime.analysis.elan import Annotation, read_elan, write_elan
from realtime.analysis.names import Names
from realtime.analysis.outputs import Outputs
from realtime.analysis.scoring import score
from realtime.analysis.summary import summarise
from realtime.analysis.trials import Trial, read_trials
from realtime.attention.regions import Region
from realtime.settings import Settings
from realtime.types import FrameResult, People

REGIONS = {"toy": Region(box=[0.4, 0.7, 0.6, 0.9]), "door": Region(box=[0, 0.6, 0.1, 1])}
LEFT, RIGHT = [0.1, 0.1, 0.2, 0.3], [0.8, 0.1, 0.9, 0.3]


def person(number, head, point, watched=0):
    heatmap = blob(point) / blob(point).sum()
    values = head, 1, point, 0.9, heatmap, (1, 0, 0), 0.02, 0.1 if watched else 0.9
    columns = (np.array([value], np.float32) for value in values)
    choice = np.array([[watched, 0]]), np.array([[0.8 * bool(watched), 0]], np.float32)
    return People(np.array([number]), *columns, *choice)


@pytest.fixture
def scored(tmp_path):
    """60 s. The left one looks at the toy, is hidden from 20 to 30 s, and comes back as id 3."""

    def frame(n):
        left = [person(1, LEFT, (0.5, 0.8))] if n < 500 else []
        left += [person(3, LEFT, (0.85, 0.2), 2)] if n >= 750 else []
        right = person(2, RIGHT, (0.5, 0.8)) if n < 1000 else person(2, RIGHT, (0.15, 0.2), 3)
        people = [*left, right]
        return FrameResult(People.joined(people), n / 25, (640, 360), (n + 1) / 25)

    path = tmp_path / store.NAME
    store.write_store(path, map(frame, range(1500)), {})

    def run(people, trials=(("all", 0, 60),)):
        (tmp_path / "people.toml").write_text(people)
        names = Names(tmp_path / "people.toml", store.read_info(path)["people"])
        chunks, trials = names.applied(store.read_chunks(path)), [Trial(*t) for t in trials]
        result = score(chunks, names.labels, REGIONS, trials, Settings(), tmp_path / "frames.csv")
        rows = summarise(result, REGIONS, names.named)
        return result, {(r.trial, r.person, r.target or r.target_kind): r[4:] for r in rows}

    return run


def test_merged_ids_are_one_person_as_looker_and_as_target(scored):
    result, summary = scored("[people]\nchild = [1, 3]\nparent = 2")
    assert [(*look[:3:2], *look[3:]) for look in result.looks] == [
        ("child", "toy", 0, 20, "missing"),
        ("parent", "toy", 0, 40, "shifted"),
        ("child", "parent", 30, 60, "stopped"),
        ("parent", "child", 40, 60, "stopped"),
    ]
    assert [(e.kind, *e[-2:]) for e in result.episodes] == [
        ("joint_attention", 0, 20),
        ("mutual_gaze", 40, 60),
    ]
    assert summary["all", "child", "toy"] == pytest.approx((20, 1, 0, 0.4, 500, 50, 1 / 6))
    assert summary["all", "child", "door"] == pytest.approx((0, 0, None, 0, 0, 50, 1 / 6))


def test_trials_cut_looks_and_missing_data_is_not_zero(scored):
    trials = [("a", 15, 35), ("hidden", 22, 28), ("past the end", 55, 65)]
    _, summary = scored("[people]\nchild = [1, 3]", trials)
    assert summary["a", "child", "2"] == pytest.approx((5, 1, 15, 0.5, 125, 10, 0.5))
    assert summary["hidden", "child", "toy"] == (None, None, None, None, 0, 0, 1)
    assert summary["past the end", "child", "2"][-1] == 0.5


def test_an_ignored_id_neither_looks_nor_is_looked_at(scored):
    result, _ = scored("ignore = [2]")
    assert [look[:2] for look in result.looks] == [("1", "region"), ("3", "other")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[people]\na = [1, 2]", "seen together"),
        ("[people]\na = 9", "id 9 is not in this input"),
        ("[people]\na = 1\nb = 1", "id 1 is listed twice"),
        ("[people]\n2 = 1", "same as another person's id"),
    ],
)
def test_wrong_names_are_refused(scored, text, message):
    with pytest.raises(GazelineError, match=message):
        scored(text)


@pytest.mark.parametrize(
    "text",
    [
        "input,trial,start_s,end_s\nzoë,play,1.5,75",
        "\ufeffStudy 3\r\n\r\nVideo;Trial;Start (s);End (s);Note\r\nZOË.MP4;play;1,5;1:15\r\n;;",
        "trial\tstart\tend\nplay\t0:00:01.500\t75",
    ],
)
def test_trials_as_users_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    trials = read_trials(tmp_path / "t.csv", {"s1": tmp_path / "Zoë.mp4"})
    assert trials == {"s1": [("play", 1.5, 75)]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,t,1,5,2,5", "more cells"),
        ('a,t,"1,500",2000', "two ways"),
        ("a,t,5,1", "after start_s"),
        ("a,t,nan,1", "not a time"),
        ("video,t,0,1", "any of a, b"),
    ],
)
def test_unclear_trials_are_refused_by_line(tmp_path, row, message):
    (tmp_path / "t.csv").write_text(f"input,trial,start_s,end_s\n{row}")
    with pytest.raises(GazelineError, match=f"line 2: .*{message}"):
        read_trials(tmp_path / "t.csv", {name: tmp_path / name / "video.mp4" for name in "ab"})


def test_elan_files_go_both_ways_with_an_independent_library(tmp_path):
    ours = [Annotation("<b>", "=1+1 & é", 0.04, 1.0), Annotation("<b>", "x", 1.0, 1.0002)]
    write_elan(tmp_path / "a.eaf", ours, tmp_path / "my clip.mp4", "settings")
    document = pympi.Eaf(str(tmp_path / "a.eaf"))
    assert document.get_annotation_data_for_tier("<b>") == [(40, 1000, "=1+1 & é")]
    document.constraints["Symbolic_Association"] = ""
    document.add_linguistic_type("note", "Symbolic_Association", False)
    document.add_tier("second", "note", "<b>")
    document.add_ref_annotation("second", "<b>", 500, "toy")
    document.to_file(str(tmp_path / "b.eaf"))
    assert list(read_elan(tmp_path / "b.eaf")) == [ours[0], ("second", "toy", 0.04, 1.0)]


def test_kappa_on_a_case_worked_out_by_hand(tmp_path):
    Outputs(tmp_path).save(key="k", people=["Child"])
    found = ["region,toy,0,20", "other,,20,25", "region,toy,25,35", "out_of_frame,,35,50"]
    lines = ["person,target_kind,target,start_s,end_s", *(f"Child,{row}" for row in found)]
    (tmp_path / "looks.csv").write_text("\n".join(lines))
    coding = tmp_path / "mine.csv"
    coding.write_text("person;target;start;end\nchild;Toy;0;25\nchild;away;30;60\nnotes;x;0;1")
    renames = {"other": "away", "out_of_frame": "away"}
    _, together, others = agree(tmp_path, coding, renames, blank="away")
    assert together.seconds.tolist() == [[15, 10, 10], [5, 20, 0]] and others == ["notes"]
    assert (together.observed, together.kappa) == pytest.approx((0.7, 0.4))
    assert agree(tmp_path, coding, renames)[1].seconds.tolist() == [[15, 5, 10], [5, 20, 0]]
    coding.write_text("person,target,start,end\nkid,toy,0,1")
    with pytest.raises(GazelineError, match=r"codes kid, but the people in .* are Child"):
        agree(tmp_path, coding, {})
