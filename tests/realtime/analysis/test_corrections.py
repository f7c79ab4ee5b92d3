"""Corrections: how they come in, where they reach, and that they stay with their people."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import (
    LEFT,
    RIGHT,
    contents,
    frames,
    looks_in,
    make_study,
    notes_of,
    person,
    rows,
    summary_of,
)

from models import GazelineError
from models.evaluation.study import read_answers
from realtime.analysis.batch import analyze
from realtime.analysis.correct import correct
from realtime.analysis.corrections import Correction, anchored, timelines_of
from realtime.analysis.looks import episodes_of
from realtime.analysis.matching import with_earlier_ids
from realtime.analysis.names import PeopleFile
from realtime.analysis.store import ResultChunk
from realtime.analysis.study import Study

MARKED = "person", "target", "start_s", "end_s", "corrected"


def take(study, text, name="a", **options):
    (study.parent / "mine.csv").write_text(text)
    return correct(study / name, [study.parent / "mine.csv"], **options)


def edit(path, *changes):
    """As ELAN would: remove the annotation at a time, or add one."""
    document = pympi.Eaf(str(path))
    for tier, *rest in changes:
        (document.remove_annotation if len(rest) == 1 else document.add_annotation)(tier, *rest)
    document.to_file(str(path))


def test_a_correction_reaches_every_output_also_where_nobody_was_seen(study):
    table = "person,target,start,end\nChild,parent,5,5.1\nchild,toy,18,25\nparent,unsure,50,55"
    assert take(study, table) == (3, {})
    assert looks_in(study / "a", *MARKED) == [
        "child toy 0 5 0",
        "parent toy 0 40 0",
        "child parent 5 5.1 1",
        "child toy 5.1 25 1",
        "child parent 30 60 0",
        "parent child 40 50 0",
        "parent child 55 60 0",
    ]
    events = [r for r in rows(study / "events.csv") if r["input"] == "a"]
    assert [(r["kind"][:5], r["start_s"], r["end_s"]) for r in events] == [
        ("joint", "0", "5"),
        ("gaze_", "5", "5.1"),
        ("joint", "5.1", "25"),
        ("mutua", "40", "50"),
        ("mutua", "55", "60"),
    ]
    assert summary_of(study / "a", "dwell_s")["all", "child", "toy"] == 24.9
    assert summary_of(study / "a", "unsure_share")["all", "parent", "toy"] == 0.0833
    frame = [row for row in rows(study / "a/frames.csv") if row["time_s"] == "5.0"]
    assert [(row["target"], row["corrected"]) for row in frame] == [("parent", "1"), ("toy", "0")]
    tier = pympi.Eaf(str(study / "a/looks.eaf")).get_annotation_data_for_tier("child")
    assert (5000, 5100, "parent") in tier
    assert "parent (corrected)" in (study / "a/report.html").read_text("utf-8")
    before = contents(study)
    take(study, table)
    assert contents(study) == before


def test_only_the_edits_of_an_elan_file_are_taken_however_late(study, caplog):
    edit(
        study / "a/looks.eaf",
        ("child", 1),
        ("child", 0, 8000, "door"),
        ("child", 8000, 15000, "toy"),
    )
    analyze([], study)
    assert "looks.eaf has edits" in notes_of(study)["a"] and "gazeline correct" in caplog.text
    take(study, "person,target,start,end\nparent,door,1,2")
    assert "looks.edited.eaf has edits" in notes_of(study)["a"]
    with pytest.raises(GazelineError, match="is of a, not of b"):
        correct(study / "b", [study / "a/looks.edited.eaf"])
    assert correct(study, [study / "a/looks.edited.eaf"]) == (2, {})
    looks = looks_in(study / "a", *MARKED)
    assert {"child door 0 8 1", "child toy 8 15 0", "parent door 1 2 1"} < set(looks)
    assert not notes_of(study)["a"] and correct(study / "a", [study / "a/looks.eaf"])[0] == 0


def test_a_users_own_rows_and_notes_stay_in_the_file(study):
    typed = "person;target_kind;target;start_s;end_s;note\r\nchild;region;door;0,5;1,250;Würfel\r\n"
    (study / "a/corrections.csv").write_bytes(typed.encode("cp1252"))
    take(study, "input,person,target,start,end\nA,child,door,2,3\na,child,door,4,5")
    assert (study / "a/corrections.csv").read_bytes().startswith(typed.encode("cp1252"))
    assert {"child door 0.5 1.25", "child door 4 5"} < set(looks_in(study / "a"))
    with pytest.raises(GazelineError, match="needs a target"):
        Study(study).correct("a", [Correction("child", "region", None, 0, 1)])


def test_corrected_frames_are_never_evaluated_as_the_models(study):
    take(study, "person,target,start,end\nchild,door,0,1")
    with pytest.raises(GazelineError, match="is corrected"):
        list(read_answers(study, [SimpleNamespace(image=Path("a.mp4"), frame=3, window=None)]))


def test_of_a_filtered_copy_of_the_looks_only_changed_rows_are_taken(study):
    header, first, second, *_ = (study / "looks.csv").read_text().splitlines()
    assert take(study, "\n".join([header, first.replace("toy", "door"), second]))[0] == 1
    assert looks_in(study / "a")[1:3] == ["child door 0 20", "child parent 30 60"]


def test_a_deleted_renamed_or_added_tier_is_no_edit(study):
    (study / "a/people.toml").write_text("")
    analyze([], study)
    document = pympi.Eaf(str(study / "a/looks.eaf"))
    document.remove_tier("1")
    document.rename_tier("2", "parent")
    document.add_tier("speech", "gaze")
    document.add_annotation("speech", 0, 500, "hello")
    document.to_file(str(study.parent / "a.eaf"))
    (study / "a/people.toml").write_text("[people]\nparent = 2")
    assert correct(study / "a", [study.parent / "a.eaf"]) == (0, {})


def test_corrections_follow_their_heads_through_renaming_and_splitting(study):
    take(study, "person,target,start,end\nchild,door,10,35\nparent,child,0,2\nparent,door,45,55")
    people = PeopleFile().with_name("Ann", 1).with_split(2, 50, 9).with_name("Bo", 9)
    (opened := Study(study)).set_people("a", people)
    assert not opened.score()
    assert [look for look in looks_in(study / "a", *MARKED) if look.endswith("1")] == [
        "2 Ann 0 2 1",
        "Ann door 10 30 1",
        "3 door 30 35 1",
        "2 door 45 50 1",
        "Bo door 50 55 1",
    ]
    opened.set_people("a", people.with_ignored(1))
    opened.score()
    assert looks_in(study / "a")[0] == "2 other 0 2"
    with pytest.raises(GazelineError, match="seen together"):
        opened.set_people("a", people.with_name("Ann", 2))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("child,toys,0,1", "No target is called toys; did you mean toy"),
        ("kid,toy,0,1", "codes kid, but the people in a are child, parent"),
        ("child,child,0,1", "themselves"),
        ("child,toy,70,71", "only 60.00 s"),
        ("child,toy,0,15000", "milliseconds"),
        ("child,toy,0,2\nchild,door,1,3", "overlap at 1 s"),
    ],
)
def test_a_wrong_file_is_refused_whole(study, row, message):
    before = contents(study)
    with pytest.raises(GazelineError, match=message):
        take(study, f"person,target,start,end\nparent,door,0,1\n{row}")
    assert contents(study) == before


@pytest.mark.parametrize(
    "text",
    [
        "Observation id\tMedia file\tSubject\tBehavior\tModifiers\t"
        "Behavior type\tStart (s)\tStop (s)\n"
        "x\tC:/v/a.mp4\tchild\tdoor\t\tSTATE\t1.000\t2.500\n"
        "x\tC:/v/a.mp4\tchild\tsneeze\t\tPOINT\t4.000\t4.000\n"
        "y\tC:/v/b.mp4\tchild\tdoor\t\tSTATE\t7.000\t8.000",
        "Observation id,x\n\nTime,Subject,Behavior,Modifier 1,Status\n"
        "1.000,child,looks at,door,START\n2.500,child,looks at,door,STOP",
    ],
)
def test_both_exports_of_boris_are_read(study, text):
    assert take(study, text)[0] == 1 and "child door 1 2.5" in looks_in(study / "a")


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Three people whose targets flicker. The first has two ids."""
    draws = np.random.default_rng(0).integers(5, size=(3, 40)).repeat(3, 1)

    def people_at(time_s):
        ids = [1 if time_s < 6 else 4, 2, 3]
        choices = [["toy", "toy", "unsure", ids[n - 1], ids[n - 2]] for n in range(3)]
        return [person(ids[n], LEFT, choices[n][draws[n, int(time_s * 10)]]) for n in range(3)]

    study = make_study(
        tmp_path_factory.mktemp("busy"), {"a": people_at}, 12, "[people]\na = [1, 4]"
    )
    return Study(study).job("a").scorer()


TARGETS = [
    ("region", "toy"),
    ("region", "door"),
    ("camera", None),
    ("unsure", None),
    ("person", "3"),
]
CORRECTIONS = st.lists(
    st.builds(
        lambda who, target, start, length: Correction(
            who, *target, start / 10, (start + length) / 10
        ),
        st.sampled_from(["a", "2"]),
        st.sampled_from(TARGETS),
        st.integers(0, 119),
        st.integers(1, 40),
    ),
    max_size=8,
)


def scored(scorer, corrections):
    stored = [row for correction in corrections for row in anchored(correction, scorer.names)]
    return replace(scorer, corrections=timelines_of(stored, scorer.names)).score()


@given(CORRECTIONS)
def test_the_last_correction_holds_and_all_other_time_is_the_models(busy, corrections):
    result = scored(busy, corrections)
    model, final = result.model.timelines(), result.final.timelines()
    for number, label in result.final.labels.items():
        own = [look for look in result.final.looks if look.person == label]
        assert all(a.end_s <= b.start_s + 1e-9 for a, b in pairwise(own))
        for time_s in np.arange(0.05, 12, 0.1):
            setting = [c[1:3] for c in corrections if c.person == label and c[3] < time_s < c[4]]
            wanted = setting[-1] if setting else model[number].at(time_s)
            assert final[number].at(time_s) == (None if wanted == ("unsure", None) else wanted)
        for look in own:
            is_set = any(
                c.person == label and min(c.end_s, look.end_s) - max(c.start_s, look.start_s) > 0.01
                for c in corrections
            )
            assert look.corrected == is_set


@given(CORRECTIONS)
def test_episodes_lie_within_the_corrected_looks_and_none_is_lost(busy, corrections):
    final = scored(busy, corrections).final
    timelines = final.timelines()
    exact = episodes_of(timelines, final.labels, busy.settings.attention)
    lasting = [episode for episode in final.episodes if episode.kind != "gaze_follow"]
    for episode in lasting:
        assert any(
            e[:5] == episode[:5]
            and e.start_s - 1e-6 < episode.start_s < episode.end_s < e.end_s + 1e-6
            for e in exact
        )
    for e in (e for e in exact if e.kind != "gaze_follow" and e.end_s - e.start_s > 0.6):
        same = [
            x for x in lasting if x[:5] == e[:5] and x.start_s < e.end_s and e.start_s < x.end_s
        ]
        assert len(same) == 1


def test_new_results_take_the_ids_of_the_old_by_where_heads_are():
    middle = [0.45, 0.1, 0.55, 0.3]

    def old(time_s):  # it loses the left one for a while, and misses the one in the middle
        left = [person(1 if time_s < 3 else 5, LEFT, "toy")] * (not 3 < time_s < 5)
        return [*left, person(2, RIGHT, "toy")]

    def new(time_s):  # it swaps two ids
        a, b = (1, 2) if time_s < 6 else (2, 1)
        return [person(a, RIGHT, b), person(b, LEFT, 3), person(3, middle, a)]

    chunks = [[ResultChunk.of(list(frames(8, people_at)))] for people_at in (new, old)]
    (chunk,) = with_earlier_ids(lambda: chunks[0], lambda: chunks[1], 10)
    ids, watched = chunk.people.ids.reshape(-1, 3), chunk.people.watched[:, 0].reshape(-1, 3)
    assert ids.tolist() == [[2, 1, 10]] * 40 + [[2, 5, 10]] * 40
    assert (watched == np.roll(ids, -1, 1)).all()
